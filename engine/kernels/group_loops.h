/* The loops over groups in lanes, for the types with a codebook. Like lane_loops.h, any `vec` runs
 * them. */
#include "engine/kernels/lane_loops.h"

INLINE lane_mask lane_words_load(const int32_t *in)
{
    lane_mask words;
    memcpy(&words, in, sizeof words);
    return words;
}

INLINE void lane_words_store(int32_t *out, lane_mask words)
{
    memcpy(out, &words, sizeof words);
}

INLINE lane_mask lane_words_pick(lane_mask condition, lane_mask if_true, lane_mask if_false)
{
    return (condition & if_true) | (~condition & if_false);
}

/* Where a type stores only an even count of negative values, the cheapest value changes sign. */
static void take_signs(const struct lanes *lanes, bool needs_even_signs, size_t first,
                       struct group_lanes *out)
{
    for (size_t lane = 0; lane < LANE_BLOCKS; lane += LANES) {
        vec peak = vec_abs(vec_load(&lanes->peaks[lane]));
        for (size_t row = 0; row < lanes->size; row += LONGEST_GROUP) {
            lane_mask signs = {0}, is_odd = {0}, cheapest = {0};
            vec least_cost = vec_splat(INFINITY);
            for (size_t i = 0; i < LONGEST_GROUP; i++) {
                vec x = vec_load(&lanes->values[row + i][lane]), size = vec_abs(x);
                vec cost = vec_load(&lanes->weights[row + i][lane]) * size * (size + peak * 0.5f);
                lane_mask is_negative = x < vec_splat(0), bit = (lane_mask){0} + (1 << i);
                signs |= is_negative & bit;
                is_odd ^= is_negative;
                cheapest = lane_words_pick(cost < least_cost, bit, cheapest);
                least_cost = vec_pick(cost < least_cost, cost, least_cost);
            }
            cheapest &= is_odd & -(int32_t)needs_even_signs;
            lane_words_store(&out->signs[(first + row) / LONGEST_GROUP][lane], signs ^ cheapest);
            for (size_t i = 0; i < LONGEST_GROUP; i++) {
                vec size = vec_abs(vec_load(&lanes->values[row + i][lane]));
                vec_store(&out->magnitudes[first + row + i][lane],
                          vec_pick(cheapest == 1 << i, -size, size));
                vec_store(&out->weights[first + row + i][lane],
                          vec_load(&lanes->weights[row + i][lane]) * peak);
            }
        }
    }
}

INLINE void fetch_candidates(const lane_row *magnitudes, const struct neighbourhood *near,
                             size_t group_size, const float *inverses, lane_words *out)
{
    _Alignas(64) lane_words cells;
    for (size_t lane = 0; lane < LANE_BLOCKS; lane += LANES) {
        vec cell = vec_splat(0), count = vec_splat((float)near->level_count);
        vec steps = vec_load(&inverses[lane]) * (1 / near->level_step),
            start = vec_splat(-near->lowest_level / near->level_step);
#pragma GCC unroll 8
        for (size_t i = group_size; i > 0; i--) {
            vec place = vec_fma(vec_load(&magnitudes[i - 1][lane]), steps, start);
            cell =
                vec_fma(cell, count, vec_even(vec_min(vec_max(place, vec_splat(0)), count - 1.0f)));
        }
        lane_words_store(&cells[lane], __builtin_convertvector(cell, lane_mask));
    }
    for (size_t lane = 0; lane < LANE_BLOCKS; lane++) {
        const uint32_t *list = near->candidates + (size_t)cells[lane] * CANDIDATES(group_size);
#pragma GCC unroll 16
        for (size_t k = 0; k < CANDIDATES(group_size); k++)
            out[k][lane] = (int32_t)list[k];
    }
}

/* The field of a value, times 2 to the power of its place in the word. That saves a shift. */
INLINE vec field_in_place(lane_mask words, size_t group_size, size_t i)
{
    return __builtin_convertvector(
        words & ((1 << FIELD_BITS(group_size)) - 1) << i * FIELD_BITS(group_size), vec);
}

