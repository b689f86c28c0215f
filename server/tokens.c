#include "server/tokens.h"

#include <gnutls/crypto.h>
#include <stdlib.h>

#include "api/base/buffer.h"

/* Digests all have one length, so comparing them does not give a token's length away. */
struct token {
    unsigned char sha256[32];
    size_t line;
};

static bool make_token(struct bytes text, size_t line, struct token *token)
{
    token->line = line;
    return gnutls_hash_fast(GNUTLS_DIG_SHA256, text.data, text.size, token->sha256) == 0;
}

static bool parse(struct bytes text, struct tokens *parsed, struct error *error)
{
    bytes_drop_prefix(&text, UTF8_BOM);
    for (size_t number = 1; text.size; number++) {
        struct bytes line = bytes_trim(bytes_split(&text, '\n'));
        if (!line.size || line.data[0] == '#')
            continue;
        if (line.size > MAX_TOKEN_BYTES)
            return fail(error, INTERNAL_ERROR, "the token on line %zu is over %d bytes", number,
                        MAX_TOKEN_BYTES);
        struct token *items = realloc(parsed->items, (parsed->count + 1) * sizeof *items);
        if (!items)
            return refuse_out_of_memory(error);
        parsed->items = items;
        if (!make_token(line, number, &items[parsed->count++]))
            return refuse_out_of_memory(error);
    }
    return true;
}

bool tokens_replace(struct tokens *tokens, struct bytes text, struct error *error)
{
    struct tokens parsed = {0};
    if (!parse(text, &parsed, error)) {
        tokens_free(&parsed);
        return false;
    }
    pthread_mutex_lock(&tokens->lock);
    tokens_free(tokens);
    tokens->items = parsed.items;
    tokens->count = parsed.count;
    pthread_mutex_unlock(&tokens->lock);
    return true;
}

size_t tokens_find(struct tokens *tokens, struct bytes authorization)
{
    struct token offered;
    if (!bytes_drop_prefix(&authorization, "Bearer ") ||
        !make_token(bytes_trim(authorization), 0, &offered))
        return 0;
    pthread_mutex_lock(&tokens->lock);
    for (size_t i = 0; i < tokens->count; i++) {
        if (!gnutls_memcmp(tokens->items[i].sha256, offered.sha256, sizeof offered.sha256)) {
            offered.line = tokens->items[i].line;
            break;
        }
    }
    pthread_mutex_unlock(&tokens->lock);
    return offered.line;
}

void tokens_free(struct tokens *tokens)
{
    free(tokens->items);
}
