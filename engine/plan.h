/*
 * Plan, then run. Making a plan is all that can fail; running it allocates nothing, and gives the
 * same bytes however the tensor is cut into spans. A plan borrows its table, and any number of
 * threads may run it at once.
 */
#pragma once

#include "engine/layout.h"
#include "engine/modes/mode.h"
#include "engine/pool.h"

struct plan {
    enum form form;
    enum dtype type;      /* of the codes that it writes or reads; float32 if it does neither */
    struct layout layout; /* for FORM_SIGNS, that of the last axis */
    size_t block_size;    /* if not 0, each block has a column, and not each slice */
    const float *rows[COEFFICIENTS];
    bool packs;           /* clear it to get a byte for each 4-bit code */
    bool skips_int32_min; /* a bound that the table's float32 cannot express */
};

/* A table has a row for each coefficient, and a column for each grid. */
#define TABLE_FLOATS(columns) (COEFFICIENTS * (size_t)(columns))

/* With a table from table_for_quantize(). It may be null for FORM_SIGNS. */
struct plan plan_for_quantize(const struct quantizer *, struct layout, const float *table,
                              size_t columns);
/* With a table from table_for_dequantize(), and FORM_LINEAR or FORM_CLAMP. */
struct plan plan_for_floats(enum form, const struct quantizer *, struct layout, const float *table,
                            size_t columns);

/* The plan that count_outside() takes. It borrows a range for each slice or block. */
struct plan plan_for_counting(const struct quantizer *, struct layout, struct ranges);

/* For blocks: the grids themselves are the rows that vary, so one column of a table is enough. */
static inline void plan_use_grids(struct plan *plan, struct grids grids)
{
    assert(plan->block_size && !varies(plan->form, LOW));
    plan->rows[SCALE] = grids.scales;
    plan->rows[OFFSET] = grids.zero_points;
}

/*
 * These fill a table of TABLE_FLOATS(grids.count), and return the first slice whose numbers leave
 * float32, or NO_INDEX.
 */
/* For the mode's form. It also completes the grids, as the mode's fit() does. */
size_t table_for_quantize(const struct engine *, const struct quantizer *, struct grids,
                          float *table);
/* For FORM_LINEAR from codes to floats, and FORM_CLAMP to the range that the codes cover. */
size_t table_for_dequantize(const struct engine *, const struct quantizer *, struct grids,
                            float *table);

/* Sets `covered` to the range that the codes of each grid cover. */
void find_covered_ranges(const struct quantizer *, struct grids, struct ranges covered);

/* One slice's part of the two tables. A column whose numbers leave float32 is left as it was. */
bool column_for_quantize(const struct quantizer *, struct grids, size_t slice, float *table);
bool column_for_dequantize(const struct quantizer *, struct grids, size_t slice, float *table);

/* The bytes of output for a tensor's first `count` values. */
size_t plan_output_bytes(const struct plan *, size_t count);

/*
 * Moves `at`, an offset in a span, back to the nearest value that starts a byte of the output, so
 * that two tiles never write the same byte. The span's own ends stay as they are.
 */
size_t plan_cut(const struct plan *, struct span, size_t at);
