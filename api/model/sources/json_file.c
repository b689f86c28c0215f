#include "api/model/sources/json_file.h"

#include <unistd.h>

#include "api/base/file.h"
#include "api/formats/foreign.h"
#include "engine/dtype.h"

static bool check_size(size_t size, size_t most_bytes, struct error *error)
{
    if (size > most_bytes)
        return fail(error, TOO_LARGE, "it has %zu bytes, and the limit is %zu", size, most_bytes);
    return true;
}

static bool feed_file(struct json_members *members, int file, size_t size, size_t most_bytes)
{
    struct error *error = members->account->error;
    if (!check_size(size, most_bytes, error))
        return false;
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

bool read_text_file(struct account *account, const char *path, struct buffer *text)
{
    size_t size;
    int file = file_open_regular(path, &size, account->error);
    if (file < 0)
        return error_prefix(account->error, "%s", path);
    bool ok = check_size(size, MAX_FOLDER_TEXT, account->error) &&
              buffer_extend(account, text, size) &&
              file_read_at(file, 0, text->data, size, account->error) &&
              check_not_foreign(account->error, buffer_bytes(text));
    close(file);
    if (!ok)
        return error_prefix(account->error, "%s", path);
    struct bytes rest = buffer_bytes(text);
    bytes_drop_prefix(&rest, UTF8_BOM);
    memmove(text->data, rest.data, rest.size);
    text->size = rest.size;
    return true;
}

static char *move_to(char *out, struct bytes text)
{
    return (char *)memmove(out, text.data, text.size) + text.size;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the JSON, which the lexer limits
char *filter_members(struct bytes object, member_filter *filter, char *out, struct error *error)
{
    out = move_to(out, bytes_take(&object, (size_t)(bytes_trim(object).data - object.data)));
    struct json_walk walk = json_walk(object, error);
    *out++ = '{';
    bool has_kept = false, has_dropped = false;
    for (struct json_item member; json_walk_next(&walk, &member);) {
        enum member_fate fate = filter(member);
        if (fate == DROPPED) {
            has_dropped = true;
            continue;
        }
        if (has_dropped && !has_kept) /* the member becomes the first, and so loses its comma */
            bytes_split(&member.whole, ',');
        has_kept = true;
        out = move_to(out, bytes_take(&member.whole, member.whole.size - member.value.size));
        bool is_sifted = fate == SIFTED && member.value.data[0] == '{';
        out = is_sifted ? filter_members(member.value, filter, out, error)
                        : move_to(out, member.value);
    }
    return move_to(out, walk.rest);
}

static const cJSON *parse_kept(struct account *account, struct buffer *arena, struct bytes text,
                               member_filter *filter, struct buffer *kept, size_t most_bytes)
{
    if (!bytes_drop_prefix(&(struct bytes){text.data, text.size}, "{")) {
        error_set(account->error, MALFORMED_BODY, NULL, "it must be a JSON object");
        return NULL;
    }
    if (!buffer_reserve(account, kept, text.size))
        return NULL;
    kept->size = (size_t)(filter_members(text, filter, kept->data, account->error) - kept->data);
    if (account->error->code) {
        error_prefix(account->error, "it is not valid JSON");
        return NULL;
    }
    if (kept->size > most_bytes) {
        error_set(account->error, TOO_LARGE, NULL,
                  "its settings take %zu bytes, and the limit is %zu", kept->size, most_bytes);
        return NULL;
    }
    json_empty_non_finite(kept);
    return json_parse(account, arena, buffer_bytes(kept), "it");
}

const cJSON *parse_members(struct account *account, struct buffer *arena, const char *path,
                           struct bytes text, member_filter *filter, size_t most_bytes)
{
    struct buffer kept = {0};
    const cJSON *tree = parse_kept(account, arena, bytes_trim(text), filter, &kept, most_bytes);
    buffer_free(account, &kept);
    if (!tree)
        error_prefix(account->error, "%s", path);
    return tree;
}

enum member_fate keep_settings(struct json_item member)
{
    enum { LONGEST_SETTING = 64 << 10 };
    if (member.value.size <= LONGEST_SETTING)
        return KEPT;
    /* A quantization_config's groups have their settings beside long lists of modules. */
    bool holds_settings =
        bytes_end_with(member.key, "_config") || bytes_contain(member.value, "\"num_bits\"");
    return holds_settings && member.value.data[0] == '{' ? SIFTED : DROPPED;
}

enum member_fate keep_all(struct json_item member)
{
    (void)member;
    return KEPT;
}
