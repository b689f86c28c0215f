#include "api/tensor/rotator.h"

#include "engine/values.h"

enum { VALUES_AT_ONCE = 8 * CHUNK };

bool rotator_open(struct rotator *rotator, const struct params *params, const struct engine *engine,
                  const struct shape *shape)
{
    struct account *account = params->account;
    size_t width = shape_width(shape);
    assert(width != UNKNOWN_DIM);
    if (!shape->rank || width > WIDEST_ROTATION)
        return fail_on(account->error, INVALID_PARAMETER, "rotation_seed",
                       "rotation_seed needs rows of up to %d values, but the input has shape %s; "
                       "give shape=-1,WIDTH",
                       WIDEST_ROTATION, shape_text(shape).text);
    width = max_size(width, 1); /* empty rows need no rotation, but a width of 0 is invalid */
    float *factors =
        buffer_extend(account, &rotator->factors, rotation_floats(width) * sizeof(float));
    if (!factors)
        return false;
    rotator->params = params;
    rotator->engine = engine;
    rotator->rotation = rotation_make(param_choice(params, P_ROTATION_SEED), width, factors);
    return true;
}

/* Refuses NaN and infinity, or makes them 0. Rotation would spread a NaN over the whole row. */
static bool clear_non_finite(const struct rotator *rotator, float *values, size_t count)
{
    size_t first =
        first_non_finite(rotator->engine, (struct span){DTYPE_FLOAT32, values, 0, count}, true);
    if (first != NO_INDEX && param_choice(rotator->params, P_NON_FINITE) == NON_FINITE_ERROR)
        return fail(rotator->params->account->error, NON_FINITE_INPUT,
                    "the input is NaN or infinite at position %zu, and so cannot be rotated; "
                    "remove it, or pass non_finite=clamp to count it as 0",
                    rotator->done + first);
    for (size_t i = first; i < count; i++)
        values[i] = isfinite(values[i]) ? values[i] : 0;
    return true;
}

bool rotator_add(struct rotator *rotator, struct span span, bool (*take)(void *, struct span),
                 void *context)
{
    struct buffer *rows = &rotator->rows;
    size_t width = rotator->rotation.width, capacity = divide_up(VALUES_AT_ONCE, width) * width;
    while (span.count) {
        struct span part = span_part(span, 0, capacity - BUFFER_COUNT(rows, float));
        float *added = buffer_extend(rotator->params->account, rows, part.count * sizeof(float));
        if (!added)
            return false;
        rotator->engine->kernels->widen[part.dtype](part.data, added, part.count);
        span = span_part(span, part.count, SIZE_MAX);

        float *values = BUFFER_ITEMS(rows, float);
        size_t whole = BUFFER_COUNT(rows, float) / width * width;
        if (!whole)
            continue;
        if (!clear_non_finite(rotator, values, whole))
            return false;
        rotate_rows(&rotator->rotation, rotator->engine, values, whole);
        if (!take(context, (struct span){DTYPE_FLOAT32, values, rotator->done, whole}))
            return false;
        rotator->done += whole;
        rows->size -= whole * sizeof(float);
        memmove(values, values + whole, rows->size);
    }
    return true;
}
