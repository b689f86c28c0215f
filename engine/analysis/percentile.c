/*
 * Selection by bisecting the 32-bit keys: at most 32 vectorised scans for a rank, whatever the
 * order of the values, and no memory.
 */
#include <string.h>

#include "engine/analysis/calibrate.h"

static int32_t key_of(float value)
{
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return order_key(bits);
}

static double value_of(int32_t key)
{
    int32_t bits = order_key(key);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static struct split split_slice(const struct calibration *c, const float *slice, int32_t pivot)
{
    struct split all = {0, INT32_MIN, INT32_MAX};
    for (size_t at = 0; at < c->length && !engine_stopped(c->engine); at += STOP_INTERVAL) {
        uint32_t count = (uint32_t)min_size(STOP_INTERVAL, c->length - at);
        struct split part = c->engine->kernels->split(slice + at, count, pivot);
        all.below += part.below;
        all.under = part.under > all.under ? part.under : all.under;
        all.over = part.over < all.over ? part.over : all.over;
    }
    return all;
}

/* The value at a fractional rank, between the keys `low` and `high` of two values around it. */
static float select_rank(const struct calibration *c, const float *slice, double position,
                         int32_t low, int32_t high)
{
    size_t rank = (size_t)position;
    double fraction = position - (double)rank;
    while (low < high && !engine_stopped(c->engine)) {
        int32_t pivot = (int32_t)(low + ((int64_t)high - low) / 2);
        struct split split = split_slice(c, slice, pivot);
        if (split.below == rank + 1) { /* the pivot fell between the two values that we want */
            double under = value_of(split.under); /* the greatest value has none over it */
            double over = fraction > 0 ? value_of(split.over) : under;
            return (float)(under + (over - under) * fraction);
        }
        if (split.below > rank)
            high = split.under;
        else
            low = split.over;
    }
    return (float)value_of(low);
}

static struct range percentile_range(const struct calibration *c, const float *slice,
                                     struct range range)
{
    int32_t low = key_of(range.min == 0 ? -0.0f : range.min), high = key_of(range.max);
    double first = (double)split_slice(c, slice, low - 1).below; /* the rank after all -infinity */
    double gaps = (double)split_slice(c, slice, high).below - first - 1;
    if (engine_stopped(c->engine))
        return range;
    double upper = c->percentile / 100, lower = (100 - c->percentile) / 100;
    return (struct range){.min = select_rank(c, slice, first + gaps * lower, low, high),
                          .max = select_rank(c, slice, first + gaps * upper, low, high)};
}

void narrow_to_percentiles(const struct calibration *c, const float *slices, struct ranges ranges)
{
    for (size_t slice = 0; slice < ranges.count; slice++) {
        struct range range = range_of(ranges, slice);
        if (range.min < range.max)
            set_range(ranges, slice, percentile_range(c, slices + slice * c->length, range));
    }
}
