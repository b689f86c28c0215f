#include "server/secrets.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

char *read_text_file(const char *path, bool is_reload, struct error *error)
{
    struct stat status;
    if (is_reload && !stat(path, &status) && !S_ISREG(status.st_mode)) {
        error_set(error, INTERNAL_ERROR, NULL,
                  "%s: it is not a regular file, so it cannot be read again", path);
        return NULL;
    }
    char *text = NULL;
    size_t capacity = 0;
    errno = 0;
    FILE *file = fopen(path, "r");
    ssize_t size = file ? getdelim(&text, &capacity, '\0', file) : -1;
    if (size < 0 || !text[size - 1]) {
        error_set(error, INTERNAL_ERROR, NULL, "%s: %s", path,
                  size >= 0 ? "it is not UTF-8 text"
                  : errno   ? strerror(errno)
                            : "it is empty");
        free(text);
        text = NULL;
    }
    if (file)
        fclose(file);
    return text;
}

static bool make_token(struct bytes text, struct token *token)
{
    *token = (struct token){.size = text.size};
    return text.size <= MAX_TOKEN_BYTES && memcpy(token->text, text.data, text.size);
}

static bool add_token(struct tokens *tokens, struct bytes text)
{
    struct token *items = realloc(tokens->items, (tokens->count + 1) * sizeof *items);
    if (items)
        tokens->items = items;
    return items && make_token(text, &items[tokens->count++]);
}

bool tokens_load(struct tokens *tokens, const char *path, bool is_reload, struct error *error)
{
    char *text = read_text_file(path, is_reload, error);
    struct bytes rest = bytes_of(text);
    bytes_drop_prefix(&rest, UTF8_BOM);
    bool ok = text;
    for (size_t number = 1; ok && rest.size; number++) {
        struct bytes line = bytes_trim(bytes_split(&rest, '\n'));
        if (line.size && line.data[0] != '#' && !add_token(tokens, line))
            ok = fail(error, INTERNAL_ERROR, "%s: the token on line %zu is over %d bytes", path,
                      number, MAX_TOKEN_BYTES);
    }
    free(text);
    return ok && (tokens->count ||
                  fail(error, INTERNAL_ERROR, "%s holds no token; write one a line", path));
}

bool tokens_admit(const struct tokens *tokens, struct bytes authorization)
{
    struct token offered;
    if (!bytes_drop_prefix(&authorization, "Bearer ") ||
        !make_token(bytes_trim(authorization), &offered))
        return false;
    volatile unsigned matches = 0; /* volatile, so that no optimiser stops at the first */
    for (const struct token *known = tokens->items; known < tokens->items + tokens->count;
         known++) {
        unsigned char differences = known->size != offered.size;
        for (size_t i = 0; i < MAX_TOKEN_BYTES; i++)
            differences |= (unsigned char)(known->text[i] ^ offered.text[i]);
        matches += !differences;
    }
    return matches;
}
