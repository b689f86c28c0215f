#include "engine/centering.h"

#include "engine/values.h"

/* The start of a span, up to the end of the row that it starts in. */
static struct span rest_of_row(struct span span, size_t width, size_t most)
{
    return span_part(span, 0, min_size(width - span.first % width, most));
}

void add_to_columns(struct column_sums *columns, const struct engine *engine, struct span span)
{
    _Alignas(64) float widened[CHUNK];
    columns->count += span.count;
    while (span.count && !engine_stopped(engine)) {
        struct span part = rest_of_row(span, columns->width, floats_at_once(span));
        engine->kernels->add_to_sums(as_floats(engine->kernels, part, widened).data,
                                     columns->sums + part.first % columns->width, part.count);
        span = span_part(span, part.count, SIZE_MAX);
    }
}

double cosine_between(const double *sums, struct row row)
{
    enum { WAYS = 4 }; /* so that no addition waits for the last */
    double products[WAYS] = {0}, sum_squares[WAYS] = {0}, row_squares[WAYS] = {0};
    for (size_t i = 0; i < row.width; i++) {
        double value = row.values[i];
        products[i % WAYS] += sums[i] * value;
        sum_squares[i % WAYS] += sums[i] * sums[i];
        row_squares[i % WAYS] += value * value;
    }
    for (size_t way = 1; way < WAYS; way++) {
        products[0] += products[way];
        sum_squares[0] += sum_squares[way];
        row_squares[0] += row_squares[way];
    }
    double cosine = products[0] / sqrt(sum_squares[0] * row_squares[0]);
    return fabs(cosine) > 1 ? copysign(1, cosine) : cosine;
}

static void move_rows(struct row row, const struct engine *engine, struct span span, float sign,
                      bool clears_nan, float *out)
{
    assert(span.dtype == DTYPE_FLOAT32);
    while (span.count && !engine_stopped(engine)) {
        struct span part = rest_of_row(span, row.width, SIZE_MAX);
        engine->kernels->add_offsets(part.data, row.values + part.first % row.width, sign,
                                     clears_nan, out, part.count);
        out += part.count;
        span = span_part(span, part.count, SIZE_MAX);
    }
}

void subtract_row(struct row row, const struct engine *engine, struct span span, bool clears_nan,
                  float *out)
{
    move_rows(row, engine, span, -1, clears_nan, out);
}

void add_row(struct row row, const struct engine *engine, struct span span, float *out)
{
    move_rows(row, engine, span, 1, false, out);
}
