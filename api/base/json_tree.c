#include "api/base/json_tree.h"

#include <stdlib.h>

#include "api/base/json_lexer.h"

enum { ALIGNMENT = _Alignof(cJSON) };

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

/* Counts the values. Refuses what cJSON mishandles, such as a bad escape or deep nesting. */
static bool check_syntax(struct bytes text, const char *what, size_t *values, struct error *error)
{
    if (!is_utf8(text))
        return fail(error, MALFORMED_BODY, "%s is not UTF-8", what);
    struct json_lexer lexer = {.error = error};
    json_skip(&lexer);
    if (json_next(&lexer, &text) == JSON_FAULT)
        return error_prefix(error, "%s is not valid JSON", what);
    *values = lexer.values + 1; /* cJSON makes a node before it finds that a value is missing */
    return true;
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

bool json_check_no_nul(struct error *error, struct bytes string, const char *what)
{
    if (memmem(string.data, string.size, ESCAPED_NUL, strlen(ESCAPED_NUL)))
        return fail(error, MALFORMED_BODY, "%s holds \\u0000", what);
    return true;
}

const cJSON *json_parse(struct account *account, struct buffer *arena, struct bytes text,
                        const char *what)
{
    size_t values = 0;
    const char *end;
    if (!check_syntax(text, what, &values, account->error))
        return NULL;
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

void json_empty_non_finite(struct buffer *text)
{
    bool is_in_string = false;
    for (struct bytes rest = buffer_bytes(text); rest.size;) {
        char *at = text->data + (text->size - rest.size);
        if (!is_in_string &&
            (bytes_drop_prefix(&rest, "NaN") || bytes_drop_prefix(&rest, "Infinity") ||
             bytes_drop_prefix(&rest, "-Infinity"))) {
            memset(at, ' ', (size_t)(rest.data - at));
            at[0] = '{';
            at[1] = '}';
            continue;
        }
        is_in_string ^= *at == '"';
        bytes_take(&rest, *at == '\\' ? 2 : 1);
    }
}

const cJSON *json_member_or_null(const cJSON *object, const char *name)
{
    const cJSON *last = NULL;
    for (const cJSON *member = cJSON_IsObject(object) ? object->child : NULL; member;
         member = member->next)
        if (!strcmp(member->string, name))
            last = member;
    return last;
}

bool json_unquote(struct account *account, struct buffer *arena, struct bytes literal,
                  const char *what, struct bytes *contents)
{
    *contents = (struct bytes){literal.data + 1, literal.size - 2};
    if (!memchr(contents->data, '\\', contents->size) && is_utf8(*contents))
        return true;
    const cJSON *json = json_parse(account, arena, literal, what);
    if (!json)
        return false;
    *contents = bytes_of(json->valuestring);
    return true;
}
