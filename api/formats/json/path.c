#include "api/formats/json/path.h"

bool json_path_read(struct json_path *path, enum param id, struct bytes text, struct error *error)
{
    *path = (struct json_path){param_specs[id].name, .text = text};
    struct bytes rest = text;
    bool has_more = rest.size;
    while (has_more) {
        has_more = memchr(rest.data, '.', rest.size); /* so a final dot gives an empty name */
        struct bytes name = bytes_split(&rest, '.');
        if (!name.size || path->count == MAX_PATH_NAMES || memchr(name.data, '[', name.size) ||
            bytes_is(name, "$"))
            return fail_on(error, INVALID_PARAMETER, path->parameter,
                           "%s is %s; it must be up to %d names joined by dots, like "
                           "data.embedding. Lists need no mark",
                           path->parameter, quoted(text).text, MAX_PATH_NAMES);
        path->names[path->count++] = name;
    }
    return true;
}

size_t json_paths_shared(const struct json_path *one, const struct json_path *other)
{
    size_t shared = 0;
    while (shared < one->count && shared < other->count &&
           same_bytes(one->names[shared], other->names[shared]))
        shared++;
    return shared;
}

bool json_path_refuse_missing(const struct json_path *path, size_t along, size_t row,
                              struct error *error)
{
    return fail(error, MALFORMED_BODY, "%s %s leads nowhere for row %zu: there is no member %s",
                path->parameter, quoted(path->text).text, row, quoted(path->names[along]).text);
}
