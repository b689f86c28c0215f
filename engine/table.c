/* Tables of coefficients: a row for each coefficient, a column for each slice. */
#include <math.h>
#include <string.h>

#include "engine/plan.h"

static void set_column(float *table, size_t slices, size_t slice, const struct coefficients *c)
{
    for (size_t k = 0; k < COEFFICIENTS; k++)
        table[k * slices + slice] = c->of[k];
}

static void clear_padding(float *table, size_t slices)
{
    memset(table + COEFFICIENTS * slices, 0, TABLE_PADDING * sizeof *table);
}

size_t table_for_quantize(const struct engine *engine, const struct scheme *scheme,
                          struct grids grids, float *table)
{
    for (size_t slice = 0; slice < grids.count && !engine_stopped(engine); slice++) {
        struct coefficients c;
        struct grid grid = grid_of(grids, slice);
        if (!scheme->mode->fit(scheme, &grid, &c))
            return slice;
        grids.mins[slice] = grid.min;
        grids.maxes[slice] = grid.max;
        set_column(table, grids.count, slice, &c);
    }
    clear_padding(table, grids.count);
    return NO_INDEX;
}

static float restore(float code, const struct coefficients *c)
{
    return (code - c->of[SHIFT]) * c->of[SCALE] + c->of[OFFSET];
}

size_t table_for_dequantize(const struct engine *engine, const struct scheme *scheme,
                            struct grids grids, float *table)
{
    for (size_t slice = 0; slice < grids.count && !engine_stopped(engine); slice++) {
        struct coefficients c = scheme->mode->invert(scheme, grid_of(grids, slice));
        if (!isfinite(restore(lowest_code(scheme), &c)) ||
            !isfinite(restore(highest_code(scheme), &c)))
            return slice;
        set_column(table, grids.count, slice, &c);
    }
    clear_padding(table, grids.count);
    return NO_INDEX;
}
