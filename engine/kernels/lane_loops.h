/*
 * The loops over blocks in lanes. They need only a `vec` with its simplest primitives, so the
 * scalar reference runs them too, with one lane.
 */
#include "engine/kernels/kernels.h"

typedef int32_t lane_mask __attribute__((vector_size(sizeof(vec))));

/* Two vectors go through a loop together, so that no addition waits for the last. */
enum { PAIR = 2 };

INLINE vec vec_pick(lane_mask condition, vec if_true, vec if_false)
{
    return (vec)((condition & (lane_mask)if_true) | (~condition & (lane_mask)if_false));
}

INLINE vec vec_abs(vec v)
{
    return (vec)((lane_mask)v & INT32_MAX);
}

/* Gives 0 for a value too small to have an inverse. */
INLINE vec vec_inverse(vec v)
{
    return vec_pick(vec_abs(v) > vec_splat(1e-30f), vec_splat(1) / v, vec_splat(0));
}

static void find_extremes(struct lanes *lanes)
{
    for (size_t lane = 0; lane < LANE_BLOCKS; lane += LANES) {
        vec min = vec_load(&lanes->values[0][lane]), max = min, peak = vec_splat(0);
        for (size_t i = 0; i < lanes->size; i++) {
            /* By comparing, as CPUs differ in which of 0 and -0 is their minimum. */
            vec x = vec_load(&lanes->values[i][lane]);
            min = vec_pick(x < min, x, min);
            max = vec_pick(x > max, x, max);
            peak = vec_pick(vec_abs(x) > vec_abs(peak), x, peak);
        }
        vec_store(&lanes->mins[lane], min);
        vec_store(&lanes->maxes[lane], max);
        vec_store(&lanes->peaks[lane], peak);
    }
}

static void weigh(struct lanes *lanes, struct weighting weighting)
{
    for (size_t lane = 0; lane < LANE_BLOCKS; lane += LANES) {
        vec unit = vec_inverse(vec_abs(vec_load(&lanes->peaks[lane])));
        vec magnitude_sum = vec_splat(0), weight_sum = magnitude_sum, value_sum = magnitude_sum;
        for (size_t i = 0; i < lanes->size; i++)
            magnitude_sum += vec_abs(vec_load(&lanes->values[i][lane]));
        vec floor = magnitude_sum * vec_splat(weighting.floor / (float)lanes->size);
        for (size_t i = 0; i < lanes->size; i++) {
            vec x = vec_load(&lanes->values[i][lane]), weight = (floor + vec_abs(x)) * unit;
            if (weighting.is_squared)
                weight *= weight;
            if (lanes->importance)
                weight *= vec_load(&lanes->importance[i][lane]);
            vec_store(&lanes->weights[i][lane], weight);
            weight_sum += weight;
            value_sum += weight * x;
        }
        vec_store(&lanes->weight_sums[lane], weight_sum);
        vec_store(&lanes->weighted_value_sums[lane], value_sum);
    }
}

INLINE vec polynomial(vec x, const float *terms, size_t count)
{
    vec sum = vec_splat(terms[0]);
#pragma GCC unroll 8
    for (size_t i = 1; i < count; i++)
        sum = vec_fma(sum, x, vec_splat(terms[i]));
    return sum;
}

/*
 * Two polynomials stand in for a search and a table. The first is within 0.03 of a half at each
 * midpoint between two levels, and the second within 0.44 of each level.
 */
INLINE vec nearest_iq4_level(vec t)
{
    static const float of_place[] = {8.1865794e-11f, -6.9163246e-10f, -2.7435426e-6f,
                                     1.9509706e-6f,  0.085292351f,    -0.12156448f},
                       of_level[] = {0.0015860428f, 0.08183981f, -0.016812054f, 11.43981f,
                                     1.4329897f};
    return vec_even(polynomial(vec_even(polynomial(t, of_place, 6)), of_level, 5));
}

/* Adding a large power of two has the CPU round to one bit of mantissa. */
INLINE vec nearest_fp4_level(vec t)
{
    vec large = (vec)((lane_mask)vec_max(vec_abs(t), vec_splat(1)) & 0x7f800000) * 0x1.8p22f;
    return t + large - large;
}

INLINE vec nearest_level(vec t, enum level_kind kind)
{
    if (kind == IQ4_LEVELS)
        return nearest_iq4_level(t);
    return kind == FP4_LEVELS ? nearest_fp4_level(t) : vec_even(t);
}

