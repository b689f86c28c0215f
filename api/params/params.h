/* The parameters of one request or profile, gathered from each place that may give them. */
#pragma once

#include "api/base/buffer.h"
#include "api/base/shape.h"
#include "api/params/table.h"
#include "engine/centering.h"

struct profile;

struct param_value {
    double number;      /* of a keyword, boolean or number */
    struct buffer list; /* the floats, dimensions or text of the other kinds */
};

/* Lists are buffers on the account, so one thread at a time may change the parameters. */
struct params {
    struct account *account;
    param_set accepted, given;
    bool reads_replies; /* the names in a reply of quantize count too */

    /* Set by profile_attach(). An `inheritable` parameter that is not given comes from there. */
    const struct profile *profile;
    const struct params *inherited;
    param_set inheritable;

    struct param_value values[PARAMS];
    struct buffer shapes;   /* of the lists that came with more than one dimension */
    struct buffer incoming; /* a list on its way in */
};

/* `to` borrows the values of `from`, and owns any that are set later. */
bool params_copy(struct params *to, const struct params *from, struct account *);

/* Looks a name up, or refuses it. */
bool params_find(struct params *, struct bytes name, enum param *);
/* The setters refuse a value that is invalid, or that differs from an earlier value. */
bool params_set(struct params *, enum param, struct bytes text);
bool params_set_floats(struct params *, enum param, const struct buffer *floats,
                       const struct shape *);
/* Like params_set(), but a list that was given before grows, as by a repeated key in a query. */
bool params_add(struct params *, enum param, struct bytes text);

bool param_values_are_equal(enum param, const struct param_value *, const struct param_value *);

/* Null if neither the request nor its profile gives it. */
static inline const struct param_value *param_get(const struct params *params, enum param id)
{
    assert(id < PARAMS);
    if (params->given & BIT(id))
        return &params->values[id];
    const struct params *profile = params->inherited;
    return profile && params->inheritable & profile->given & BIT(id) ? &profile->values[id] : NULL;
}

/* These give the table's fallback, or nothing, for a parameter that is not given. */
static inline double param_number(const struct params *params, enum param id)
{
    const struct param_value *value = param_get(params, id);
    return value ? value->number : param_specs[id].fallback;
}

static inline size_t param_choice(const struct params *params, enum param id)
{
    return (size_t)param_number(params, id);
}

static inline bool param_flag(const struct params *params, enum param id)
{
    return param_number(params, id) != 0;
}

struct bytes param_text(const struct params *, enum param);
struct floats {
    const float *items;
    size_t count;
};
struct floats param_floats(const struct params *, enum param);
/* One value serves every slice. */
static inline float floats_for_slice(struct floats floats, size_t slice)
{
    return floats.items[floats.count > 1 ? slice : 0];
}
/* For `offset` and `input_mean`. Its width is 0 if the parameter is not given. */
static inline struct row param_row(const struct params *params, enum param id)
{
    struct floats floats = param_floats(params, id);
    return (struct row){floats.items, floats.count};
}
/* The shape that a parameter's floats came in, or null if they were a flat list. */
const struct shape *param_floats_shape(const struct params *, enum param);
/* Reads `shape`, which must be given, or refuses one that no tensor can have. */
bool param_shape(const struct params *, struct shape *);
