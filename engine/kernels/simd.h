/*
 * The SIMD loops, written once. The file that includes this one supplies LANES, the types `vec`
 * and `ivec`, and these primitives; + - * / work on a `vec` as they are.
 *
 *   vec_load, vec_store, vec_load_halves   at any alignment
 *   vec_load_codes(in, type)               as floats, and also at any alignment
 *   vec_splat, vec_or                      a float in every lane; the union of the bits
 *   vec_min(a, b), vec_max(a, b)           b where a is a quiet NaN
 *   vec_even, vec_trunc, vec_floor         round to a whole float
 *   vec_any_nan(a, b, c, d), vec_zero_nan
 *   vec_with_sign(size, of)                for a size that is not negative
 *   vec_positive_bits                      a bit a lane, the first lane in the top one of LANES
 *   ivec_even, ivec_trunc                  convert; anything below int32 gives its lowest value
 *   ivec_saturate(codes, from)             the highest int32 where `from` was above it
 *   ivec_store_codes(out, type, codes[4])  narrow codes that are within their type
 */
#include <float.h>
#include <string.h>

#include "engine/kernels/kernels.h"

/* A turn is one pass through an unrolled loop. */
enum { UNROLL = 4, TURN_VALUES = UNROLL * LANES, CACHE_LINE = 64 };
_Static_assert((int)TURN_VALUES <= (int)TABLE_PADDING, "a short run loads a turn of coefficients");

/*
 * Values are fetched ahead into L1, unless a table is read beside them: they would evict it, and
 * its loads would queue behind their misses, which halves the rate. The distances are measured.
 */
enum cache { L1, L2 };
enum { L1_DISTANCE = 4096, L2_DISTANCE = 6144 };

INLINE void prefetch_ahead(const char *start, size_t bytes, enum cache cache)
{
    for (size_t line = 0; line < bytes; line += CACHE_LINE) {
        /* By way of an integer, as the address may lie past the buffer. A prefetch never faults. */
        uintptr_t address = (uintptr_t)start + line + (cache == L1 ? L1_DISTANCE : L2_DISTANCE);
        const void *ahead = (const void *)address; // NOLINT(performance-no-int-to-ptr)
        if (cache == L2)
            __builtin_prefetch(ahead, 0, 2);
        else if (sizeof(vec) < CACHE_LINE) /* loads of whole lines run far enough ahead alone */
            __builtin_prefetch(ahead, 0, 3);
    }
}

/* Unlike dtype_bytes(), this folds to a constant. */
INLINE size_t width_of(enum dtype type)
{
    return type <= DTYPE_UINT8 ? 1 : type <= DTYPE_UINT16 ? 2 : 4;
}

/* Loads a turn with 0 for NaN, and returns whether there was one. */
INLINE bool load_turn(const char *in, enum dtype type, vec x[UNROLL], enum cache cache)
{
    prefetch_ahead(in, TURN_VALUES * width_of(type), cache);
#pragma GCC unroll 4
    for (size_t v = 0; v < UNROLL; v++, in += LANES * width_of(type))
        x[v] = type == DTYPE_FLOAT32 ? vec_load(in) : vec_load_codes(in, type);
    if (type != DTYPE_FLOAT32 || __builtin_expect(!vec_any_nan(x[0], x[1], x[2], x[3]), true))
        return false;
#pragma GCC unroll 4
    for (size_t v = 0; v < UNROLL; v++)
        x[v] = vec_zero_nan(x[v]);
    return true;
}

/* Truncating this rounds ties away from zero. A full half would take 0.49999997 to 1. */
INLINE vec nudge_away(vec v)
{
    return v + vec_with_sign(vec_splat(0.49999997f), v);
}

INLINE vec clamp(vec v, const vec *c)
{
    return vec_min(vec_max(v, c[LOW]), c[HIGH]);
}

