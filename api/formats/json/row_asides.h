/* The members of a JSON body that lie off the way to its rows, but still bear on them. */
#pragma once

#include "api/formats/json/line_grids.h"
#include "api/formats/json/path.h"
#include "api/formats/json/service_error.h"

enum aside {
    NO_ASIDE,
    THE_INDEX,
    THE_LABEL,
    THE_SERVICE_ERROR,
    THE_CENTERED_MARK,
    THE_ROTATION_SEED,
    A_GRID_PART
};

/* The owner sets the first three members and zeroes the rest. */
struct row_asides {
    const struct params *params;
    const struct json_path *input;
    bool is_lines;

    enum aside named; /* by the latest key */
    size_t grid_part;
    struct line_grids grids;

    /* These two are of the outermost value that is being read. */
    struct buffer label; /* its `custom_id` or `id`, for a message */
    struct service_error service_error;
};

/* Where an object lies. */
struct aside_place {
    bool is_outermost;
    bool is_placed_by_order; /* it is an entry of a list, and holds a row with no id of its own */
};

void asides_begin_outermost(struct row_asides *);
/* What a key names that is not on input_path. */
enum aside aside_named(struct row_asides *, struct bytes key, struct aside_place);
/* Takes the value of any aside but the index. `text` is empty for a list or an object. */
bool asides_take(struct row_asides *, struct bytes text);
/* Refuses an index that is not above the `last` of its list, and else makes it the last. */
bool asides_take_index(const struct row_asides *, struct bytes text, double *last);
