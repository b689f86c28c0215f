/*
 * The SIMD loops, written once. The file that includes this one supplies LANES, the types `vec`
 * and `ivec`, and these primitives; + - * / work on a `vec` as they are.
 *
 *   vec_load, vec_store, vec_load_float16   at any alignment
 *   vec_load_codes(in, type)               as floats, and also at any alignment
 *   vec_splat, vec_or                      a float in every lane; the union of the bits
 *   vec_min(a, b), vec_max(a, b)           b where a is a quiet NaN
 *   vec_even, vec_trunc, vec_floor         round to a whole float
 *   vec_round_to_float16                      to the nearest float16
 *   vec_any_nan(a, b, c, d), vec_zero_nan
 *   vec_with_sign(size, of)                for a size that is not negative
 *   vec_positive_bits                      a bit a lane, the first lane in the top one of LANES
 *   vec_evens, vec_odds(a, b, level)       the two sides of a pairwise step of reduce_each()
 *   vec_add_neighbours(a, b)               the lanes of a and then of b, summed in pairs
 *   ivec_even, ivec_trunc                  convert; anything below int32 gives its lowest value
 *   ivec_saturate(codes, from)             the highest int32 where `from` was above it
 *   ivec_raise_low_byte(v, least)          each lane's lowest byte becomes `least` or more
 *   ivec_join_low_bytes(v, weight)         its lowest byte, plus `weight` times the next
 *   ivec_store_codes(out, type, codes[4])  narrow codes that are within their type
 *   ivec_store_clamped(out, type, codes[4], ends[2])
 *                                          narrow any codes to bytes, and clamp those; false if
 *                                          one may come from NaN or an overflow
 */
#include <float.h>
#include <string.h>

#include "engine/kernels/kernels.h"

/* The loops take a quad of four vectors at a time, which makes one vector of 8-bit codes. */
enum { UNROLL = 4, QUAD_VALUES = UNROLL * LANES, CACHE_LINE = 64 };
enum { HAS_WHOLE_LINES = sizeof(vec) == CACHE_LINE, COLUMNS_IN_L1 = 2048 };
typedef uint32_t bit_vec __attribute__((vector_size(sizeof(vec))));

/*
 * How many bytes ahead values are prefetched, as measured. A chunk of blocks is read twice: for its
 * ranges, and for its codes. To keep the memory busy throughout, each of those loops prefetches one
 * half of the next chunk.
 */
enum prefetch_distance {
    NEAR = HAS_WHOLE_LINES ? 1536 : 1024,
    FAR = 4096,
    INTO_L2 = 6144,
    NEXT_CHUNK = sizeof(float[BLOCK_CHUNK])
};

INLINE void prefetch_ahead(const char *start, size_t bytes, enum prefetch_distance distance)
{
#pragma GCC unroll 4
    for (size_t line = 0; line < bytes; line += CACHE_LINE) {
        /* By way of an integer, as the address may lie past the buffer. A prefetch never faults. */
        uintptr_t address = (uintptr_t)start + line + distance;
        const void *ahead = (const void *)address; // NOLINT(performance-no-int-to-ptr)
        if (distance == INTO_L2)
            __builtin_prefetch(ahead, 0, 2);
        else if (distance != FAR || !HAS_WHOLE_LINES) /* the CPU follows whole lines by itself */
            __builtin_prefetch(ahead, 0, 3);
    }
}

