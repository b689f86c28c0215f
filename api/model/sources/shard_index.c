#include "api/model/sources/shard_index.h"

#include <unistd.h>

#include "api/base/file.h"
#include "api/base/json_members.h"
#include "api/base/json_tree.h"
#include "api/formats/foreign.h"
#include "engine/dtype.h"

struct reader {
    struct json_members members;
    struct index_visitor visitor;
    struct buffer arena;
    size_t tensors;
};

static bool take_member(void *context, struct bytes key, struct bytes value)
{
    struct reader *reader = context;
    if (!reader->visitor.metadata || !same_bytes(key, bytes_of("metadata")) || value.data[0] != '{')
        return true;
    return reader->visitor.metadata(reader->visitor.context, value);
}

static bool take_tensor(void *context, struct bytes tensor, struct bytes value)
{
    struct reader *reader = context;
    struct account *account = reader->members.account;
    if (value.data[0] != '"')
        return fail(account->error, MALFORMED_BODY, "it has %s in place of a shard's name",
                    quoted(value).text);
    reader->tensors++;
    return json_unquote(account, &reader->arena, value, "it", &value) &&
           reader->visitor.tensor(reader->visitor.context, tensor, value);
}

static bool feed_file(struct reader *reader, int file, size_t size)
{
    struct error *error = reader->members.account->error;
    char piece[16 << 10];
    for (size_t offset = 0; offset < size; offset += sizeof piece) {
        struct bytes bytes = {piece, min_size(sizeof piece, size - offset)};
        if (!file_read_at(file, offset, piece, bytes.size, error))
            return false;
        if (!offset && !check_not_foreign(error, bytes))
            return false;
        if (!offset)
            bytes_drop_prefix(&bytes, UTF8_BOM);
        if (!json_members_feed(&reader->members, bytes))
            return false;
    }
    return true;
}

bool shard_index_read(struct account *account, const char *folder, const char *name,
                      struct index_visitor visitor)
{
    struct file_path path = path_in(folder, name);
    size_t size;
    int file = file_open_regular(path.text, &size, account->error);
    if (file < 0)
        return error_prefix(account->error, "%s", path.text);
    struct account scratch = {.budget = account->budget, .error = account->error};
    struct reader reader = {.members = {&scratch, "it", take_member, &reader,
                                        .inner_key = "weight_map", .take_inner = take_tensor},
                            .visitor = visitor};
    bool ok = feed_file(&reader, file, size) && json_members_end(&reader.members);
    account_close(&scratch);
    close(file);
    if (ok && !reader.tensors)
        ok = fail(account->error, MALFORMED_BODY, "it has no weight_map with tensors in it");
    return ok || error_prefix(account->error, "%s", path.text);
}