/* A value's error is a parabola in its field, less a term that is the same for all candidates. */
INLINE lane_mask best_candidate(const lane_row *magnitudes, const lane_row *weights,
                                const struct neighbourhood *near, size_t group_size, vec inverse,
                                const lane_words *candidates, size_t lane)
{
    const float *terms = near->level_terms;
    float first = terms[1] + terms[2],
          second = 2 * terms[1] + 4 * terms[2]; /* the rises from field 0 to fields 1 and 2 */
    vec slopes[LONGEST_GROUP], curves[LONGEST_GROUP];
#pragma GCC unroll 8
    for (size_t i = 0; i < group_size; i++) {
        vec weight = vec_load(&weights[i][lane]),
            gap = (terms[0] - vec_load(&magnitudes[i][lane]) * inverse) * 2.0f;
        vec at_first = weight * first * (gap + first),
            curve = weight * (second / 2) * (gap + second) - at_first;
        float unshift = 1 / (float)(1 << i * FIELD_BITS(group_size));
        slopes[i] = (at_first - curve) * unshift;
        curves[i] = curve * (unshift * unshift);
    }
    vec least = vec_splat(INFINITY);
    lane_mask best = lane_words_load(&candidates[0][lane]);
    for (size_t k = 0; k < CANDIDATES(group_size); k++) {
        lane_mask words = lane_words_load(&candidates[k][lane]);
        vec error = vec_splat(0);
#pragma GCC unroll 8
        for (size_t i = 0; i < group_size; i++) {
            vec field = field_in_place(words, group_size, i);
            error = vec_fma(field, vec_fma(field, curves[i], slopes[i]), error);
        }
        best = lane_words_pick(error < least, words, best);
        least = vec_pick(error < least, error, least);
    }
    return best;
}

INLINE void try_groups_of(size_t group_size, const struct group_lanes *lanes, size_t first,
                          size_t size, const struct neighbourhood *near, const float *scales,
                          struct group_trial *trial)
{
    _Alignas(64) lane_row inverses;
    _Alignas(64) lane_words candidates[CANDIDATES(LONGEST_GROUP)];
    for (size_t lane = 0; lane < LANE_BLOCKS; lane += LANES) {
        vec_store(&inverses[lane], vec_inverse(vec_load(&scales[lane])));
        vec_store(&trial->products[lane], vec_splat(0));
        vec_store(&trial->squares[lane], vec_splat(0));
    }
    for (size_t row = first; row < first + size; row += group_size) {
        const lane_row *magnitudes = lanes->magnitudes + row, *weights = lanes->weights + row;
        fetch_candidates(magnitudes, near, group_size, inverses, candidates);
        for (size_t lane = 0; lane < LANE_BLOCKS; lane += LANES) {
            lane_mask words =
                best_candidate(magnitudes, weights, near, group_size, vec_load(&inverses[lane]),
                               (const lane_words *)candidates, lane);
            vec products = vec_load(&trial->products[lane]),
                squares = vec_load(&trial->squares[lane]);
#pragma GCC unroll 8
            for (size_t i = 0; i < group_size; i++) {
                vec field = field_in_place(words, group_size, i) *
                            (1 / (float)(1 << i * FIELD_BITS(group_size)));
                vec level = vec_fma(field,
                                    vec_fma(field, vec_splat(near->level_terms[2]),
                                            vec_splat(near->level_terms[1])),
                                    vec_splat(near->level_terms[0]));
                vec weighted = level * vec_load(&weights[i][lane]);
                products = vec_fma(weighted, vec_load(&magnitudes[i][lane]), products);
                squares = vec_fma(weighted, level, squares);
            }
            lane_words_store(&trial->words[row / group_size][lane], words);
            vec_store(&trial->products[lane], products);
            vec_store(&trial->squares[lane], squares);
        }
    }
}

static void try_groups(const struct group_lanes *lanes, size_t first, size_t size,
                       const struct neighbourhood *near, const float *scales,
                       struct group_trial *trial)
{
    if (near->group_size == LONGEST_GROUP)
        try_groups_of(LONGEST_GROUP, lanes, first, size, near, scales, trial);
    else
        try_groups_of(LONGEST_GROUP / 2, lanes, first, size, near, scales, trial);
}
