/* The way to a member within somebody else's JSON, as input_path and id_path give it. */
#pragma once

#include "api/params/params.h"

enum { MAX_PATH_NAMES = 16 };

/* A path borrows the text that it was read from. */
struct json_path {
    const char *parameter;
    struct bytes text, names[MAX_PATH_NAMES];
    size_t count;
};

bool json_path_read(struct json_path *, enum param, struct bytes text, struct error *);
/* How many names both paths start with. */
size_t json_paths_shared(const struct json_path *, const struct json_path *);
/* Says that a row lacks the member that is name number `along`. */
bool json_path_refuse_missing(const struct json_path *, size_t along, size_t row, struct error *);
