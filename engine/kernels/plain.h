/*
 * Loops that the compiler vectorises for each instruction set. Sums keep a fixed number of
 * partial sums, whatever the width of a vector, so that every CPU adds in the same order.
 */
#include <math.h>
#include <string.h>

#include "engine/kernels/kernels.h"

#define EACH_C_TYPE(X)  \
    X(INT8, int8_t)     \
    X(UINT8, uint8_t)   \
    X(INT16, int16_t)   \
    X(UINT16, uint16_t) \
    X(INT32, int32_t)   \
    X(UINT32, uint32_t) \
    X(INT64, int64_t)   \
    X(UINT64, uint64_t) \
    X(FLOAT32, float)   \
    X(FLOAT64, double)

#define DEFINE_CONVERSIONS(type, c_type)                                                        \
    static inline c_type type##_at(const void *in, size_t index)                                \
    {                                                                                           \
        c_type value;                                                                           \
        memcpy(&value, (const char *)in + index * sizeof value, sizeof value);                  \
        return value;                                                                           \
    }                                                                                           \
    static void widen_##type(const void *restrict in, float *restrict out, size_t count)        \
    {                                                                                           \
        for (size_t i = 0; i < count; i++)                                                      \
            out[i] = (float)type##_at(in, i);                                                   \
    }                                                                                           \
    static bool all_codes_##type(const void *in, size_t count, int32_t lowest, int32_t highest) \
    {                                                                                           \
        int64_t strays = 0;                                                                     \
        for (size_t i = 0; i < count; i++) {                                                    \
            double value = (double)type##_at(in, i);                                            \
            strays += (value < lowest) | (value > highest) | (value != rint(value));            \
        }                                                                                       \
        return !strays;                                                                         \
    }
EACH_C_TYPE(DEFINE_CONVERSIONS)

static void widen_BFLOAT16(const void *restrict in, float *restrict out, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t bits = (uint32_t)UINT16_at(in, i) << 16;
        memcpy(&out[i], &bits, sizeof bits);
    }
}

static void widen_FLOAT16(const void *in, float *out, size_t count)
{
    widen_float16s(in, out, count, 1);
}

/* With its fields moved into place, a minifloat is a float16 that only lacks a constant factor. */
INLINE void widen_minifloats(const uint8_t *restrict in, float *restrict out, size_t count,
                             enum dtype type)
{
    enum { HALF_MANTISSA = 10, HALF_LEAST_EXPONENT = -14, HALF_NAN = 0x7e00 };
    const struct dtype_traits *t = &dtypes[type];
    float factor = (float)(1 << (t->least_exponent - HALF_LEAST_EXPONENT));
    int16_t sign = (int16_t)(1 << (t->bits - 1)),
            largest =
                (int16_t)minifloat_bits((float)t->highest, t->mantissa_bits, t->least_exponent);
    uint16_t halves[CHUNK];
    for (size_t done = 0; done < count; done += CHUNK) {
        size_t part = min_size(CHUNK, count - done);
        for (size_t i = 0; i < part; i++) {
            int16_t code = in[done + i], size = (int16_t)(code & (sign - 1));
            halves[i] =
                (uint16_t)(size << (HALF_MANTISSA - t->mantissa_bits) |
                           (code & sign) << (16 - t->bits) | (size > largest ? HALF_NAN : 0));
        }
        widen_float16s(halves, out + done, part, factor);
    }
}

#define EACH_MINIFLOAT(X) X(E4M3, ) X(E5M2, ) X(E2M1, )
#define DEFINE_MINIFLOAT(type, unused)                                 \
    static void widen_##type(const void *in, float *out, size_t count) \
    {                                                                  \
        widen_minifloats(in, out, count, DTYPE_##type);                \
    }
EACH_MINIFLOAT(DEFINE_MINIFLOAT)

static void pack(const uint8_t *restrict codes, uint8_t *restrict out, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        uint16_t pair = UINT16_at(codes, i) & 0x0f0f;
        out[i] = (uint8_t)(pair | pair >> 4);
    }
    if (count % 2)
        out[count / 2] = codes[count - 1] & 0x0f;
}

static void unpack(const uint8_t *restrict in, uint8_t *restrict codes, size_t count,
                   bool is_signed)
{
    uint8_t sign = is_signed ? 8 : 0;
    for (size_t i = 0; i < count / 2; i++) {
        codes[2 * i] = (uint8_t)(((in[i] & 0x0f) ^ sign) - sign);
        codes[2 * i + 1] = (uint8_t)((in[i] >> 4 ^ sign) - sign);
    }
    if (count % 2)
        codes[count - 1] = (uint8_t)(((in[count / 2] & 0x0f) ^ sign) - sign);
}

