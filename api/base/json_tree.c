#include "api/base/json_tree.h"

#include <stdlib.h>

enum { MAX_DEPTH = 64, ALIGNMENT = _Alignof(cJSON) };

/*
 * Trees come from an arena, so that the budget sees them and malloc keeps nothing afterwards.
 * cJSON's hooks take no context, which is why the arena is named per thread.
 */
static _Thread_local struct buffer *current_arena;

static void *arena_allocate(size_t bytes)
{
    struct buffer *arena = current_arena;
    if (!arena)
        return malloc(bytes);
    bytes += -bytes % ALIGNMENT;
    if (bytes > arena->capacity - arena->size)
        return NULL;
    arena->size += bytes;
    return arena->data + arena->size - bytes;
}

static void arena_free(void *pointer)
{
    if (!current_arena)
        free(pointer);
}

__attribute__((constructor)) static void install_hooks(void)
{
    cJSON_InitHooks(&(cJSON_Hooks){arena_allocate, arena_free});
}

/* Counts the values, and names a fault that cJSON would let pass or recurse into. */
static const char *survey(struct bytes text, size_t *values)
{
    long depth = 0;
    bool in_string = false;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if ((unsigned char)c < ' ' && (in_string || !is_space(c)))
            return "holds a control character";
        if (in_string && c == '\\') {
            i++;
        } else if (c == '"') {
            in_string = !in_string;
        } else if (!in_string) {
            *values += c == ',' || c == '[' || c == '{';
            depth += (c == '[' || c == '{') - (c == ']' || c == '}');
            if (depth > MAX_DEPTH)
                return "is nested more than 64 deep";
        }
    }
    return is_utf8(text) ? NULL : "is not UTF-8";
}

/* Copies text for cJSON, which cuts a string at a NUL and reads one byte past a final comma. */
static struct bytes copy_for_parser(struct bytes text, char *out)
{
    char *start = out;
    while (text.size) {
        const char *escape = memchr(text.data, '\\', text.size);
        struct bytes part = bytes_take(&text, escape ? (size_t)(escape - text.data) : text.size);
        out = mempcpy(out, part.data, part.size);
        part = bytes_drop_prefix(&text, "\\u0000") ? bytes_of(ESCAPED_NUL) : bytes_take(&text, 2);
        out = mempcpy(out, part.data, part.size);
    }
    *out = '\0';
    return (struct bytes){start, (size_t)(out - start)};
}

bool json_check_no_nul(struct error *error, const char *string, const char *what)
{
    return !strstr(string, ESCAPED_NUL) || fail(error, MALFORMED_BODY, "%s holds \\u0000", what);
}

const cJSON *json_parse(struct account *account, struct buffer *arena, struct bytes text,
                        const char *what)
{
    size_t values = 1;
    const char *fault = survey(text, &values), *end;
    if (fault) {
        error_set(account->error, MALFORMED_BODY, NULL, "%s %s", what, fault);
        return NULL;
    }
    /* A value takes a node, and padding for two strings; newer cJSON also copies each number. */
    arena->size = 0;
    size_t copy_bytes = text.size + ALIGNMENT - text.size % ALIGNMENT;
    if (!buffer_reserve(account, arena,
                        values * (sizeof(cJSON) + 2 * (size_t)ALIGNMENT) + text.size + copy_bytes))
        return NULL;
    text = copy_for_parser(text, arena->data);
    arena->size = copy_bytes;
    current_arena = arena;
    const cJSON *tree = cJSON_ParseWithLengthOpts(text.data, text.size, &end, false);
    current_arena = NULL;

    bytes_take(&text, (size_t)(end - text.data));
    if (tree && !bytes_trim(text).size)
        return tree;
    error_set(account->error, MALFORMED_BODY, NULL, "%s is not valid JSON near %s", what,
              quoted(text).text);
    return NULL;
}
