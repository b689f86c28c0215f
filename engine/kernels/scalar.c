/* The reference: one value at a time through libm, sharing no arithmetic with the SIMD loops. */
#include <math.h>
#include <string.h>

#include "engine/kernels/kernels.h"

static float value_at(const void *in, size_t index)
{
    float value;
    memcpy(&value, (const char *)in + index * sizeof value, sizeof value);
    return value;
}

static float code_at(const void *in, size_t index, enum dtype type)
{
    int64_t code = 0;
    memcpy(&code, (const char *)in + dtype_bytes(type, index), dtype_bytes(type, 1));
    return (float)(code > dtypes[type].highest ? code + 2 * dtypes[type].lowest : code);
}

static float clamp(float value, const float *c)
{
    if (value > c[HIGH])
        value = c[HIGH];
    return value > c[LOW] ? value : c[LOW];
}

/* The nearest, ties to even. Rounding up may carry into the exponent, which is then right. */
static float minifloat_code(float value, enum dtype type)
{
    const struct dtype_traits *t = &dtypes[type];
    float size = fminf(fabsf(value), (float)t->highest);
    int exponent = ilogbf(fmaxf(size, ldexpf(1, t->least_exponent)));
    int sign_bit = (signbit(value) != 0) << (t->bits - 1);
    int above_steps = (exponent - t->least_exponent) << t->mantissa_bits | sign_bit;
    return (float)above_steps + rintf(ldexpf(size, t->mantissa_bits - exponent));
}

static float round_to(enum dtype precision, float x)
{
    if (precision == DTYPE_FLOAT32 || !isfinite(x) || x == 0)
        return x;
    bool is_half = precision == DTYPE_FLOAT16;
    int unit = ilogbf(fmaxf(fabsf(x), is_half ? 0x1p-14f : FLT_MIN)) - (is_half ? 10 : 7);
    float rounded = ldexpf(rintf(ldexpf(x, -unit)), unit);
    return is_half && fabsf(rounded) > 65504 ? copysignf(INFINITY, x) : rounded;
}

static float weight_code(enum form form, enum dtype type, float x, const float *c)
{
    float ratio = round_to(precision_of(form), x / c[SCALE]);
    if (form >= FORM_SHIFTED_WEIGHT_F32)
        ratio = round_to(precision_of(form), ratio + c[OFFSET]);
    if (!is_minifloat(type))
        return rintf(clamp(ratio, c));
    return minifloat_code(type == DTYPE_E2M1 && ratio == 0 ? 0 : ratio, type);
}

static inline float evaluate(enum form form, enum dtype type, float x, const float *c)
{
    if (is_weight_form(form))
        return weight_code(form, type, x, c);
    switch (form) {
    case FORM_SCALED_EVEN:
        return rintf(clamp(x, c) * c[SCALE]);
    case FORM_SCALED_AWAY:
        return roundf(clamp(x, c) * c[SCALE]);
    case FORM_SHIFTED_AWAY:
        return roundf((clamp(x, c) - c[LOW]) * c[SCALE] + c[OFFSET]);
    case FORM_SHIFTED_TRUNC:
        return truncf((clamp(x, c) - c[LOW]) * c[SCALE] + c[OFFSET]);
    case FORM_ROUNDED_FIRST:
        return clamp(roundf(x * c[SCALE]) + c[OFFSET], c);
    case FORM_QUOTIENT_EVEN:
        return clamp(rintf(x / c[SCALE]) + c[OFFSET], c);
    case FORM_QUOTIENT_AWAY:
        return clamp(roundf(x / c[SCALE]) + c[OFFSET], c);
    case FORM_QUOTIENT_FLOOR:
        return clamp(floorf((x - c[SHIFT]) / c[SCALE]) + c[OFFSET], c);
    case FORM_QUOTIENT_MINIFLOAT:
        return minifloat_code(x / c[SCALE], type);
    case FORM_FAKE_PRODUCT:
        return floorf((clamp(x, c) - c[LOW]) * c[SCALE] - c[SHIFT] + 0.5f) * c[STEP];
    case FORM_FAKE_QUOTIENT:
        return floorf((clamp(x, c) - c[LOW]) / c[SCALE] - c[SHIFT] + 0.5f) * c[STEP];
    case FORM_LINEAR:
        return (x - c[SHIFT]) * c[SCALE] + c[OFFSET];
    case FORM_ROUND_TRIP_EVEN:
        return rintf(clamp(x, c) * c[SCALE]) * c[STEP];
    case FORM_ROUND_TRIP_UP:
        return floorf(clamp(x, c) * c[SCALE] + 0.5f) * c[STEP];
    default:
        return clamp(x, c);
    }
}