INLINE bool derive_grids(const struct ranges *ranges, enum scale_rule rule,
                         struct code_limits codes, float *scales, float *zero_points)
{
    int32_t strays = 0;
    for (size_t done = 0; done < ranges->count; done += CHUNK) {
        /* Through arrays of its own, as a loop whose output may be its input is not vectorised. */
        float new_scales[CHUNK], new_zero_points[CHUNK];
        struct ranges part = ranges_part(*ranges, done, CHUNK);
        for (size_t i = 0; i < part.count; i++) {
            struct grid grid = derive_grid(rule, codes, range_of(part, i));
            strays |= (greater(-grid.min, grid.max) > FLT_MAX) | (grid.scale > FLT_MAX);
            new_scales[i] = grid.scale;
            new_zero_points[i] = grid.zero_point;
        }
        memcpy(scales + done, new_scales, part.count * sizeof(float));
        memcpy(zero_points + done, new_zero_points, part.count * sizeof(float));
    }
    return !strays;
}

#define EACH_RULE(X) X(AFFINE) X(SYMMETRIC) X(MX)
#define DEFINE_RULE(rule)                                                            \
    static bool derive_##rule(const struct ranges *ranges, struct code_limits codes, \
                              float *scales, float *zero_points)                     \
    {                                                                                \
        return derive_grids(ranges, RULE_##rule, codes, scales, zero_points);        \
    }
EACH_RULE(DEFINE_RULE)

INLINE void reverse_each(const char *restrict in, char *restrict out, size_t count, size_t width)
{
    for (size_t i = 0; i < count; i++)
        for (size_t byte = 0; byte < width; byte++)
            out[i * width + byte] = in[i * width + width - 1 - byte];
}

static void swap_bytes(const void *in, void *out, size_t count, size_t width)
{
    if (width == 2)
        reverse_each(in, out, count, 2);
    else if (width == 4)
        reverse_each(in, out, count, 4);
    else
        reverse_each(in, out, count, 8);
}

static struct split split(const float *in, uint32_t count, int32_t pivot)
{
    uint32_t below = 0;
    int32_t under = INT32_MIN, over = INT32_MAX;
    for (size_t i = 0; i < count; i++) {
        int32_t bits = INT32_at(in, i);
        int32_t key = order_key(bits) & -((bits & INT32_MAX) <= 0x7f800000);
        /* Masks, because GCC does not vectorise a minimum that is taken under a condition. */
        int32_t is_below = -(key <= pivot);
        int32_t if_below = (key & is_below) | (INT32_MIN & ~is_below);
        int32_t if_above = (key & ~is_below) | (INT32_MAX & is_below);
        below -= (uint32_t)is_below;
        under = if_below > under ? if_below : under;
        over = if_above < over ? if_above : over;
    }
    return (struct split){below, under, over};
}

struct partial_loss {
    double squared_signal[PARTIAL_SUMS], squared_error[PARTIAL_SUMS], max_error[PARTIAL_SUMS];
    uint32_t finite[PARTIAL_SUMS], clipped[PARTIAL_SUMS];
};

static inline void add_losses(struct partial_loss *restrict sums, const float *in,
                              const float *restored, const float *clamped, size_t count)
{
#pragma GCC unroll 1 /* unrolled first, it would not be vectorised */
    for (size_t i = 0; i < count; i++) {
        float x = in[i] == in[i] ? in[i] : 0, back = restored[i];
        bool finite = fabsf(in[i]) < INFINITY;
        double signal = finite ? x : 0, error = fabs(signal - (double)(finite ? back : 0));
        sums->finite[i] += finite;
        sums->clipped[i] += x != clamped[i];
        sums->squared_signal[i] += signal * signal;
        sums->squared_error[i] += error * error;
        sums->max_error[i] = error > sums->max_error[i] ? error : sums->max_error[i];
    }
}

static void loss(const float *in, const float *restored, const float *clamped, size_t count,
                 struct loss *total)
{
    struct partial_loss sums = {0};
    size_t whole = count - count % PARTIAL_SUMS;
    for (size_t i = 0; i < whole; i += PARTIAL_SUMS)
        add_losses(&sums, in + i, restored + i, clamped + i, PARTIAL_SUMS);
    add_losses(&sums, in + whole, restored + whole, clamped + whole, count - whole);
    for (size_t i = 0; i < PARTIAL_SUMS; i++)
        loss_add(total, (struct loss){sums.finite[i], sums.clipped[i], sums.squared_signal[i],
                                      sums.squared_error[i], sums.max_error[i]});
}

INLINE void add_square_to_each(double *restrict squares, uint32_t *restrict finite, const void *in,
                               size_t count)
{
#pragma GCC unroll 1 /* unrolled first, it would not be vectorised */
    for (size_t i = 0; i < count; i++) {
        float x = FLOAT32_at(in, i);
        double signal = pick(fabsf(x) < INFINITY, x, 0);
        finite[i] += fabsf(x) < INFINITY;
        squares[i] += signal * signal;
    }
}

static void add_squares(const void *in, size_t count, struct square_sums *total)
{
    const char *values = in;
    double squares[PARTIAL_SUMS];
    uint32_t finite[PARTIAL_SUMS] = {0};
    size_t first_sum = total->count % PARTIAL_SUMS;
    size_t done = first_sum ? min_size(PARTIAL_SUMS - first_sum, count) : 0;
    add_square_to_each(total->squares + first_sum, finite, values, done);
    memcpy(squares, total->squares, sizeof squares); /* a local copy can stay in registers */
    for (; done + PARTIAL_SUMS <= count; done += PARTIAL_SUMS)
        add_square_to_each(squares, finite, values + done * sizeof(float), PARTIAL_SUMS);
    memcpy(total->squares, squares, sizeof squares);
    add_square_to_each(total->squares, finite, values + done * sizeof(float), count - done);
    total->count += count;
    for (size_t i = 0; i < PARTIAL_SUMS; i++)
        total->finite += finite[i];
}

static void add_to_sums(const void *restrict in, double *restrict sums, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        float x = FLOAT32_at(in, i);
        x = pick(x == x, x, 0);
        sums[i] += (double)pick(fabsf(x) < INFINITY, x, 0);
    }
}