/* Computes a form, but for any last rounding that convert() does on the way to an integer. */
INLINE vec evaluate(enum form form, vec x, const vec *c)
{
    switch (form) {
    case FORM_SCALED_EVEN:
    case FORM_SCALED_AWAY:
        return clamp(x, c) * c[SCALE];
    case FORM_SHIFTED_AWAY:
    case FORM_SHIFTED_TRUNC:
        return (clamp(x, c) - c[LOW]) * c[SCALE] + c[OFFSET];
    case FORM_ROUNDED_FIRST:
        return clamp(vec_trunc(nudge_away(x * c[SCALE])) + c[OFFSET], c);
    case FORM_QUOTIENT_EVEN:
        return clamp(vec_even(x / c[SCALE]) + c[OFFSET], c);
    case FORM_QUOTIENT_AWAY:
        return clamp(vec_trunc(nudge_away(x / c[SCALE])) + c[OFFSET], c);
    case FORM_QUOTIENT_FLOOR:
        return clamp(vec_floor((x - c[SHIFT]) / c[SCALE]) + c[OFFSET], c);
    case FORM_LINEAR:
        return (x - c[SHIFT]) * c[SCALE] + c[OFFSET];
    case FORM_ROUND_TRIP_EVEN:
        return vec_even(clamp(x, c) * c[SCALE]) * c[STEP];
    case FORM_ROUND_TRIP_UP:
        return vec_floor(clamp(x, c) * c[SCALE] + vec_splat(0.5f)) * c[STEP];
    default:
        return clamp(x, c);
    }
}

INLINE ivec convert(enum form form, enum dtype type, vec y)
{
    if (form != FORM_SCALED_AWAY && form != FORM_SHIFTED_AWAY)
        return form == FORM_SCALED_EVEN ? ivec_even(y) : ivec_trunc(y);
    /* Below 2^22 a tie's last bit is 0. Setting it breaks the tie, and changes no other code. */
    return type == DTYPE_INT32 ? ivec_trunc(nudge_away(y))
                               : ivec_even(vec_or(y, vec_splat(FLT_TRUE_MIN)));
}

/* Takes coefficients from `rows` for each value if that is not null, and else from `shared`. */
INLINE bool map_turn(struct run run, size_t at, enum form form, enum dtype type, const vec *shared,
                     const float *const *rows)
{
    enum dtype from = map_input(form, type), to = map_output(form, type);
    char *out = (char *)run.out + at * width_of(to);
    vec x[UNROLL], c[COEFFICIENTS];
    ivec codes[UNROLL];
    bool met_nan = load_turn((const char *)run.in + at * width_of(from), from, x, rows ? L2 : L1);
    if (rows) /* with a table to follow too, the CPU does not prefetch the output */
        prefetch_ahead(out, TURN_VALUES * width_of(to), L2);
#pragma GCC unroll 4
    for (size_t v = 0; v < UNROLL; v++) {
#pragma GCC unroll 5
        for (size_t k = 0; k < COEFFICIENTS; k++)
            c[k] = rows ? vec_load(rows[k] + at + v * LANES) : shared[k];
        vec y = evaluate(form, x[v], c);
        codes[v] =
            to == DTYPE_INT32 ? ivec_saturate(convert(form, to, y), y) : convert(form, to, y);
        if (to == DTYPE_FLOAT32)
            vec_store(out + v * sizeof y, y);
    }
    if (to != DTYPE_FLOAT32)
        ivec_store_codes(out, to, codes);
    return met_nan;
}

/* A run of a turn or more. The last turn steps back to end with the run, so there is no tail. */
INLINE bool map_turns(struct run run, enum form form, enum dtype type, bool each)
{
    const float *rows[COEFFICIENTS];
    vec shared[COEFFICIENTS];
#pragma GCC unroll 5
    for (size_t k = 0; k < COEFFICIENTS; k++) {
        rows[k] = run.table + k * run.stride;
        shared[k] = vec_splat(*rows[k]);
    }
    bool met_nan = false;
    for (size_t at = 0, last = run.count - TURN_VALUES; at < run.count;)
        for (at = min_size(at, last); at <= last; at += TURN_VALUES)
            if (map_turn(run, at, form, type, shared, each ? rows : NULL))
                met_nan = true;
    return met_nan;
}

extern const struct kernels KERNELS;

/* A run of less than a turn takes the same kernel, through a padded copy. */
static __attribute__((noinline)) bool map_padded(const struct run *run, enum form form,
                                                 enum dtype type)
{
    float in[TURN_VALUES] = {0}, out[TURN_VALUES];
    struct run padded = {in, out, TURN_VALUES, run->table, run->stride, run->each};
    memcpy(in, run->in, run->count * width_of(map_input(form, type)));
    bool met_nan = KERNELS.map[form][type](&padded);
    memcpy(run->out, out, run->count * width_of(map_output(form, type)));
    return met_nan;
}

INLINE bool map_values(const struct run *run, enum form form, enum dtype type)
{
    if (run->count < TURN_VALUES)
        return map_padded(run, form, type);
    return run->each ? map_turns(*run, form, type, true) : map_turns(*run, form, type, false);
}

