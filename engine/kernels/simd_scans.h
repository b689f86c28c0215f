/* The SIMD loops that only read: signs, ranges and widening. simd.h includes this. */

INLINE bool quad_signs(const char *in, uint8_t *out, size_t bytes, uint8_t flip)
{
    vec x[UNROLL];
    prefetch_ahead(in, sizeof x, FAR);
    bool met_nan = load_quad(in, DTYPE_FLOAT32, x);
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
    for (; count >= QUAD_VALUES;
         count -= QUAD_VALUES, next += QUAD_VALUES * sizeof(float), out += QUAD_VALUES / 8)
        met_nan |= quad_signs(next, out, QUAD_VALUES / 8, flip);
    if (count) {
        float padded[QUAD_VALUES] = {0};
        memcpy(padded, next, count * sizeof *padded);
        met_nan |= quad_signs((const char *)padded, out, divide_up(count, 8), flip);
    }
    return met_nan;
}

/* For whole vectors. The ends start at 0, which is what a NaN counts as. */
INLINE bool may_have_outside(const void *in, size_t count, float low, float high)
{
    vec min = vec_splat(0), max = vec_splat(0);
#pragma GCC unroll 32
    for (size_t i = 0; i < count; i += LANES) {
        vec x = vec_load((const char *)in + i * sizeof(float));
        min = vec_min(x, min);
        max = vec_max(x, max);
    }
    return vec_positive_bits(vec_splat(low) - min) | vec_positive_bits(max - vec_splat(high));
}

/* NaN for NaN and infinity, else +0. Adding +0 to a value also turns -0 into 0. */
INLINE vec nan_unless_finite(vec x)
{
    return x - x; // NOLINT(misc-redundant-expression)
}

INLINE void extend_bounds(const char *in, vec *min, vec *max, vec *strays)
{
    prefetch_ahead(in, sizeof(vec), FAR);
    vec x = vec_load(in), number = vec_zero_nan(x);
    *strays = vec_or(*strays, nan_unless_finite(x));
    vec finite = number + nan_unless_finite(number); /* infinity becomes a NaN, which loses */
    *min = vec_min(finite, *min);
    *max = vec_max(finite, *max);
}

