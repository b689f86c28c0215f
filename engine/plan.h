/*
 * Plan, then run. Making a plan is all that can fail; running it allocates nothing, and gives the
 * same bytes however the tensor is cut into spans. A plan borrows its table, and any number of
 * threads may run it at once.
 */
#pragma once

#include "engine/layout.h"
#include "engine/modes/mode.h"
#include "engine/pool.h"

/* A grid for each slice, as two arrays because that is how they are found and sent. */
struct grids {
    size_t count;
    union {
        float *mins, *scales;
    };
    union {
        float *maxes, *zero_points;
    };
};

static inline struct grid grid_of(struct grids grids, size_t slice)
{
    return (struct grid){.min = grids.mins[slice], .max = grids.maxes[slice]};
}

static inline void set_grid(struct grids grids, size_t slice, struct grid grid)
{
    grids.mins[slice] = grid.min;
    grids.maxes[slice] = grid.max;
}

/* Up to `most` grids, from number `skip`. */
static inline struct grids grids_part(struct grids grids, size_t skip, size_t most)
{
    return (struct grids){
        min_size(most, grids.count - skip), {grids.mins + skip}, {grids.maxes + skip}};
}

struct plan {
    enum form form;
    enum dtype output;
    struct layout layout; /* for FORM_SIGNS, that of the last axis */
    const float *table;
    bool skips_int32_min; /* a bound that the table's float32 cannot express */
};

/* With a table from table_for_quantize(). */
static inline struct plan plan_for_quantize(const struct scheme *scheme, struct layout layout,
                                            const float *table)
{
    return (struct plan){scheme->mode->form(scheme), scheme->type, layout, table,
                         scheme->mode->has_scale && scheme->type == DTYPE_INT32 &&
                             scheme->narrow_range};
}

/* With a table from table_for_dequantize(). */
static inline struct plan plan_for_floats(enum form form, struct layout layout, const float *table)
{
    return (struct plan){form, DTYPE_FLOAT32, layout, table, false};
}

#define TABLE_FLOATS(slices) (COEFFICIENTS * (size_t)(slices) + TABLE_PADDING)

/*
 * These fill a table of TABLE_FLOATS(grids.count), and return the first slice whose numbers leave
 * float32, or NO_INDEX.
 */
/* For the mode's form. Ranges become the grids that the caller is told. */
size_t table_for_quantize(const struct engine *, const struct scheme *, struct grids, float *table);
/* For FORM_LINEAR from codes to floats, and FORM_CLAMP to the range that the codes cover. */
size_t table_for_dequantize(const struct engine *, const struct scheme *, struct grids,
                            float *table);

/* One slice's part of those two. A column whose numbers leave float32 is left as it was. */
bool column_for_quantize(const struct scheme *, struct grids, size_t slice, float *table);
bool column_for_dequantize(const struct scheme *, struct grids, size_t slice, float *table);

/* Below this many values, waking a worker can cost a plan more than it saves. */
enum { POOL_THRESHOLD = 1 << 22 };

/* The bytes of output for a tensor's first `count` values. */
size_t plan_output_bytes(const struct plan *, size_t count);

/*
 * Writes a span's output at `out`, and returns whether it met a NaN, which counts as 0.
 * For FORM_SIGNS the span starts on a byte of the output, and ends on one or with the tensor.
 */
bool plan_run(const struct plan *, const struct engine *, struct span, void *out);
