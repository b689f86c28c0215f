/*
 * Golden-section searches on the true round-trip error: both ends of the range together, which is
 * the only move that matters in a symmetric mode, and then each end alone. The slices take their
 * steps together, so that short ones share a kernel call.
 */
#include <math.h>

#include "engine/analysis/calibrate.h"
#include "engine/analysis/loss.h"

enum { SEARCH_STEPS = 9 }; /* each keeps 0.618 of the interval, so this ends near 1% */
enum move { BOTH_ENDS, UPPER_END, LOWER_END, MOVES };
#define GOLDEN 0.6180339887498949

/* One slice's search. A share says how far out an end lies: 1 is the full range. */
struct search {
    struct range full, start, best, trial;
    double least_error;
    double from, to; /* the interval of shares that is left */
    /* The best share so far, which lies at the golden point from `from` towards `to`. */
    double inner, inner_error;
    bool is_skipped; /* the present move cannot help this slice */
};

struct searches {
    const struct calibration *calibration;
    const float *slices;
    size_t count;
    struct search of[SLICES_AT_ONCE];
    double errors[SLICES_AT_ONCE]; /* of the trials; infinite where a range leaves float32 */
    float forward[TABLE_FLOATS(SLICES_AT_ONCE)], backward[TABLE_FLOATS(SLICES_AT_ONCE)];
};

static void measure_trials(struct searches *all)
{
    const struct calibration *c = all->calibration;
    float mins[SLICES_AT_ONCE], maxes[SLICES_AT_ONCE];
    float scales[SLICES_AT_ONCE] = {0}, zero_points[SLICES_AT_ONCE] = {0};
    struct grids grids = {all->count, mins, maxes, scales, zero_points};
    for (size_t s = 0; s < all->count; s++) {
        all->errors[s] = INFINITY;
        if (all->of[s].is_skipped) /* its column of the tables stays as it was, and is harmless */
            continue;
        set_range(ranges_of(grids), s, all->of[s].trial);
        bool fits = column_for_quantize(c->quantizer, grids, s, all->forward) &&
                    column_for_dequantize(c->quantizer, grids, s, all->backward);
        all->errors[s] = fits ? 0 : INFINITY;
    }
    struct plan forward = plan_for_quantize(c->quantizer, (struct layout){all->count, c->length},
                                            all->forward, all->count);
    struct round_trip trip = round_trip_of(c->quantizer, forward, all->backward, all->count);
    add_squared_errors(&trip, c->engine, all->slices, all->errors);
    for (struct search *search = all->of; search < all->of + all->count; search++) {
        if (all->errors[search - all->of] < search->least_error) {
            search->least_error = all->errors[search - all->of];
            search->best = search->trial;
        }
    }
}

/* The range in which the ends that a move shifts lie at `share` of their full distance. */
static struct range moved(const struct search *search, enum move move, double share)
{
    struct range range = search->start, full = search->full;
    if (move == BOTH_ENDS) {
        float reach = (float)(share * (double)greater(-full.min, full.max));
        return (struct range){.min = greater(full.min, -reach), .max = lesser(full.max, reach)};
    }
    double min = range.min, max = range.max;
    if (move == UPPER_END)
        range.max = (float)(min + share * ((double)full.max - min));
    else
        range.min = (float)(max - share * (max - (double)full.min));
    return range;
}

static double next_share(const struct search *search)
{
    return search->to + GOLDEN * (search->from - search->to);
}

static void narrow_interval(struct search *search, double error)
{
    double share = next_share(search);
    if (error < search->inner_error) {
        search->to = search->inner;
        search->inner = share;
        search->inner_error = error;
    } else {
        search->from = search->to;
        search->to = share;
    }
}

/*
 * Whether a move can be skipped. Its mildest trial is the one nearest to the full range. If that
 * already clips the extreme value by far more than the slice's whole error, every trial will lose.
 * That is so for most short slices, which have too few values to gain by a finer step.
 */
static bool is_futile(const struct search *search, enum move move)
{
    struct range full = search->full,
                 mildest = moved(search, move, 1 - pow(GOLDEN, SEARCH_STEPS + 1));
    if (move == BOTH_ENDS && (full.min >= 0 || full.max <= 0))
        return true;
    double clipped = fmax(move == UPPER_END ? 0 : (double)mildest.min - (double)full.min,
                          move == LOWER_END ? 0 : (double)full.max - (double)mildest.max);
    return clipped * clipped >= 4 * search->least_error;
}

static void search_move(struct searches *all, enum move move)
{
    bool all_are_skipped = true;
    for (struct search *search = all->of; search < all->of + all->count; search++) {
        search->start = search->best;
        search->is_skipped = is_futile(search, move);
        all_are_skipped &= search->is_skipped;
        search->from = 0;
        search->to = 1;
        search->inner = GOLDEN;
        search->trial = moved(search, move, GOLDEN);
    }
    if (all_are_skipped)
        return;
    measure_trials(all);
    for (size_t s = 0; s < all->count; s++)
        all->of[s].inner_error = all->errors[s];
    for (int step = 0; step < SEARCH_STEPS; step++) {
        for (struct search *search = all->of; search < all->of + all->count; search++)
            search->trial = moved(search, move, next_share(search));
        measure_trials(all);
        for (size_t s = 0; s < all->count; s++)
            narrow_interval(&all->of[s], all->errors[s]);
    }
}

void narrow_to_least_error(const struct calibration *c, const float *slices, struct ranges ranges)
{
    assert(ranges.count <= SLICES_AT_ONCE);
    struct searches all = {c, slices, .count = ranges.count};
    for (size_t s = 0; s < all.count; s++) {
        struct range full = range_of(ranges, s);
        all.of[s] = (struct search){full, full, full, full, .least_error = INFINITY};
        all.forward[SCALE * all.count + s] = 1; /* so that even a column that never fits can run */
    }
    measure_trials(&all);
    for (enum move move = 0; move < MOVES; move++)
        search_move(&all, move);
    for (size_t s = 0; s < all.count; s++)
        set_range(ranges, s, all.of[s].best);
}