static void add_offsets(const void *in, const float *offsets, float sign, bool clears_nan,
                        float *out, size_t count)
{
    float for_nan = clears_nan ? 0 : NAN;
    for (size_t i = 0; i < count; i++) {
        float x = FLOAT32_at(in, i);
        out[i] = pick(x == x, x, for_nan) + sign * offsets[i];
    }
}

/* `stride` is 1 if each value has its own range, and 0 if all share one. */
INLINE uint32_t count_values_outside(const void *in, size_t count, const float *lows,
                                     const float *highs, size_t stride)
{
    uint32_t outside = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        float x = FLOAT32_at(in, i);
        x = pick(x == x, x, 0);
        outside += (x < lows[i * stride]) | (x > highs[i * stride]);
    }
    return outside;
}

/* Few values are outside as a rule, so a cheaper look at each part spares most of the counting. */
static size_t count_outside_one_range(const char *in, size_t count, float low, float high)
{
    enum { PART = 128 };
    size_t outside = 0;
    for (; count >= PART; count -= PART, in += PART * sizeof(float))
        if (may_have_outside(in, PART, low, high))
            outside += count_values_outside(in, PART, &low, &high, 0);
    return outside + count_values_outside(in, count, &low, &high, 0);
}

static size_t count_run_outside(const struct run *run)
{
    assert(run->count <= UINT32_MAX);
    const float *lows = run->rows[LOW], *highs = run->rows[HIGH];
    if (run->share == 1)
        return count_values_outside(run->in, run->count, lows, highs, 1);
    size_t outside = 0, share = run->share ? run->share : run->count;
    for (size_t done = 0; done < run->count; done += share)
        outside += count_outside_one_range((const char *)run->in + done * sizeof(float),
                                           min_size(share, run->count - done), *lows++, *highs++);
    return outside;
}

/* Each sum runs along its row in order; the queries lie side by side in a vector. */
static inline void compare_panel(const struct panel *panel, bool subtract,
                                 double out[PANEL_ROWS][PANEL_QUERIES])
{
    double sums[PANEL_ROWS][PANEL_QUERIES] = {{0}};
    for (size_t column = 0; column < panel->columns; column++) {
        const double *queries = panel->queries + column * PANEL_QUERIES;
#pragma GCC unroll 4
        for (size_t row = 0; row < PANEL_ROWS; row++) {
            double x = panel->rows[row][column];
#pragma GCC unroll 1
            for (size_t q = 0; q < PANEL_QUERIES; q++)
                sums[row][q] += subtract ? (x - queries[q]) * (x - queries[q]) : x * queries[q];
        }
    }
    memcpy(out, sums, sizeof sums);
}

static void dot_products(const struct panel *panel, double out[PANEL_ROWS][PANEL_QUERIES])
{
    compare_panel(panel, false, out);
}

static void squared_distances(const struct panel *panel, double out[PANEL_ROWS][PANEL_QUERIES])
{
    compare_panel(panel, true, out);
}
