/* Tables of coefficients: a row for each coefficient, a column for each slice. */
#include <math.h>

#include "engine/plan.h"

static void set_column(float *table, size_t slices, size_t slice, const struct coefficients *c)
{
    for (size_t k = 0; k < COEFFICIENTS; k++)
        table[k * slices + slice] = c->of[k];
}

bool column_for_quantize(const struct quantizer *quantizer, struct grids grids, size_t slice,
                         float *table)
{
    struct coefficients c;
    struct grid grid = grid_of(grids, slice);
    if (!quantizer->mode->fit(quantizer, &grid, &c))
        return false;
    set_grid(grids, slice, grid);
    set_column(table, grids.count, slice, &c);
    return true;
}

static float decode(float code, const struct coefficients *c)
{
    return (code - c->of[SHIFT]) * c->of[SCALE] + c->of[OFFSET];
}

bool column_for_dequantize(const struct quantizer *quantizer, struct grids grids, size_t slice,
                           float *table)
{
    struct coefficients c = quantizer->mode->invert(quantizer, grid_of(grids, slice));
    if (!isfinite(decode(lowest_code(quantizer), &c)) ||
        !isfinite(decode(highest_code(quantizer), &c)))
        return false;
    set_column(table, grids.count, slice, &c);
    return true;
}

static size_t fill(const struct engine *engine, const struct quantizer *quantizer,
                   struct grids grids, float *table,
                   bool (*column)(const struct quantizer *, struct grids, size_t, float *))
{
    for (size_t slice = 0; slice < grids.count && !engine_stopped(engine); slice++)
        if (!column(quantizer, grids, slice, table))
            return slice;
    return NO_INDEX;
}

size_t table_for_quantize(const struct engine *engine, const struct quantizer *quantizer,
                          struct grids grids, float *table)
{
    return fill(engine, quantizer, grids, table, column_for_quantize);
}

size_t table_for_dequantize(const struct engine *engine, const struct quantizer *quantizer,
                            struct grids grids, float *table)
{
    return fill(engine, quantizer, grids, table, column_for_dequantize);
}

void find_covered_ranges(const struct quantizer *quantizer, struct grids grids,
                         struct ranges covered)
{
    for (size_t slice = 0; slice < grids.count; slice++) {
        struct coefficients c = quantizer->mode->invert(quantizer, grid_of(grids, slice));
        covered.mins[slice] = c.of[LOW];
        covered.maxes[slice] = c.of[HIGH];
    }
}