INLINE bool turn_signs(const char *in, uint8_t *out, size_t bytes, uint8_t flip)
{
    vec x[UNROLL];
    bool met_nan = load_turn(in, DTYPE_FLOAT32, x, L1);
    uint64_t bits = 0;
#pragma GCC unroll 4
    for (size_t v = 0; v < UNROLL; v++)
        bits |= (uint64_t)vec_positive_bits(x[v]) << (64 - (v + 1) * LANES);
    bits = __builtin_bswap64(bits) ^ in_each_byte(flip);
    memcpy(out, &bits, bytes);
    return met_nan;
}

static bool signs(const void *in, uint8_t *out, size_t count, uint8_t flip)
{
    const char *next = in;
    bool met_nan = false;
    for (; count >= TURN_VALUES;
         count -= TURN_VALUES, next += TURN_VALUES * sizeof(float), out += TURN_VALUES / 8)
        met_nan |= turn_signs(next, out, TURN_VALUES / 8, flip);
    if (count) {
        float padded[TURN_VALUES] = {0};
        memcpy(padded, next, count * sizeof *padded);
        met_nan |= turn_signs((const char *)padded, out, divide_up(count, 8), flip);
    }
    return met_nan;
}

/* NaN for NaN and infinity, else +0. Adding +0 to a value also turns -0 into 0. */
INLINE vec nan_unless_finite(vec x)
{
    return x - x; // NOLINT(misc-redundant-expression)
}

INLINE void extend_bounds(const char *in, vec *min, vec *max, vec *strays)
{
    prefetch_ahead(in, sizeof(vec), L1);
    vec x = vec_load(in), number = vec_zero_nan(x);
    *strays = vec_or(*strays, nan_unless_finite(x));
    vec finite = number + nan_unless_finite(number); /* infinity becomes a NaN, which loses */
    *min = vec_min(finite, *min);
    *max = vec_max(finite, *max);
}

static bool bounds(const void *in, size_t count, float *min, float *max)
{
    float lanes[2][LANES];
    if (!count)
        return false;
    if (count < LANES) {
        for (size_t i = 0; i < LANES; i++)
            memcpy(&lanes[0][i], (const char *)in + min_size(i, count - 1) * sizeof(float),
                   sizeof(float));
        in = lanes[0];
        count = LANES;
    }
    vec mins = vec_splat(*min), maxes = vec_splat(*max), strays = vec_splat(0);
    for (size_t next = 0; next < count; next += LANES)
        extend_bounds((const char *)in + min_size(next, count - LANES) * sizeof(float), &mins,
                      &maxes, &strays);
    vec_store(lanes[0], mins);
    vec_store(lanes[1], maxes);
    for (size_t i = 0; i < LANES; i++) {
        *min = lanes[0][i] < *min ? lanes[0][i] : *min;
        *max = lanes[1][i] > *max ? lanes[1][i] : *max;
    }
    return vec_any_nan(strays, strays, strays, strays);
}

static bool bounds_each(const void *in, size_t count, float *mins, float *maxes)
{
    vec strays = vec_splat(0);
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        vec min = vec_load(mins + i), max = vec_load(maxes + i);
        extend_bounds((const char *)in + i * sizeof(float), &min, &max, &strays);
        vec_store(mins + i, min);
        vec_store(maxes + i, max);
    }
    if (i < count) {
        float padded[3][LANES] = {{0}};
        size_t bytes = (count - i) * sizeof(float);
        memcpy(padded[0], (const char *)in + i * sizeof(float), bytes);
        vec min = vec_load(memcpy(padded[1], mins + i, bytes));
        vec max = vec_load(memcpy(padded[2], maxes + i, bytes));
        extend_bounds((const char *)padded[0], &min, &max, &strays);
        memcpy(mins + i, &min, bytes);
        memcpy(maxes + i, &max, bytes);
    }
    return vec_any_nan(strays, strays, strays, strays);
}

static void widen_FLOAT16(const void *in, float *out, size_t count)
{
    const char *next = in;
    for (; count >= LANES; count -= LANES, next += LANES * sizeof(uint16_t), out += LANES)
        vec_store(out, vec_load_halves(next));
    if (count) {
        uint16_t padded[LANES] = {0};
        vec tail = vec_load_halves(memcpy(padded, next, count * sizeof *padded));
        memcpy(out, &tail, count * sizeof *out);
    }
}

#include "engine/kernels/table.h"
