/* The parameters of one request or profile, gathered from each place that may give them. */
#pragma once

#include "api/buffer.h"
#include "api/param_table.h"
#include "api/shape.h"

struct param_value {
    double number;      /* of a keyword, boolean or number */
    struct buffer list; /* the floats, dimensions or text of the other kinds */
};

struct params {
    struct account *account;
    param_set accepted, given;
    bool reads_replies;
    const struct params *profile; /* answers for those of `inheritable` that are not given */
    param_set inheritable;
    struct param_value values[PARAMS];
    struct buffer incoming; /* a list on its way in */
};

/* Looks a name up, or refuses it. */
bool params_find(struct params *, struct bytes name, enum param *);
/* These refuse a value that is invalid, or differs from one given before. */
bool params_set(struct params *, enum param, struct bytes text);
bool params_set_floats(struct params *, enum param, const struct buffer *floats);
/* Reads a query string, without its question mark, and decodes it in place to do so. */
bool params_read_query(struct params *, char *query, size_t size);

/* Null if neither the request nor its profile gives it. */
const struct param_value *param_get(const struct params *, enum param);
/* These give the table's fallback, or nothing, for a parameter that is not given. */
double param_number(const struct params *, enum param);
size_t param_choice(const struct params *, enum param);
bool param_flag(const struct params *, enum param);
struct bytes param_text(const struct params *, enum param);
struct floats {
    const float *items;
    size_t count;
};
struct floats param_floats(const struct params *, enum param);
/* For a shape that is given. */
bool param_shape(const struct params *, struct shape *);
