#include "api/model/sources/merging.h"

#include "engine/codecs/narrow.h"

/* Reads a run of one of the adapter's tensors as float32. */
static bool read_floats(const struct reading *reading, const struct source_tensor *tensor,
                        size_t first, size_t count, float *out)
{
    const struct source *adapter = ((const struct merge *)reading->details)->adapter;
    const struct kernels *kernels = reading->derived->engine->kernels;
    enum dtype type = tensor->entry.dtype;
    const char *in = adapter->read(adapter, reading->reader, tensor, dtype_bytes(type, first),
                                   dtype_bytes(type, count));
    if (!in)
        return false;
    kernels->widen[type](in, out, count);
    if (kernels->bounds(out, count, &(float){0}, &(float){0}))
        return fail(
            reading->reader->account->error, NON_FINITE_INPUT,
            "tensor %s of the adapter has NaN or infinity; it is damaged, or its training diverged",
            tensor_name(tensor).text);
    return true;
}

/* The factor with a row for each rank and a column for each of the weight's. It is kept. */
static const float *right_factor(const struct reading *reading, const struct merge *merge)
{
    struct kept_rows *kept = &reading->scratch->kept;
    size_t rank = tensor_rows(merge->a), columns = tensor_columns(reading->tensor),
           count = rank * columns;
    if (kept->tensor == reading->tensor)
        return BUFFER_ITEMS(&kept->bytes, float);
    kept->tensor = NULL;
    if (!buffer_reserve(reading->reader->account, &kept->bytes,
                        (1 + merge->is_embedding) * count * sizeof(float)))
        return NULL;
    float *factor = BUFFER_ITEMS(&kept->bytes, float),
          *stored = merge->is_embedding ? factor + count : factor;
    if (!read_floats(reading, merge->is_embedding ? merge->b : merge->a, 0, count, stored))
        return NULL;
    if (merge->is_embedding)
        reading->derived->engine->kernels->transpose(stored, columns, rank, sizeof(float), factor,
                                                     columns * sizeof(float));
    kept->tensor = reading->tensor;
    return factor;
}

/* `left` is room for `rows` times the rank. An embedding's factor is stored transposed. */
static bool add_product(const struct reading *reading, const struct merge *merge, size_t first,
                        size_t rows, float *weights, float *left)
{
    const struct kernels *kernels = reading->derived->engine->kernels;
    size_t rank = tensor_rows(merge->a), columns = tensor_columns(reading->tensor);
    const float *right = right_factor(reading, merge);
    if (!right ||
        (!merge->is_embedding && !read_floats(reading, merge->b, first * rank, rows * rank, left)))
        return false;
    for (size_t k = 0; merge->is_embedding && k < rank; k++)
        if (!read_floats(reading, merge->a, k * tensor_columns(merge->a) + first, rows,
                         left + k * rows))
            return false;
    kernels->add_product(
        (struct matrix_product){rows, rank, columns, left, merge->is_embedding ? 1 : rank,
                                merge->is_embedding ? rows : 1, right, merge->scale, weights});
    return true;
}

static const char *read_merged(const struct reading *reading, size_t offset, size_t size)
{
    const struct merge *merge = reading->details;
    const struct kernels *kernels = reading->derived->engine->kernels;
    enum dtype type = reading->tensor->entry.dtype;
    size_t columns = tensor_columns(reading->tensor), row_bytes = dtype_bytes(type, columns),
           first = offset / row_bytes;
    size_t rows = divide_up(offset + size, row_bytes) - first, count = rows * columns,
           rank = merge->a ? tensor_rows(merge->a) : 0;
    struct buffer *out = &reading->scratch->bytes;
    if (!buffer_reserve(reading->reader->account, out, (count + rows * rank) * sizeof(float)))
        return NULL;
    float *weights = BUFFER_ITEMS(out, float);
    bool ok = merge->replacement
                  ? read_floats(reading, merge->replacement, first * columns, count, weights)
                  : source_fetch_floats(reading->derived->source.inner, reading->reader, kernels,
                                        reading->inputs->tensor, first, rows, weights);
    if (!ok || (rank && !add_product(reading, merge, first, rows, weights, weights + count)))
        return NULL;
    if (type == DTYPE_FLOAT32 ||
        narrow_values(kernels, (struct span){DTYPE_FLOAT32, weights, 0, count}, type, out->data,
                      NULL))
        return out->data + offset % row_bytes;
    error_set(
        reading->reader->account->error, NON_FINITE_INPUT, NULL,
        "tensor %s is NaN or infinite with the adapter merged; the model or the adapter is damaged",
        tensor_name(reading->tensor).text);
    return NULL;
}

struct recipe merged_weight(const struct merge *merge)
{
    return (struct recipe){read_merged, merge, .details_bytes = sizeof *merge};
}
