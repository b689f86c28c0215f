#include "api/base/json_walk.h"

struct json_walk json_walk(struct bytes text, struct error *error)
{
    struct json_walk walk = {{.error = error}, text};
    struct bytes opening = bytes_take(&walk.rest, 1);
    json_enter(&walk.lexer);
    json_next(&walk.lexer, &opening);
    return walk;
}

bool json_walk_next(struct json_walk *walk, struct json_item *item)
{
    struct json_lexer *lexer = &walk->lexer;
    *item = (struct json_item){.key = bytes_of(""), .whole = walk->rest};
    for (struct bytes rest = walk->rest; !lexer->error->code;) {
        enum json_event event = json_next(lexer, &rest);
        if (event == JSON_KEY) {
            item->key = (struct bytes){rest.data - lexer->length + 1, lexer->length - 2};
        } else if (event == JSON_VALUE) {
            item->value = rest;
            json_skip(lexer);
        } else if (event == JSON_SKIPPED) {
            item->value.size -= rest.size;
            item->whole.size -= rest.size;
            walk->rest = rest;
            return true;
        } else if (event == JSON_CLOSE && !bytes_trim(rest).size) {
            return false;
        } else {
            error_set(lexer->error, MALFORMED_BODY, NULL, "it %s",
                      rest.size ? "goes on after its end" : "is cut off");
        }
    }
    return false;
}
