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
            if (text.size - i > 5 && !memcmp(text.data + i, "\\u0000", 6))
                return "holds \\u0000";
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

const cJSON *json_parse(struct account *account, struct buffer *arena, struct bytes text,
                        const char *what)
{
    size_t values = 1;
    const char *fault = survey(text, &values), *end = text.data;
    if (fault) {
        error_set(account->error, MALFORMED_BODY, NULL, "%s %s", what, fault);
        return NULL;
    }
    /* A value takes a node, and padding for two strings; newer cJSON also copies each number. */
    arena->size = 0;
    if (!buffer_reserve(account, arena,
                        values * (sizeof(cJSON) + 2 * (size_t)ALIGNMENT) + text.size))
        return NULL;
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
