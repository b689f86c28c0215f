/* One thread is enough here: spans are scanned as they arrive, while they are still in cache. */
#include "engine/range.h"

#include <math.h>
#include <string.h>

#include "engine/values.h"

enum { GATHER_BELOW = 24 }; /* from this length on, a call for each run is quicker */

void ranges_begin(struct ranges ranges)
{
    for (size_t slice = 0; slice < ranges.count; slice++) {
        ranges.mins[slice] = INFINITY;
        ranges.maxes[slice] = -INFINITY;
    }
}

void ranges_end(struct ranges ranges)
{
    for (size_t slice = 0; slice < ranges.count; slice++)
        if (ranges.mins[slice] > ranges.maxes[slice])
            ranges.mins[slice] = ranges.maxes[slice] = 0;
}

/* A run extends its slice's bounds; on the last axis, a row extends all of them at once. */
static bool add_runs(struct ranges ranges, const struct kernels *kernels, struct layout layout,
                     struct span span)
{
    bool is_last_axis = layout.inner == 1, met_non_finite = false;
    struct layout runs = is_last_axis ? (struct layout){1, layout.slices} : layout;
    struct cursor cursor = cursor_at(runs, span.first);
    for (size_t done = 0; done < span.count;) {
        size_t slice = is_last_axis ? layout.slices - cursor.left : cursor.slice;
        size_t count = cursor_advance(&cursor, runs, span.count - done);
        const void *values = span_part(span, done, count).data;
        float *min = &ranges.mins[slice], *max = &ranges.maxes[slice];
        if (is_last_axis)
            met_non_finite |= kernels->bounds_each(values, count, min, max);
        else
            met_non_finite |= kernels->bounds(values, count, min, max);
        done += count;
    }
    return met_non_finite;
}

/* Where the slices repeat within a chunk, finds bounds for each place in it and merges those. */
static bool add_cycles(struct ranges ranges, const struct kernels *kernels, struct layout layout,
                       struct span span)
{
    float mins[CHUNK] = {0}, maxes[CHUNK] = {0};
    struct ranges places = {layout_cycle(layout), mins, maxes};
    struct cursor cursor = cursor_at(layout, span.first);
    ranges_begin(places);
    span.first = 0;
    bool met_non_finite = add_runs(places, kernels, (struct layout){places.count, 1}, span);
    for (size_t place = 0; place < places.count; place++) {
        ranges.mins[cursor.slice] = lesser(mins[place], ranges.mins[cursor.slice]);
        ranges.maxes[cursor.slice] = greater(maxes[place], ranges.maxes[cursor.slice]);
        cursor_advance(&cursor, layout, 1);
    }
    return met_non_finite;
}

/* For many slices of a few values each: gathers one value of each into the lanes of a vector. */
static bool add_short_runs(struct ranges ranges, const struct kernels *kernels,
                           struct layout layout, struct span span)
{
    float column[SHORT_RUN];
    bool met_non_finite = false;
    for (size_t count; span.count; span = span_part(span, count, SIZE_MAX)) {
        struct cursor cursor = cursor_at(layout, span.first);
        size_t runs =
            min_size(min_size(span.count / layout.inner, layout.slices - cursor.slice), SHORT_RUN);
        if (!runs || cursor.left < layout.inner) { /* a run that the span cuts */
            count = min_size(cursor.left, span.count);
            met_non_finite |= add_runs(ranges, kernels, layout, span_part(span, 0, count));
            continue;
        }
        count = runs * layout.inner;
        for (size_t place = 0; place < layout.inner; place++) {
            for (size_t run = 0; run < runs; run++)
                memcpy(&column[run],
                       (const char *)span.data + (run * layout.inner + place) * sizeof(float),
                       sizeof(float));
            met_non_finite |= kernels->bounds_each(column, runs, &ranges.mins[cursor.slice],
                                                   &ranges.maxes[cursor.slice]);
        }
    }
    return met_non_finite;
}

bool ranges_add(struct ranges ranges, const struct engine *engine, struct layout layout,
                struct span span)
{
    float chunk[CHUNK];
    bool is_short = layout.inner > 1 && layout.inner < GATHER_BELOW, met_non_finite = false;
    size_t most = min_size(floats_at_once(span), STOP_INTERVAL);
    for (size_t done = 0; done < span.count && !engine_stopped(engine); done += most) {
        struct span floats = as_floats(engine->kernels, span_part(span, done, most), chunk);
        if (layout_cycle(layout))
            met_non_finite |= add_cycles(ranges, engine->kernels, layout, floats);
        else if (is_short)
            met_non_finite |= add_short_runs(ranges, engine->kernels, layout, floats);
        else
            met_non_finite |= add_runs(ranges, engine->kernels, layout, floats);
    }
    return met_non_finite;
}
