#include "server/tokens.h"

#include <gnutls/crypto.h>
#include <stdlib.h>

#include "api/base/buffer.h"

/* Digests all have one length, so comparing them does not give a token's length away. */
struct token {
    unsigned char sha256[32];
    struct caller caller;
    size_t first_namesake; /* the token that keeps the count for all of this name */
    uint64_t requests;
};

static bool make_token(struct bytes text, struct caller caller, struct token *token)
{
    *token = (struct token){.caller = caller};
    return gnutls_hash_fast(GNUTLS_DIG_SHA256, text.data, text.size, token->sha256) == 0;
}

/* The caller that a token on the line after this one stands for. */
static struct caller caller_after(struct bytes line, size_t number)
{
    struct caller caller = {.line = number + 1};
    struct writer name = WRITER_ON(caller.name);
    if (bytes_drop_token(&line, "#") && bytes_drop_token(&line, "name") &&
        bytes_drop_token(&line, ":")) {
        line = bytes_trim(line);
        write_masked(&name, bytes_take(&line, MAX_TOKEN_NAME));
    }
    return caller;
}

/* The count of tokens if none has the name. */
static size_t first_named(const struct tokens *tokens, const char *name)
{
    size_t i = 0;
    while (i < tokens->count && strcmp(tokens->items[i].caller.name, name) != 0)
        i++;
    return i;
}

static bool parse(struct bytes text, struct tokens *parsed, struct error *error)
{
    struct bytes line = bytes_of("");
    bytes_drop_prefix(&text, UTF8_BOM);
    for (size_t number = 1; text.size; number++) {
        struct caller caller = caller_after(line, number - 1);
        line = bytes_trim(bytes_split(&text, '\n'));
        if (!line.size || line.data[0] == '#')
            continue;
        if (line.size > MAX_TOKEN_BYTES)
            return fail(error, INTERNAL_ERROR, "the token on line %zu is over %d bytes", number,
                        MAX_TOKEN_BYTES);
        struct token *items = realloc(parsed->items, (parsed->count + 1) * sizeof *items);
        if (!items)
            return refuse_out_of_memory(error);
        parsed->items = items;
        if (!make_token(line, caller, &items[parsed->count++]))
            return refuse_out_of_memory(error);
        items[parsed->count - 1].first_namesake = first_named(parsed, caller.name);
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
    for (size_t i = 0; i < tokens->count; i++) {
        const struct token *old = &tokens->items[i];
        size_t heir = old->requests ? first_named(&parsed, old->caller.name) : parsed.count;
        if (heir < parsed.count)
            parsed.items[heir].requests = old->requests;
    }
    tokens_free(tokens);
    tokens->items = parsed.items;
    tokens->count = parsed.count;
    pthread_mutex_unlock(&tokens->lock);
    return true;
}

struct caller tokens_find(struct tokens *tokens, struct bytes authorization)
{
    struct token offered;
    struct caller caller = {0};
    if (!bytes_drop_prefix(&authorization, "Bearer ") ||
        !make_token(bytes_trim(authorization), caller, &offered))
        return caller;
    pthread_mutex_lock(&tokens->lock);
    for (size_t i = 0; i < tokens->count && !caller.line; i++) {
        const struct token *token = &tokens->items[i];
        if (!gnutls_memcmp(token->sha256, offered.sha256, sizeof offered.sha256)) {
            caller = token->caller;
            tokens->items[token->first_namesake].requests++;
        }
    }
    pthread_mutex_unlock(&tokens->lock);
    return caller;
}

void tokens_each_name(struct tokens *tokens, void (*visit)(void *, const char *, uint64_t),
                      void *context)
{
    pthread_mutex_lock(&tokens->lock);
    for (size_t i = 0; i < tokens->count; i++) {
        const struct token *token = &tokens->items[i];
        if (token->caller.name[0] && token->first_namesake == i)
            visit(context, token->caller.name, token->requests);
    }
    pthread_mutex_unlock(&tokens->lock);
}

void tokens_free(struct tokens *tokens)
{
    free(tokens->items);
}
