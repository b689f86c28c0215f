#include "api/params/params.h"

#include <math.h>

#include "api/params/spelling.h"

bool params_copy(struct params *to, const struct params *from, struct account *account)
{
    *to = *from;
    to->account = account;
    to->shapes = to->incoming = (struct buffer){0};
    return !from->shapes.size || buffer_append(account, &to->shapes, buffer_bytes(&from->shapes));
}

bool params_find(struct params *params, struct bytes name, enum param *id)
{
    *id = param_named(name, params->accepted, params->reads_replies);
    if (*id == PARAMS)
        return refuse_unknown_param(params->account->error, name, params->accepted);
    return true;
}

static bool same_list(enum param id, struct bytes a, struct bytes b)
{
    if (a.size != b.size)
        return false;
    if (param_specs[id].kind != KIND_PER_SLICE)
        return !memcmp(a.data, b.data, a.size);
    const float *x = (const float *)a.data, *y = (const float *)b.data; /* -0 equals 0 */
    for (size_t i = 0; i < a.size / sizeof(float); i++)
        if (x[i] != y[i])
            return false;
    return true;
}

bool param_values_are_equal(enum param id, const struct param_value *a, const struct param_value *b)
{
    bool same_number = param_specs[id].kind == KIND_NUMBER ? (float)a->number == (float)b->number
                                                           : a->number == b->number;
    return same_number && same_list(id, buffer_bytes(&a->list), buffer_bytes(&b->list));
}

static bool check_finite(struct error *error, enum param id, struct bytes list)
{
    const char *name = param_specs[id].name;
    const float *items = (const float *)list.data;
    for (size_t i = 0; i < list.size / sizeof(float); i++)
        if (!isfinite(items[i]))
            return fail_on(error, INVALID_PARAMETER, name,
                           "%s is %s at position %zu; it must be finite as a float32", name,
                           spelt(items[i]).text, i);
    return true;
}

static bool store(struct params *params, enum param id, double number, struct bytes list,
                  bool appends)
{
    struct param_value *value = &params->values[id];
    struct error *error = params->account->error;
    const char *name = param_specs[id].name;
    if (param_specs[id].kind == KIND_PER_SLICE && !check_finite(error, id, list))
        return false;
    if (params->given & BIT(id) && !appends) {
        if (number == value->number && same_list(id, list, buffer_bytes(&value->list)))
            return true;
        return fail_on(error, INVALID_PARAMETER, name,
                       "%s is given more than once, with different values; give it once", name);
    }
    params->given |= BIT(id);
    value->number = number;
    if (!list.size)
        return true;
    return buffer_append(params->account, &value->list, list);
}

static bool set_from_text(struct params *params, enum param id, struct bytes text, bool appends)
{
    double number = 0;
    params->incoming.size = 0;
    if (is_no_value(id, text))
        return true;
    if (!parse_param(params->account, id, text, &number, &params->incoming))
        return false;
    return store(params, id, number, buffer_bytes(&params->incoming), appends);
}

bool params_set(struct params *params, enum param id, struct bytes text)
{
    return set_from_text(params, id, text, false);
}

bool params_add(struct params *params, enum param id, struct bytes text)
{
    enum param_kind kind = param_specs[id].kind;
    return set_from_text(params, id, text,
                         kind == KIND_PER_SLICE || kind == KIND_SHAPE || kind == KIND_TEXTS);
}

struct shaped {
    enum param id;
    struct shape shape;
};

bool params_set_floats(struct params *params, enum param id, const struct buffer *floats,
                       const struct shape *shape)
{
    assert(param_specs[id].kind == KIND_PER_SLICE);
    if (shape->rank > 1 && !(params->given & BIT(id))) {
        struct shaped *shaped = BUFFER_ADD(params->account, &params->shapes, struct shaped);
        if (!shaped)
            return false;
        *shaped = (struct shaped){id, *shape};
    }
    return store(params, id, 0, buffer_bytes(floats), false);
}

struct bytes param_text(const struct params *params, enum param id)
{
    const struct param_value *value = param_get(params, id);
    return value ? buffer_bytes(&value->list) : bytes_of("");
}

struct floats param_floats(const struct params *params, enum param id)
{
    assert(param_specs[id].kind == KIND_PER_SLICE);
    if (!param_get(params, id) && param_specs[id].slice_fallback != 0)
        return (struct floats){&param_specs[id].slice_fallback, 1};
    struct bytes list = param_text(params, id);
    return (struct floats){list.size ? (const float *)list.data : NULL, list.size / sizeof(float)};
}

const struct shape *param_floats_shape(const struct params *params, enum param id)
{
    if (!param_get(params, id))
        return NULL;
    const struct buffer *shapes =
        params->given & BIT(id) ? &params->shapes : &params->inherited->shapes;
    for (size_t i = 0; i < BUFFER_COUNT(shapes, struct shaped); i++)
        if (BUFFER_ITEMS(shapes, struct shaped)[i].id == id)
            return &BUFFER_ITEMS(shapes, struct shaped)[i].shape;
    return NULL;
}

bool param_shape(const struct params *params, struct shape *shape)
{
    struct error *error = params->account->error;
    size_t unknown = 0, zeros = 0, dim;
    shape->rank = 0;
    for (struct bytes dims = param_text(params, P_SHAPE); dims.size;) {
        memcpy(&dim, bytes_take(&dims, sizeof dim).data, sizeof dim);
        unknown += dim == UNKNOWN_DIM;
        zeros += dim == 0;
        if (!shape_add(shape, dim))
            return fail_on(error, INVALID_PARAMETER, "shape",
                           "shape may have %d dimensions and 2^53 values at most", MAX_RANK);
    }
    if (unknown + (zeros > 0) > 1)
        return fail_on(error, INVALID_PARAMETER, "shape",
                       "shape %s is ambiguous: one entry may be -1, and not beside a 0",
                       shape_text(shape).text);
    return true;
}
