#include "api/model/sources/shard_index.h"

#include "api/base/file.h"
#include "api/base/json_tree.h"
#include "api/model/sources/json_file.h"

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

bool shard_index_read(struct account *account, const char *folder, const char *name,
                      struct index_visitor visitor)
{
    struct file_path path = path_in(folder, name);
    struct account scratch = {.budget = account->budget, .error = account->error};
    struct reader reader = {.members = {&scratch, "it", take_member, &reader,
                                        .inner_key = "weight_map", .take_inner = take_tensor},
                            .visitor = visitor};
    if (read_json_file(&reader.members, path.text, SIZE_MAX) && !reader.tensors)
        error_set(account->error, MALFORMED_BODY, NULL, "it has no weight_map with tensors in it");
    account_close(&scratch);
    if (account->error->code)
        return error_prefix(account->error, "%s", path.text);
    return true;
}