static inline int32_t saturate_to_int32(float y)
{
    if (y >= 0x1p31f)
        return INT32_MAX;
    if (y <= -0x1p31f)
        return INT32_MIN;
    return (int32_t)y;
}

static inline bool map_values(const struct run *run, enum form form, enum dtype type)
{
    bool met_nan = false;
    enum dtype from = map_input(form, type), to = map_output(form, type);
    size_t bytes = width_of(to);
    for (size_t i = 0; i < run->count; i++) {
        float c[COEFFICIENTS],
            x = from == DTYPE_FLOAT32 ? value_at(run->in, i) : code_at(run->in, i, from);
        size_t column = run->share ? i >> __builtin_ctzl(run->share) : 0;
        for (enum coefficient k = 0; k < COEFFICIENTS; k++)
            c[k] = run->rows[k][varies(form, k) ? column : 0];
        met_nan |= isnan(x) != 0;
        float y = evaluate(form, type, isnan(x) ? 0 : x, c);
        char *out = (char *)run->out + i * bytes;
        if (to == DTYPE_FLOAT32) {
            memcpy(out, &y, sizeof y);
        } else {
            int32_t code = saturate_to_int32(y);
            memcpy(out, &code, bytes);
        }
    }
    return met_nan;
}

static bool signs(const void *in, uint8_t *out, size_t count, uint8_t flip)
{
    bool met_nan = false;
    memset(out, flip, divide_up(count, 8));
    for (size_t i = 0; i < count; i++) {
        met_nan |= isnan(value_at(in, i)) != 0;
        if (value_at(in, i) > 0)
            out[i / 8] ^= (uint8_t)(0x80 >> i % 8);
    }
    return met_nan;
}

static bool may_have_outside(const void *in, size_t count, float low, float high)
{
    (void)in, (void)count, (void)low, (void)high;
    return true;
}

static bool bounds(const void *in, size_t count, float *min, float *max)
{
    bool met_non_finite = false;
    for (size_t i = 0; i < count; i++) {
        float x = value_at(in, i);
        met_non_finite |= !isfinite(x);
        if (isinf(x))
            continue;
        if (isnan(x) || x == 0)
            x = 0; /* never -0, or the order of the values would show in the result */
        *min = x < *min ? x : *min;
        *max = x > *max ? x : *max;
    }
    return met_non_finite;
}

static bool bounds_each(const void *in, size_t count, float *mins, float *maxes)
{
    bool met_non_finite = false;
    for (size_t i = 0; i < count; i++)
        met_non_finite |= bounds((const char *)in + i * sizeof(float), 1, &mins[i], &maxes[i]);
    return met_non_finite;
}

static void block_ranges(const void *in, size_t size, bool peaks_only, const struct ranges *ranges)
{
    for (size_t block = 0; block < ranges->count; block++) {
        struct range range = {0, 0};
        for (size_t i = block * size; i < (block + 1) * size; i++) {
            float x = peaks_only ? fabsf(value_at(in, i)) : value_at(in, i);
            range = (struct range){lesser(x, range.min), greater(x, range.max)};
        }
        set_range(*ranges, block, range);
    }
}