/* Sums over a block, with each term times its value's weight. */
struct level_sums {
    vec levels, squares, products; /* the last are of level and value */
};

INLINE void sum_levels(const struct lanes *lanes, size_t lane, struct levels levels,
                       enum level_kind kind, bool has_offset, const struct lane_grids *grids,
                       struct level_sums sums[PAIR])
{
    vec inverses[PAIR], offsets[PAIR], lowest = vec_splat(levels.lowest),
                                       highest = vec_splat(levels.highest);
#pragma GCC unroll 2
    for (size_t v = 0; v < PAIR; v++) {
        inverses[v] = vec_inverse(vec_load(&grids->scales[lane + v * LANES]));
        offsets[v] = -vec_load(&grids->offsets[lane + v * LANES]) * inverses[v];
        sums[v] = (struct level_sums){vec_splat(0), vec_splat(0), vec_splat(0)};
    }
    for (size_t i = 0; i < lanes->size; i++) {
#pragma GCC unroll 2
        for (size_t v = 0; v < PAIR; v++) {
            vec x = vec_load(&lanes->values[i][lane + v * LANES]);
            vec t = has_offset ? vec_fma(x, inverses[v], offsets[v]) : x * inverses[v];
            vec level = nearest_level(vec_min(vec_max(t, lowest), highest), kind);
            vec weighted = level * vec_load(&lanes->weights[i][lane + v * LANES]);
            if (has_offset)
                sums[v].levels += weighted;
            sums[v].squares = vec_fma(weighted, level, sums[v].squares);
            sums[v].products = vec_fma(weighted, x, sums[v].products);
        }
    }
}

INLINE void keep_if_better(const struct lanes *lanes, size_t lane, struct level_sums sums,
                           enum refit refit, const struct lane_grids *trial,
                           struct lane_search *search)
{
    vec scale = vec_load(&trial->scales[lane]), offset = vec_load(&trial->offsets[lane]),
        zero = vec_splat(0);
    vec weights = vec_load(&lanes->weight_sums[lane]),
        values = vec_load(&lanes->weighted_value_sums[lane]);
    if (refit == REFIT_SCALE)
        scale = vec_pick(sums.squares > zero, sums.products / sums.squares, scale);
    if (refit == REFIT_SCALE_AND_OFFSET) {
        vec determinant = weights * sums.squares - sums.levels * sums.levels;
        vec new_scale = (weights * sums.products - values * sums.levels) / determinant;
        vec new_offset = (sums.squares * values - sums.levels * sums.products) / determinant;
        /* K-quants can store no offset above 0. With all at one level, the determinant is noise. */
        lane_mask is_sound = (determinant > weights * sums.squares * 1e-4f) & (new_offset <= zero) &
                             (new_scale > zero);
        scale = vec_pick(is_sound, new_scale, scale);
        offset = vec_pick(is_sound, new_offset, offset);
    }
    vec error = scale * (scale * sums.squares + (offset * sums.levels - sums.products) * 2.0f) +
                offset * (offset * weights - values * 2.0f);
    vec least = vec_load(&search->errors[lane]);
    lane_mask wins = error < least;
    vec_store(&search->errors[lane], vec_pick(wins, error, least));
    vec_store(&search->best.scales[lane],
              vec_pick(wins, scale, vec_load(&search->best.scales[lane])));
    vec_store(&search->best.offsets[lane],
              vec_pick(wins, offset, vec_load(&search->best.offsets[lane])));
}

static void try_grids(const struct lanes *lanes, struct levels levels, enum refit refit,
                      const struct lane_grids *trial, struct lane_search *search)
{
    for (size_t lane = 0; lane < LANE_BLOCKS; lane += (size_t)PAIR * LANES) {
        struct level_sums sums[PAIR];
        if (levels.kind == IQ4_LEVELS)
            sum_levels(lanes, lane, levels, IQ4_LEVELS, false, trial, sums);
        else if (levels.kind == FP4_LEVELS)
            sum_levels(lanes, lane, levels, FP4_LEVELS, false, trial, sums);
        else if (levels.lowest < 0)
            sum_levels(lanes, lane, levels, WHOLE_LEVELS, false, trial, sums);
        else
            sum_levels(lanes, lane, levels, WHOLE_LEVELS, true, trial, sums);
#pragma GCC unroll 2
        for (size_t v = 0; v < PAIR; v++)
            keep_if_better(lanes, lane + v * LANES, sums[v], refit, trial, search);
    }
}
