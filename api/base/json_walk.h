/* Steps through the text of a JSON object or list, with no copy and no tree. */
#pragma once

#include "api/base/json_lexer.h"

struct json_walk {
    struct json_lexer lexer;
    struct bytes rest; /* after the last item */
};

/* All three lie in the walk's text. */
struct json_item {
    struct bytes key; /* as it is written, less its quotes; empty in a list */
    struct bytes value;
    struct bytes whole; /* from the end of the item before, so with any comma */
};

/* The text must start with its opening mark. */
struct json_walk json_walk(struct bytes text, struct error *);
/* False after the last item, and for text that is no JSON, which also sets the error. */
bool json_walk_next(struct json_walk *, struct json_item *);