static void block_errors(const float *in, const float *codes, size_t size,
                         const struct grids *grids, float *sums, double *signal)
{
    float squares[PARTIAL_SUMS] = {0};
    for (size_t block = 0; block < grids->count; block++) {
        float partial[PARTIAL_SUMS] = {0};
        for (size_t i = block * size; i < (block + 1) * size; i++) {
            float error = in[i] - (codes[i] - grids->zero_points[block]) * grids->scales[block];
            partial[i % PARTIAL_SUMS] += error * error;
            squares[i % PARTIAL_SUMS] += in[i] * in[i];
        }
        for (size_t pairs = PARTIAL_SUMS / 2; pairs; pairs /= 2)
            for (size_t i = 0; i < pairs; i++)
                partial[i] = partial[2 * i] + partial[2 * i + 1];
        sums[block] = partial[0];
    }
    if (!signal)
        return;
    for (size_t i = 0; i < PARTIAL_SUMS; i++)
        *signal += (double)squares[i];
}

static void widen_float16s(const void *in, float *out, size_t count, float factor)
{
    for (size_t i = 0; i < count; i++) {
        uint16_t half;
        memcpy(&half, (const char *)in + i * sizeof half, sizeof half);
        int exponent = half >> 10 & 31, fraction = half & 1023;
        float size;
        if (exponent == 31)
            size = fraction ? NAN : INFINITY;
        else if (exponent == 0)
            size = ldexpf((float)fraction, -24);
        else
            size = ldexpf((float)(1024 + fraction), exponent - 25);
        out[i] = (half >> 15 ? -size : size) * factor;
    }
}

static void hadamard(float *values, size_t count)
{
    for (size_t half = 1; half < count; half *= 2) {
        for (size_t i = 0; i < count; i++) {
            if (i & half)
                continue;
            float a = values[i], b = values[i + half];
            values[i] = a + b;
            values[i + half] = a - b;
        }
    }
}

/* The reference for numbers is the library call that its caller falls back on. */
// NOLINTNEXTLINE(readability-non-const-parameter): the table's signature
static size_t read_floats(const char **text, const char *end, float *out, size_t most)
{
    (void)text, (void)end, (void)out, (void)most;
    return 0;
}

static const char base64_digits[] =
    "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

static bool decode_base64(const char *text, uint8_t *out, size_t groups)
{
    uint32_t word = 0;
    for (size_t i = 0; i < 4 * groups; i++) {
        const char *digit = text[i] ? strchr(base64_digits, text[i]) : NULL;
        if (!digit)
            return false;
        word = word << 6 | (uint32_t)(digit - base64_digits);
        if (i % 4 != 3)
            continue;
        for (int shift = 16; shift >= 0; shift -= 8)
            *out++ = (uint8_t)(word >> shift);
    }
    return true;
}

static void encode_base64(const uint8_t *in, char *text, size_t groups)
{
    for (; groups--; in += 3)
        for (int shift = 18; shift >= 0; shift -= 6)
            *text++ = base64_digits[(in[0] << 16 | in[1] << 8 | in[2]) >> shift & 63];
}

/* A vector of one lane, for lane_loops.h. */
enum { LANES = 1 };
typedef float vec __attribute__((vector_size(sizeof(float))));

INLINE vec vec_splat(float value)
{
    return (vec){value};
}

INLINE vec vec_load(const float *in)
{
    return vec_splat(*in);
}

INLINE void vec_store(float *out, vec v)
{
    *out = v[0];
}

INLINE vec vec_min(vec a, vec b)
{
    return vec_splat(lesser(a[0], b[0]));
}

INLINE vec vec_max(vec a, vec b)
{
    return vec_splat(greater(a[0], b[0]));
}

INLINE vec vec_fma(vec a, vec b, vec c)
{
    return vec_splat(fmaf(a[0], b[0], c[0]));
}

INLINE vec vec_even(vec v)
{
    return vec_splat(rintf(v[0]));
}

#define KERNELS scalar_kernels
#include "engine/kernels/table.h"
