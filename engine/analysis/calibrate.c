#include "engine/analysis/calibrate.h"

enum { TILE = 1 << 14 }; /* values; a longer slice is a tile of its own */

struct tiling {
    const struct calibration *calibration;
    calibration_method *method;
    const float *values;
    struct ranges ranges;
    size_t slices_per_tile;
};

static void narrow_tile(void *context, size_t tile)
{
    const struct tiling *t = context;
    size_t first = tile * t->slices_per_tile;
    t->method(t->calibration, t->values + first * t->calibration->length,
              ranges_part(t->ranges, first, t->slices_per_tile));
}

void calibrate(const struct calibration *calibration, calibration_method *method,
               const float *values, struct ranges ranges)
{
    assert(calibration->length);
    struct tiling t = {calibration, method, values, ranges,
                       min_size(divide_up(TILE, calibration->length), SLICES_AT_ONCE)};
    engine_run(calibration->engine, divide_up(ranges.count, t.slices_per_tile), narrow_tile, &t);
}