/* Loads a quad, and returns true only if it is all finite, which its sum shows. */
INLINE bool load_finite_quad(const char *in, vec x[UNROLL])
{
    prefetch_ahead(in, UNROLL * sizeof *x, FAR);
#pragma GCC unroll 4
    for (size_t v = 0; v < UNROLL; v++)
        x[v] = vec_load(in + v * sizeof *x) + vec_splat(0); /* which turns -0 into 0 */
    vec probe = nan_unless_finite((x[0] + x[1]) + (x[2] + x[3]));
    return !vec_any_nan(probe, probe, probe, probe);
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
    size_t next = 0;
    for (; next + QUAD_VALUES <= count; next += QUAD_VALUES) {
        vec x[UNROLL];
        if (!load_finite_quad((const char *)in + next * sizeof(float), x))
            break;
        mins = vec_min(vec_min(vec_min(x[0], x[1]), vec_min(x[2], x[3])), mins);
        maxes = vec_max(vec_max(vec_max(x[0], x[1]), vec_max(x[2], x[3])), maxes);
    }
    for (; next < count; next += LANES)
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

/* Takes whole quads until one has a value that is not finite, and returns how many values. */
INLINE size_t extend_finite_bounds(const char *in, size_t count, float *mins, float *maxes,
                                   bool prefetches)
{
    size_t i = 0;
    for (vec x[UNROLL]; i + QUAD_VALUES <= count; i += QUAD_VALUES, in += sizeof x) {
        if (prefetches) {
            prefetch_ahead(in, sizeof x, NEAR);
            prefetch_ahead(in, sizeof x, INTO_L2);
        }
        if (!load_finite_quad(in, x))
            break;
#pragma GCC unroll 4
        for (size_t v = 0; v < UNROLL; v++) {
            size_t at = i + v * LANES;
            vec_store(mins + at, vec_min(x[v], vec_load(mins + at)));
            vec_store(maxes + at, vec_max(x[v], vec_load(maxes + at)));
        }
    }
    return i;
}

static bool bounds_each(const void *in, size_t count, float *mins, float *maxes)
{
    vec strays = vec_splat(0);
    size_t i = HAS_WHOLE_LINES && count > COLUMNS_IN_L1
                   ? extend_finite_bounds(in, count, mins, maxes, true)
                   : extend_finite_bounds(in, count, mins, maxes, false);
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

enum { LEVELS = 4 }; /* of pairs, in the widest vector */
enum reduction { LEAST, GREATEST, SUM };

INLINE vec reduce(enum reduction how, vec a, vec b)
{
    if (how == LEAST)
        return vec_min(a, b);
    if (how == GREATEST)
        return vec_max(a, b);
    return a + b;
}

/*
 * Given LANES vectors in turn, the last call returns a vector whose lane i reduces all of the i-th:
 * neighbouring lanes first, then those pairs, and so on. `waiting` has a vector for each level.
 */
INLINE vec reduce_each(enum reduction how, vec waiting[LEVELS + 1], size_t i, vec v)
{
    size_t level = 0, full_levels = (size_t)__builtin_ctzl(~i);
#pragma GCC unroll 4
    for (; level < full_levels; level++)
        v = reduce(how, vec_evens(waiting[level], v, level), vec_odds(waiting[level], v, level));
    return waiting[level] = v;
}

/* Up to LANES blocks at once, so that no lane is idle while their vectors are reduced. */
INLINE void lane_block_ranges(const char *in, size_t first, size_t size, bool peaks_only,
                              size_t blocks, float *mins, float *maxes)
{
    vec waiting[2][LEVELS + 1], min = {0}, max = {0};
    uint32_t kept_bits = peaks_only ? INT32_MAX : UINT32_MAX;
#pragma GCC unroll 16
    for (size_t lane = 0; lane < LANES; lane++) {
        const char *block = in + (first + min_size(lane, blocks - 1)) * size * sizeof(float);
        prefetch_ahead(in + (first + lane) * size * sizeof(float) / 2, size * sizeof(float) / 2,
                       NEXT_CHUNK);
        min = max = (vec)((bit_vec)vec_load(block) & kept_bits);
#pragma GCC unroll 4
        for (size_t at = LANES; at < size; at += LANES) {
            vec x = (vec)((bit_vec)vec_load(block + at * sizeof(float)) & kept_bits);
            min = vec_min(x, min);
            max = vec_max(x, max);
        }
        min = reduce_each(LEAST, waiting[0], lane, min);
        max = reduce_each(GREATEST, waiting[1], lane, max);
    }
    min = peaks_only ? vec_splat(0) : vec_min(min, vec_splat(0));
    max = vec_max(max, vec_splat(0));
    memcpy(mins, &min, blocks * sizeof(float));
    memcpy(maxes, &max, blocks * sizeof(float));
}

INLINE void all_block_ranges(const char *in, size_t size, bool peaks_only,
                             const struct ranges *ranges)
{
    size_t first = 0, count = ranges->count;
    float *mins = ranges->mins, *maxes = ranges->maxes;
    for (; first + LANES <= count; first += LANES)
        lane_block_ranges(in, first, size, peaks_only, LANES, mins + first, maxes + first);
    if (first < count)
        lane_block_ranges(in, first, size, peaks_only, count - first, mins + first, maxes + first);
}

/* The shortest blocks have their size as a constant, as a loop's counter would cost them most. */
INLINE void sized_block_ranges(const void *in, size_t size, bool peaks_only,
                               const struct ranges *ranges)
{
    if (size == 16)
        all_block_ranges(in, 16, peaks_only, ranges);
    else if (size == 32)
        all_block_ranges(in, 32, peaks_only, ranges);
    else
        all_block_ranges(in, size, peaks_only, ranges);
}

static void block_ranges(const void *in, size_t size, bool peaks_only, const struct ranges *ranges)
{
    assert(size && size % BLOCK_MULTIPLE == 0);
    if (peaks_only)
        sized_block_ranges(in, size, true, ranges);
    else
        sized_block_ranges(in, size, false, ranges);
}

enum { VECTORS = PARTIAL_SUMS / LANES };

/* A block's PARTIAL_SUMS, joined by neighbours until they fit one vector. */
INLINE vec partial_errors(const float *in, const float *codes, size_t size, float scale,
                          float zero_point, vec squares[VECTORS])
{
    vec sums[VECTORS] = {0};
    for (size_t at = 0; at < size; at += PARTIAL_SUMS) {
#pragma GCC unroll 4
        for (size_t v = 0; v < VECTORS; v++) {
            vec code = vec_load(codes + at + v * LANES) - vec_splat(zero_point);
            vec x = vec_load(in + at + v * LANES), error = x - code * vec_splat(scale);
            sums[v] += error * error;
            squares[v] += x * x;
        }
    }
#pragma GCC unroll 2
    for (size_t pairs = VECTORS / 2; pairs; pairs /= 2)
#pragma GCC unroll 2
        for (size_t i = 0; i < pairs; i++)
            sums[i] = vec_add_neighbours(sums[2 * i], sums[2 * i + 1]);
    return sums[0];
}

INLINE void sized_block_errors(const float *in, const float *codes, size_t size,
                               const struct grids *grids, float *sums, double *signal)
{
    vec squares[VECTORS] = {0};
    for (size_t first = 0; first < grids->count; first += LANES) {
        vec waiting[LEVELS + 1], totals;
#pragma GCC unroll 16
        for (size_t lane = 0; lane < LANES; lane++) {
            size_t block = first + lane;
            vec partial =
                block < grids->count
                    ? partial_errors(in + block * size, codes + block * size, size,
                                     grids->scales[block], grids->zero_points[block], squares)
                    : vec_splat(0);
            totals = reduce_each(SUM, waiting, lane, partial);
        }
        if (first + LANES <= grids->count)
            vec_store(sums + first, totals);
        else
            memcpy(sums + first, &totals, (grids->count - first) * sizeof(float));
    }
    if (!signal)
        return;
    for (size_t i = 0; i < PARTIAL_SUMS; i++)
        *signal += (double)squares[i / LANES][i % LANES];
}

static void block_errors(const float *in, const float *codes, size_t size,
                         const struct grids *grids, float *sums, double *signal)
{
    assert(size && size % BLOCK_MULTIPLE == 0);
    if (size == 16)
        sized_block_errors(in, codes, 16, grids, sums, signal);
    else
        sized_block_errors(in, codes, size, grids, sums, signal);
}

INLINE void widen_float16s(const void *in, float *out, size_t count, float factor)
{
    const char *next = in;
    for (; count >= LANES; count -= LANES, next += LANES * sizeof(uint16_t), out += LANES)
        vec_store(out, vec_load_float16(next) * vec_splat(factor));
    if (count) {
        uint16_t padded[LANES] = {0};
        vec tail =
            vec_load_float16(memcpy(padded, next, count * sizeof *padded)) * vec_splat(factor);
        memcpy(out, &tail, count * sizeof *out);
    }
}
