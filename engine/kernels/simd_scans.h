/* The SIMD loops that only read: signs, ranges and widening. simd.h includes this. */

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

enum reduction { LEAST, GREATEST };

INLINE vec reduce(enum reduction how, vec a, vec b)
{
    return how == LEAST ? vec_min(a, b) : vec_max(a, b);
}

/* Lane i of the result reduces all of v[i]: neighbouring lanes first, then those pairs, and so on.
 */
INLINE vec reduce_each(enum reduction how, vec v[LANES])
{
#pragma GCC unroll 4
    for (size_t level = 0; LANES >> level > 1; level++) {
#pragma GCC unroll 8
        for (size_t i = 0; i < (size_t)LANES >> (level + 1); i++)
            v[i] = reduce(how, vec_evens(v[2 * i], v[2 * i + 1], level),
                          vec_odds(v[2 * i], v[2 * i + 1], level));
    }
    return v[0];
}

/* Up to LANES blocks at once, so that no lane is idle while their vectors are reduced. */
INLINE void lane_block_ranges(const char *in, size_t size, struct grids ranges)
{
    vec mins[LANES], maxes[LANES];
#pragma GCC unroll 16
    for (size_t lane = 0; lane < LANES; lane++) {
        const char *block = in + min_size(lane, ranges.count - 1) * size * sizeof(float);
        mins[lane] = maxes[lane] = vec_load(block);
#pragma GCC unroll 16
        for (size_t at = LANES; at < size; at += LANES) {
            vec x = vec_load(block + at * sizeof(float));
            mins[lane] = vec_min(x, mins[lane]);
            maxes[lane] = vec_max(x, maxes[lane]);
        }
    }
    vec min = vec_min(reduce_each(LEAST, mins), vec_splat(0)),
        max = vec_max(reduce_each(GREATEST, maxes), vec_splat(0));
    memcpy(ranges.mins, &min, ranges.count * sizeof(float));
    memcpy(ranges.maxes, &max, ranges.count * sizeof(float));
}

INLINE size_t whole_lanes_block_ranges(const char *in, size_t size, struct grids ranges)
{
    size_t first = 0;
    for (; first + LANES <= ranges.count; first += LANES)
        lane_block_ranges(in + first * size * sizeof(float), size,
                          (struct grids){LANES, {ranges.mins + first}, {ranges.maxes + first}});
    return first;
}

static void block_ranges(const void *in, size_t size, struct grids ranges)
{
    assert(size && size % BLOCK_MULTIPLE == 0);
    /* For the usual sizes the loops unroll; any other takes the same code with its counters. */
    size_t done = size == 16    ? whole_lanes_block_ranges(in, 16, ranges)
                  : size == 32  ? whole_lanes_block_ranges(in, 32, ranges)
                  : size == 128 ? whole_lanes_block_ranges(in, 128, ranges)
                                : 0;
    for (; done < ranges.count; done += LANES)
        lane_block_ranges((const char *)in + done * size * sizeof(float), size,
                          grids_part(ranges, done, LANES));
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
