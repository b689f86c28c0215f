#include "api/model/sources/json_file.h"

#include <unistd.h>

#include "api/base/file.h"
#include "api/formats/foreign.h"
#include "engine/dtype.h"

static bool feed_file(struct json_members *members, int file, size_t size, size_t most_bytes)
{
    struct error *error = members->account->error;
    if (size > most_bytes)
        return fail(error, TOO_LARGE, "it has %zu bytes, and the limit is %zu", size, most_bytes);
    char piece[16 << 10];
    for (size_t offset = 0; offset < size; offset += sizeof piece) {
        struct bytes bytes = {piece, min_size(sizeof piece, size - offset)};
        if (!file_read_at(file, offset, piece, bytes.size, error))
            return false;
        if (!offset && !check_not_foreign(error, bytes))
            return false;
        if (!offset)
            bytes_drop_prefix(&bytes, UTF8_BOM);
        if (!json_members_feed(members, bytes))
            return false;
    }
    return true;
}

bool read_json_file(struct json_members *members, const char *path, size_t most_bytes)
{
    size_t size;
    int file = file_open_regular(path, &size, members->account->error);
    if (file < 0)
        return false;
    bool was_read = feed_file(members, file, size, most_bytes);
    close(file);
    bool is_whole = json_members_end(members); /* which frees the reader, even after a failure */
    return was_read && is_whole;
}
