#include "engine/values.h"

#include <math.h>
#include <string.h>

size_t first_non_finite(const struct engine *engine, struct span span, bool infinity_counts)
{
    const struct kernels *kernels = engine->kernels;
    float chunk[CHUNK], min = 0, max = 0;
    for (size_t done = 0; done < span.count && !engine_stopped(engine); done += CHUNK) {
        struct span part = span_part(span, done, CHUNK);
        kernels->widen[part.dtype](part.data, chunk, part.count);
        if (!kernels->bounds(chunk, part.count, &min, &max))
            continue;
        for (size_t i = 0; i < part.count; i++)
            if (isnan(chunk[i]) || (infinity_counts && isinf(chunk[i])))
                return part.first + i;
    }
    return NO_INDEX;
}

struct span as_minifloat_values(const struct kernels *kernels, struct span span,
                                enum dtype minifloat, float chunk[CHUNK])
{
    assert(span.count <= CHUNK);
    uint8_t patterns[CHUNK];
    if (span.dtype != DTYPE_UINT8) {
        kernels->widen[span.dtype](span.data, chunk, span.count);
        for (size_t i = 0; i < span.count; i++)
            patterns[i] = (uint8_t)chunk[i];
        span.data = patterns;
    }
    kernels->widen[minifloat](span.data, chunk, span.count);
    return (struct span){DTYPE_FLOAT32, chunk, span.first, span.count};
}

static bool all_codes(const struct kernels *kernels, struct span span, enum dtype code_type)
{
    const struct dtype_traits *type = &dtypes[code_type];
    assert(kernels->all_codes[span.dtype]);
    if (!is_minifloat(code_type))
        return kernels->all_codes[span.dtype](span.data, span.count, (int32_t)type->lowest,
                                              (int32_t)type->highest);
    float chunk[CHUNK], min = 0, max = 0;
    bool are_patterns =
        (span.dtype == DTYPE_UINT8 && !is_packed(code_type)) ||
        kernels->all_codes[span.dtype](span.data, span.count, 0, (1 << type->bits) - 1);
    return are_patterns &&
           !kernels->bounds(as_minifloat_values(kernels, span, code_type, chunk).data, span.count,
                            &min, &max);
}

size_t first_non_code(const struct engine *engine, struct span span, enum dtype code_type)
{
    const struct kernels *kernels = engine->kernels;
    if (span.dtype == code_type)
        return NO_INDEX;
    float chunk[CHUNK];
    for (size_t done = 0; done < span.count && !engine_stopped(engine); done += CHUNK) {
        struct span part = span_part(span, done, CHUNK);
        if (!kernels->all_codes[part.dtype])
            part = as_floats(kernels, part, chunk);
        if (all_codes(kernels, part, code_type))
            continue;
        for (size_t i = 0; i < part.count; i++)
            if (!all_codes(kernels, span_part(part, i, 1), code_type))
                return part.first + i;
    }
    return NO_INDEX;
}

double span_value(const struct kernels *kernels, struct span span)
{
    union {
        double real;
        float single;
        int64_t whole;
        uint64_t natural;
    } value = {0};
    size_t bytes = dtype_bytes(span.dtype, 1);
    memcpy(&value, span.data, bytes);
    if (span.dtype == DTYPE_FLOAT64)
        return value.real;
    if (dtypes[span.dtype].kind == 'u')
        return (double)value.natural;
    if (dtypes[span.dtype].kind == 'i') {
        size_t spare_bits = 64 - 8 * bytes;
        value.natural <<= spare_bits;
        return (double)(value.whole >> spare_bits);
    }
    kernels->widen[span.dtype](span.data, &value.single, 1);
    return value.single;
}