/* Loads a quad with 0 for NaN, and returns whether there was one. */
INLINE bool load_quad(const char *in, enum dtype type, vec x[UNROLL])
{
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

INLINE vec vec_narrow(vec v, enum dtype precision)
{
    if (precision == DTYPE_BFLOAT16)
        return (vec)(((bit_vec)v + 0x7fff + ((bit_vec)v >> 16 & 1)) & 0xffff0000);
    return precision == DTYPE_FLOAT16 ? vec_round_to_float16(v) : v;
}

INLINE vec weight_ratio(enum form form, enum dtype type, vec x, const vec *c)
{
    vec ratio = vec_narrow(x / c[SCALE], precision_of(form));
    if (form >= FORM_SHIFTED_WEIGHT_F32)
        ratio = vec_narrow(ratio + c[OFFSET], precision_of(form));
    if (type == DTYPE_E2M1)
        return ratio + vec_splat(0); /* which turns -0 into 0 */
    return is_minifloat(type) ? ratio : clamp(ratio, c);
}

INLINE vec stretch(enum form form, vec x, const vec *c)
{
    return form <= FORM_SCALED_AWAY ? x * c[SCALE] : (x - c[LOW]) * c[SCALE] + c[OFFSET];
}

/* Computes a form, but for any last rounding that convert() does on the way to an integer. */
INLINE vec evaluate(enum form form, enum dtype type, vec x, const vec *c)
{
    if (is_weight_form(form))
        return weight_ratio(form, type, x, c);
    if (clamps_first(form))
        return stretch(form, clamp(x, c), c);
    switch (form) {
    case FORM_ROUNDED_FIRST:
        return clamp(vec_trunc(nudge_away(x * c[SCALE])) + c[OFFSET], c);
    case FORM_QUOTIENT_EVEN:
        return clamp(vec_even(x / c[SCALE]) + c[OFFSET], c);
    case FORM_QUOTIENT_AWAY:
        return clamp(vec_trunc(nudge_away(x / c[SCALE])) + c[OFFSET], c);
    case FORM_QUOTIENT_FLOOR:
        return clamp(vec_floor((x - c[SHIFT]) / c[SCALE]) + c[OFFSET], c);
    case FORM_QUOTIENT_MINIFLOAT:
        return x / c[SCALE];
    case FORM_FAKE_PRODUCT:
        return vec_floor((clamp(x, c) - c[LOW]) * c[SCALE] - c[SHIFT] + vec_splat(0.5f)) * c[STEP];
    case FORM_FAKE_QUOTIENT:
        return vec_floor((clamp(x, c) - c[LOW]) / c[SCALE] - c[SHIFT] + vec_splat(0.5f)) * c[STEP];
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

/* The empty statement hides the factor, which GCC would otherwise turn into three slower steps. */
INLINE bit_vec ivec_times(bit_vec v, uint32_t factor)
{
    __asm__("" : "+r"(factor));
    return v * factor;
}

/*
 * Adding a power of two so large that its last bit is one step of the minifloat has the CPU round,
 * and leaves the count of steps in the lowest bits. One multiplication makes that power from the
 * value's sign and exponent, and also puts both just above those bits, where the code has them.
 */
INLINE ivec minifloat_codes(enum dtype type, vec y)
{
    const struct dtype_traits *t = &dtypes[type];
    uint32_t mantissa = (uint32_t)t->mantissa_bits, least = (uint32_t)(127 + t->least_exponent);
    y = vec_min(vec_max(y, vec_splat((float)t->lowest)), vec_splat((float)t->highest));
    bit_vec sign_and_exponent =
        (bit_vec)ivec_raise_low_byte((ivec)((bit_vec)y >> 23), (uint8_t)least);
    bit_vec large = ivec_times(sign_and_exponent, (1 << 23) + (1u << mantissa)) +
                    ((23 - mantissa) << 23) - (least << mantissa);
    return ivec_join_low_bytes((ivec)(y + (vec)large), (uint8_t)(1 << (t->bits - 1 - mantissa)));
}

INLINE ivec convert(enum form form, enum dtype type, vec y)
{
    if (is_minifloat(type))
        return minifloat_codes(type, y);
    if (form != FORM_SCALED_AWAY && form != FORM_SHIFTED_AWAY)
        return form == FORM_SCALED_EVEN || is_weight_form(form) ? ivec_even(y) : ivec_trunc(y);
    /* Below 2^22 a tie's last bit is 0. Setting it breaks the tie, and changes no other code. */
    return type == DTYPE_INT32 ? ivec_trunc(nudge_away(y))
                               : ivec_even(vec_or(y, vec_splat(FLT_TRUE_MIN)));
}

/* Rounds a quad that evaluate() has computed, and stores it as the form's output type. */
INLINE void store_quad(char *out, enum form form, enum dtype type, const vec y[UNROLL])
{
    ivec codes[UNROLL];
#pragma GCC unroll 4
    for (size_t v = 0; v < UNROLL; v++) {
        if (type == DTYPE_FLOAT32)
            vec_store(out + v * sizeof *y, y[v]);
        else if (type == DTYPE_INT32)
            codes[v] = ivec_saturate(convert(form, type, y[v]), y[v]);
        else
            codes[v] = convert(form, type, y[v]);
    }
    if (type == DTYPE_INT32)
        memcpy(out, codes, sizeof codes);
    else if (type != DTYPE_FLOAT32)
        ivec_store_codes(out, unpacked_type(type), codes);
}

/*
 * A quicker way to 8-bit codes. Codes never fall as values rise, so one clamp of the bytes equals
 * four of the floats. False if the quad has a NaN or a huge value: the caller must then redo it.
 */
INLINE bool map_to_bytes(const char *in, char *out, enum form form, enum dtype type, const vec *c)
{
    ivec codes[UNROLL], ends[] = {convert(form, type, stretch(form, c[LOW], c)),
                                  convert(form, type, stretch(form, c[HIGH], c))};
#pragma GCC unroll 4
    for (size_t v = 0; v < UNROLL; v++)
        codes[v] = convert(form, type, stretch(form, vec_load(in + v * sizeof(vec)), c));
    return ivec_store_clamped(out, type, codes, ends);
}

INLINE void splat_first_column(const struct run *run, vec c[COEFFICIENTS])
{
#pragma GCC unroll 5
    for (enum coefficient k = 0; k < COEFFICIENTS; k++)
        c[k] = vec_splat(run->rows[k][0]);
}

/*
 * The three loops below take a run of a quad or more. Their last quad steps back to end with the
 * run, so there is no tail. They take the run by value, so that no store can change it.
 */
INLINE size_t quad_start(size_t done, size_t count)
{
    return min_size(done, count - QUAD_VALUES);
}

/* All values share one column of coefficients. */
INLINE bool map_with_one_column(struct run run, enum form form, enum dtype type)
{
    enum dtype from = map_input(form, type), to = map_output(form, type);
    bool clamps_bytes = clamps_first(form) && width_of(to) == 1, met_nan = false;
    vec c[COEFFICIENTS], x[UNROLL];
    splat_first_column(&run, c);
    for (size_t done = 0; done < run.count; done += QUAD_VALUES) {
        size_t at = quad_start(done, run.count);
        const char *in = (const char *)run.in + at * width_of(from);
        char *out = (char *)run.out + at * width_of(to);
        prefetch_ahead(in, QUAD_VALUES * width_of(from), FAR);
        if (clamps_bytes && __builtin_expect(map_to_bytes(in, out, form, to, c), true))
            continue;
        met_nan |= load_quad(in, from, x);
#pragma GCC unroll 4
        for (size_t v = 0; v < UNROLL; v++)
            x[v] = evaluate(form, to, x[v], c);
        store_quad(out, form, to, x);
    }
    return met_nan;
}

/* Each value has its own column. */
INLINE bool map_with_a_column_each(struct run run, enum form form, enum dtype type)
{
    enum dtype from = map_input(form, type), to = map_output(form, type);
    bool met_nan = false;
    vec c[COEFFICIENTS], x[UNROLL];
    splat_first_column(&run, c);
    for (size_t done = 0; done < run.count; done += QUAD_VALUES) {
        size_t at = quad_start(done, run.count);
        const char *in = (const char *)run.in + at * width_of(from);
        char *out = (char *)run.out + at * width_of(to);
        /* Only into L2, or the table's loads would queue behind the values' misses. */
        prefetch_ahead(in, QUAD_VALUES * width_of(from), INTO_L2);
        prefetch_ahead(out, QUAD_VALUES * width_of(to), INTO_L2);
        met_nan |= load_quad(in, from, x);
#pragma GCC unroll 4
        for (size_t v = 0; v < UNROLL; v++) {
#pragma GCC unroll 5
            for (enum coefficient k = 0; k < COEFFICIENTS; k++)
                if (varies(form, k))
                    c[k] = vec_load(run.rows[k] + at + v * LANES);
            x[v] = evaluate(form, to, x[v], c);
        }
        store_quad(out, form, to, x);
    }
    return met_nan;
}

/* Each block has its own column, which is loaded anew for every so many vectors. */
INLINE bool map_blocks(struct run run, enum form form, enum dtype type, size_t vectors_per_load)
{
    enum dtype from = map_input(form, type), to = map_output(form, type);
    int block_shift = __builtin_ctzl(run.share);
    bool met_nan = false;
    vec c[COEFFICIENTS], x[UNROLL];
    splat_first_column(&run, c);
    for (size_t done = 0; done < run.count; done += QUAD_VALUES) {
        size_t at = quad_start(done, run.count);
        prefetch_ahead((const char *)run.in + (run.count + at) * width_of(from) / 2,
                       QUAD_VALUES * width_of(from) / 2, NEXT_CHUNK);
        met_nan |= load_quad((const char *)run.in + at * width_of(from), from, x);
#pragma GCC unroll 4
        for (size_t v = 0; v < UNROLL; v++) {
#pragma GCC unroll 5
            for (enum coefficient k = 0; k < COEFFICIENTS; k++)
                if (varies(form, k) && v % vectors_per_load == 0)
                    c[k] = vec_splat(run.rows[k][(at + v * LANES) >> block_shift]);
            x[v] = evaluate(form, to, x[v], c);
        }
        store_quad((char *)run.out + at * width_of(to), form, to, x);
    }
    return met_nan;
}

extern const struct kernels KERNELS;

/* A run of less than a quad takes the same kernel, through padded copies. */
static __attribute__((noinline)) bool map_padded(const struct run *run, enum form form,
                                                 enum dtype type)
{
    if (!run->count)
        return false;
    float in[QUAD_VALUES] = {0}, out[QUAD_VALUES], rows[COEFFICIENTS][QUAD_VALUES];
    struct run padded = *run;
    padded.in = memcpy(in, run->in, run->count * width_of(map_input(form, type)));
    padded.out = out;
    padded.count = QUAD_VALUES;
    for (enum coefficient k = 0; k < COEFFICIENTS; k++)
        if (run->share && varies(form, k))
            padded.rows[k] = memcpy(memset(rows[k], 0, sizeof *rows), run->rows[k],
                                    divide_up(run->count, run->share) * sizeof(float));
    bool met_nan = KERNELS.map[form][type](&padded);
    memcpy(run->out, out, run->count * width_of(map_output(form, type)));
    return met_nan;
}

INLINE bool map_values(const struct run *run, enum form form, enum dtype type)
{
    assert(run->share <= 1 ||
           (takes_blocks(form) && (run->share | run->count) % BLOCK_MULTIPLE == 0));
    if (run->count < QUAD_VALUES)
        return map_padded(run, form, type);
    if (is_weight_form(form) || (takes_blocks(form) && run->share > 1)) {
        bool has_whole_quads = run->share % QUAD_VALUES == 0 && run->count % QUAD_VALUES == 0;
        return has_whole_quads ? map_blocks(*run, form, type, UNROLL)
                               : map_blocks(*run, form, type, 1);
    }
    return run->share ? map_with_a_column_each(*run, form, type)
                      : map_with_one_column(*run, form, type);
}

/* A vector whose lane i is lane i ^ distance of `v`. A constant distance makes it one shuffle. */
INLINE vec partners(vec v, size_t distance)
{
    vec swapped;
#pragma GCC unroll 16
    for (size_t i = 0; i < LANES; i++)
        swapped[i] = v[i ^ distance];
    return swapped;
}

/* The butterflies within a vector. b + -a is a - b to the bit, so the order is the scalar one. */
INLINE vec hadamard_lanes(vec v, size_t count)
{
    bit_vec lane;
#pragma GCC unroll 16
    for (uint32_t i = 0; i < LANES; i++)
        lane[i] = i;
#pragma GCC unroll 4
    for (uint32_t level = 0, distance = 1; distance < LANES; level++, distance *= 2)
        if (distance < count)
            v = partners(v, distance) + (vec)((bit_vec)v ^ (lane >> level) << 31);
    return v;
}

static void hadamard(float *values, size_t count)
{
    assert(count && !(count & (count - 1)));
    if (count < LANES) {
        vec padded = vec_splat(0);
        memcpy(&padded, values, count * sizeof(float));
        padded = hadamard_lanes(padded, count);
        memcpy(values, &padded, count * sizeof(float));
        return;
    }
    for (float *at = values; at < values + count; at += LANES)
        vec_store(at, hadamard_lanes(vec_load(at), LANES));
    for (size_t half = LANES; half < count; half *= 2) {
        for (size_t pair = 0; pair < count / 2; pair += LANES) {
            float *at = values + pair + (pair & -half);
            vec a = vec_load(at), b = vec_load(at + half);
            vec_store(at, a + b);
            vec_store(at + half, a - b);
        }
    }
}

#include "engine/kernels/simd_scans.h"
#include "engine/kernels/simd_text.h"

#include "engine/kernels/table.h"
