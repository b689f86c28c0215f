#include "api/base/json_members.h"

#include "api/base/json_tree.h"

static struct bytes key_literal(const struct json_members *members)
{
    return (struct bytes){members->text.data + members->key_start,
                          members->key_end - members->key_start};
}

static bool is_at_inner_object(const struct json_members *members, char mark)
{
    if (!members->inner_key || members->lexer.depth != 1 || mark != '{')
        return false;
    struct bytes literal = key_literal(members);
    return same_bytes((struct bytes){literal.data + 1, literal.size - 2},
                      bytes_of(members->inner_key));
}

static bool begin_value(struct json_members *members, char mark)
{
    struct json_lexer *lexer = &members->lexer;
    if (is_at_inner_object(members, mark)) {
        json_enter(lexer);
        return true;
    }
    if (lexer->depth) {
        members->value_start = members->text.size;
        json_skip(lexer);
        return true;
    }
    if (lexer->values || mark != '{')
        return fail(lexer->error, MALFORMED_BODY, "%s is not valid JSON: it must be one object",
                    members->what);
    json_enter(lexer);
    return true;
}

static bool end_member(struct json_members *members)
{
    const char *text = members->text.data;
    json_member_taker *take = members->lexer.depth > 1 ? members->take_inner : members->take;
    struct bytes value = {text + members->value_start, members->text.size - members->value_start};
    struct bytes key;
    members->text.size = 0;
    if (!json_unquote(members->account, &members->arena, key_literal(members), members->what, &key))
        return false;
    return take(members->context, key, value);
}

bool json_members_feed(struct json_members *members, struct bytes bytes)
{
    struct json_lexer *lexer = &members->lexer;
    lexer->error = members->account->error;
    while (bytes.size) {
        struct bytes consumed = bytes;
        enum json_event event = json_next(lexer, &bytes);
        if (event == JSON_FAULT)
            return error_prefix(lexer->error, "%s is not valid JSON", members->what);
        consumed.size -= bytes.size;
        if (!buffer_append(members->account, &members->text, consumed))
            return false;
        if (event == JSON_KEY) {
            members->key_start = members->text.size - lexer->length;
            members->key_end = members->text.size;
        }
        if (event == JSON_VALUE && !begin_value(members, bytes.data[0]))
            return false;
        if (event == JSON_SKIPPED && !end_member(members))
            return false;
    }
    return true;
}

bool json_members_end(struct json_members *members)
{
    buffer_free(members->account, &members->arena);
    buffer_free(members->account, &members->text);
    if (!members->lexer.values || !json_is_idle(&members->lexer))
        return fail(members->account->error, MALFORMED_BODY, "%s is not valid JSON: it is cut off",
                    members->what);
    return true;
}

bool json_each_member(struct account *account, struct bytes text, const char *what,
                      json_member_taker *take, void *context)
{
    struct json_members members = {account, what, take, .context = context};
    bool was_read = json_members_feed(&members, text);
    bool is_whole = json_members_end(&members); /* which frees the reader, even after a failure */
    return was_read && is_whole;
}
