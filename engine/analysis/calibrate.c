#include "engine/analysis/calibrate.h"

enum { TILE = 1 << 14 }; /* values; a longer slice is a tile of its own */

struct tiling {
    const struct calibration *calibration;
    calibration_method *method;
    const float *values;
    struct grids ranges;
    size_t slices_per_tile;
};

static void narrow_tile(void *context, size_t tile)
{
    const struct tiling *t = context;
    size_t end = min_size((tile + 1) * t->slices_per_tile, t->ranges.count);
    for (size_t slice = tile * t->slices_per_tile; slice < end; slice++) {
        struct grid range = grid_of(t->ranges, slice);
        if (range.min < range.max)
            range = t->method(t->calibration, t->values + slice * t->calibration->length, range);
        t->ranges.mins[slice] = range.min;
        t->ranges.maxes[slice] = range.max;
    }
}

void calibrate(const struct calibration *calibration, calibration_method *method,
               const float *values, struct grids ranges)
{
    assert(calibration->length);
    struct tiling t = {calibration, method, values, ranges, divide_up(TILE, calibration->length)};
    engine_run(calibration->engine, divide_up(ranges.count, t.slices_per_tile), narrow_tile, &t);
}
