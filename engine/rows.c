#include "engine/rows.h"

#include "engine/range.h"
#include "engine/run.h"

/* Row r uses column r % TABLE_ROWS of a small table, so no table grows with the tensor. */
enum { TABLE_ROWS = 32 };

static struct grids table_rows_from(struct grids grids, size_t first)
{
    struct grids part = {TABLE_ROWS, grids.mins + first, .maxes = grids.maxes + first};
    if (grids.scales) {
        part.scales = grids.scales + first;
        part.zero_points = grids.zero_points + first;
    }
    return part;
}

static bool find_ranges(struct ranges ranges, const struct engine *engine, size_t width,
                        struct span rows)
{
    rows.first = 0;
    ranges_begin(ranges);
    bool met_non_finite = ranges_add(ranges, engine, (struct layout){ranges.count, width}, rows);
    ranges_end(ranges);
    return met_non_finite;
}

struct rows_outcome quantize_rows(const struct quantizer *quantizer, size_t width,
                                  struct grids grids, const struct engine *engine, struct span span,
                                  void *out)
{
    float table[TABLE_FLOATS(TABLE_ROWS)] = {0};
    struct plan plan =
        plan_for_quantize(quantizer, (struct layout){TABLE_ROWS, width}, table, TABLE_ROWS);
    struct rows_outcome outcome = {.overflow = NO_INDEX};
    size_t bytes_before = plan_output_bytes(&plan, span.first);
    while (span.count && !engine_stopped(engine)) {
        size_t row = span.first / width, column = row % TABLE_ROWS;
        size_t count = min_size(TABLE_ROWS - column, span.count / width);
        struct span rows = span_part(span, 0, count * width);
        span = span_part(span, rows.count, SIZE_MAX);

        outcome.met_non_finite |=
            find_ranges(ranges_part(ranges_of(grids), row, count), engine, width, rows);
        for (size_t i = 0; i < count; i++) {
            outcome.least = lesser(outcome.least, grids.mins[row + i]);
            if (!column_for_quantize(quantizer, table_rows_from(grids, row - column), column + i,
                                     table)) {
                outcome.overflow = row + i;
                return outcome;
            }
        }
        /* Kernels read a coefficient that is the same for all rows from column 0. */
        for (size_t k = 0; k < COEFFICIENTS; k++)
            table[k * TABLE_ROWS] = table[k * TABLE_ROWS + column];
        plan_run(&plan, engine, rows,
                 (char *)out + (plan_output_bytes(&plan, rows.first) - bytes_before));
    }
    return outcome;
}
