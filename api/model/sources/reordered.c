#include "api/model/sources/reordered.h"

/* The place in the input of the row or column at a place in the result. */
static size_t before_regrouping(struct regrouping by, size_t place)
{
    if (!by.unit || place < by.first)
        return place;
    size_t in_run = (place - by.first) % (by.outer * by.inner * by.unit), unit = in_run / by.unit;
    return place - in_run + (unit % by.outer * by.inner + unit / by.outer) * by.unit +
           in_run % by.unit;
}

static size_t input_row(const struct reordering *reordering, size_t row)
{
    struct picking picked = reordering->picked;
    if (picked.count)
        return row / picked.count * picked.period + picked.first + row % picked.count;
    return before_regrouping(reordering->rows, row);
}

static void change_values(const struct reordering *reordering, float *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        float value = reordering->adds_one ? values[i] + 1 : values[i];
        values[i] = (reordering->is_negated_exponential ? (float)-exp((double)value) : value) *
                    reordering->factor;
    }
}

static void make_row(const struct reading *reading, const char *in, char *out, size_t bytes)
{
    const struct reordering *reordering = reading->details;
    enum dtype from = reading->inputs->tensor->entry.dtype, to = reading->tensor->entry.dtype;
    size_t count = reordering->row_values, unit = reordering->columns.unit;
    if (from != to)
        reading->derived->engine->kernels->widen[from](in, (float *)out, count);
    else if (!unit)
        memcpy(out, in, bytes);
    for (size_t column = 0; unit && column < count; column += unit)
        memcpy(out + dtype_bytes(to, column),
               in + dtype_bytes(to, before_regrouping(reordering->columns, column)),
               dtype_bytes(to, unit));
    if (to == DTYPE_FLOAT32)
        change_values(reordering, (float *)out, count);
}

static size_t row_bytes(const struct source_tensor *tensor, const struct reordering *reordering)
{
    return tensor_bytes(tensor) /
           (tensor_rows(tensor) * tensor_columns(tensor) / reordering->row_values);
}

/* One read takes the next rows for as long as they lie close together in the input. */
static size_t rows_for_one_read(const struct reordering *reordering, size_t first, size_t end,
                                size_t most_rows, size_t *low, size_t *high)
{
    *low = *high = input_row(reordering, first);
    size_t row = first + 1;
    for (; row < end; row++) {
        size_t next = input_row(reordering, row), new_low = min_size(*low, next),
               new_high = max_size(*high, next);
        if (new_high - new_low >= most_rows)
            break;
        *low = new_low;
        *high = new_high;
    }
    return row - first;
}

static const char *read_reordered(const struct reading *reading, size_t offset, size_t size)
{
    const struct reordering *reordering = reading->details;
    const struct source_tensor *input = reading->inputs->tensor;
    size_t out_bytes = row_bytes(reading->tensor, reordering),
           in_bytes = row_bytes(input, reordering);
    size_t first = offset / out_bytes, end = divide_up(offset + size, out_bytes);
    /* Two rows that are paired lie up to a head apart, and should still share a read. */
    size_t most_rows = max_size(2 * (end - first), reordering->rows.outer * reordering->rows.inner);
    struct buffer *out = &reading->scratch->bytes;
    if (!buffer_reserve(reading->reader->account, out, (end - first) * out_bytes))
        return NULL;
    for (size_t row = first, low, high; row < end;) {
        size_t count = rows_for_one_read(reordering, row, end, most_rows, &low, &high);
        const char *in = read_input(reading, input, low * in_bytes, (high + 1 - low) * in_bytes);
        if (!in)
            return NULL;
        for (; count--; row++)
            make_row(reading, in + (input_row(reordering, row) - low) * in_bytes,
                     out->data + (row - first) * out_bytes, out_bytes);
    }
    return out->data + offset % out_bytes;
}

struct recipe reordered_input(const struct reordering *reordering)
{
    return (struct recipe){read_reordered, reordering, .details_bytes = sizeof *reordering};
}
