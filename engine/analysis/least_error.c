/*
 * Golden-section searches on the true round-trip error: both ends of the range together, which is
 * the only move that a symmetric mode feels, and then each end alone.
 */
#include <math.h>

#include "engine/analysis/calibrate.h"
#include "engine/analysis/loss.h"

enum { SEARCH_STEPS = 9 }; /* each keeps 0.618 of the interval, so this ends near 1% */
enum move { BOTH_ENDS, UPPER_END, LOWER_END, MOVES };

struct search {
    const struct calibration *calibration;
    const float *slice;
    struct grid full, start, best;
    double least_error;
};

static double error_of(const struct search *search, struct grid range)
{
    const struct calibration *c = search->calibration;
    float forward[TABLE_FLOATS(1)], backward[TABLE_FLOATS(1)];
    struct engine alone = {0}; /* never stopped, so the tables are whole */
    struct grids grid = {1, {&range.min}, {&range.max}};
    if (table_for_quantize(&alone, c->scheme, grid, forward) != NO_INDEX ||
        table_for_dequantize(&alone, c->scheme, grid, backward) != NO_INDEX)
        return INFINITY;
    struct round_trip trip = {plan_for_quantize(c->scheme, WHOLE_TENSOR, forward), backward};
    return squared_error(&trip, c->engine,
                         (struct span){DTYPE_FLOAT32, search->slice, 0, c->length});
}

/* The range when a move keeps `share` of its reach. */
static struct grid moved(const struct search *search, enum move move, double share)
{
    struct grid range = search->start, full = search->full;
    if (move == BOTH_ENDS) {
        float reach = (float)(share * (double)greater(-full.min, full.max));
        return (struct grid){.min = greater(full.min, -reach), .max = lesser(full.max, reach)};
    }
    double min = range.min, max = range.max;
    if (move == UPPER_END)
        range.max = (float)(min + share * ((double)full.max - min));
    else
        range.min = (float)(max - share * (max - (double)full.min));
    return range;
}

static double try_share(struct search *search, enum move move, double share)
{
    struct grid range = moved(search, move, share);
    double error = error_of(search, range);
    if (error < search->least_error) {
        search->least_error = error;
        search->best = range;
    }
    return error;
}

static void search_move(struct search *search, enum move move)
{
    const double golden = 0.6180339887498949;
    search->start = search->best;
    /* `inner` is the best share so far, at the golden point from `from` towards `to`. */
    double from = 0, to = 1, inner = golden, inner_error = try_share(search, move, inner);
    for (int step = 0; step < SEARCH_STEPS; step++) {
        double probe = to + golden * (from - to), error = try_share(search, move, probe);
        if (error < inner_error) {
            to = inner;
            inner = probe;
            inner_error = error;
        } else {
            from = to;
            to = probe;
        }
    }
}

struct grid least_error_range(const struct calibration *c, const float *slice, struct grid range)
{
    struct search search = {.calibration = c, .slice = slice, .full = range, .best = range};
    search.least_error = error_of(&search, range);
    bool spans_zero = range.min < 0 && range.max > 0;
    for (enum move move = spans_zero ? BOTH_ENDS : UPPER_END; move < MOVES; move++)
        search_move(&search, move);
    return search.best;
}
