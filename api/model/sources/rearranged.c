#include "api/model/sources/rearranged.h"

/*
 * To transpose, we read a piece of every stored row. Longer pieces need fewer reads, but more rows
 * are then kept. All threads together keep this many bytes.
 */
enum { KEPT_BYTES = 32 << 20 };
/* So many stored rows are transposed at once, which writes whole cache lines of each new row. */
enum { ROWS_AT_ONCE = 2 * TRANSPOSE_TILE };

static size_t row_bytes(const struct source_tensor *tensor)
{
    return dtype_bytes(tensor->entry.dtype, tensor_columns(tensor));
}

static const char *read_rows(const struct reading *reading, size_t offset, size_t size)
{
    return read_input(reading, reading->inputs->tensor,
                      reading->inputs->first_row * row_bytes(reading->tensor) + offset, size);
}

const struct recipe rows_of_input = {.read = read_rows};

static const char *read_joined(const struct reading *reading, size_t offset, size_t size)
{
    size_t input_bytes = tensor_bytes(reading->inputs->tensor);
    if (offset % input_bytes + size <= input_bytes)
        return read_input(reading, reading->inputs[offset / input_bytes].tensor,
                          offset % input_bytes, size);
    struct buffer *out = &reading->scratch->bytes;
    for (out->size = 0; out->size < size;) {
        size_t start = offset + out->size;
        struct bytes piece = {.size =
                                  min_size(size - out->size, input_bytes - start % input_bytes)};
        piece.data = read_input(reading, reading->inputs[start / input_bytes].tensor,
                                start % input_bytes, piece.size);
        if (!piece.data || !buffer_append(reading->reader->account, out, piece))
            return NULL;
    }
    return out->data;
}

const struct recipe joined_inputs = {.read = read_joined};

/* A rectangle of an input, and where its transpose goes. */
struct transposition {
    struct input corner;
    size_t rows, columns;
    char *out;
    size_t out_row_bytes;
};

/* Puts some of the rectangle's rows into the scratch's bytes. */
static bool gather_rows(const struct reading *reading, const struct transposition *job,
                        size_t first, size_t count)
{
    const struct source_tensor *stored = job->corner.tensor;
    enum dtype type = stored->entry.dtype;
    size_t rows_a_read = job->columns == tensor_columns(stored) ? count : 1;
    reading->scratch->bytes.size = 0;
    for (size_t row = first; row < first + count; row += rows_a_read) {
        size_t offset = (job->corner.first_row + row) * row_bytes(stored) +
                        dtype_bytes(type, job->corner.first_column);
        struct bytes piece = {.size = dtype_bytes(type, rows_a_read * job->columns)};
        piece.data = read_input(reading, stored, offset, piece.size);
        if (!piece.data ||
            !buffer_append(reading->reader->account, &reading->scratch->bytes, piece))
            return false;
    }
    return true;
}

static bool transpose_rectangle(const struct reading *reading, const struct transposition *job)
{
    size_t width = width_of(job->corner.tensor->entry.dtype);
    for (size_t row = 0; row < job->rows; row += ROWS_AT_ONCE) {
        size_t count = min_size(ROWS_AT_ONCE, job->rows - row);
        if (!gather_rows(reading, job, row, count))
            return false;
        reading->derived->engine->kernels->transpose(reading->scratch->bytes.data, count,
                                                     job->columns, width, job->out + row * width,
                                                     job->out_row_bytes);
    }
    return true;
}

static bool keep_transposed(const struct reading *reading, size_t first, size_t count)
{
    const struct source_tensor *tensor = reading->tensor;
    size_t across = *(const size_t *)reading->details;
    size_t block_rows = tensor_rows(tensor) / (reading->input_count / across);
    struct kept_rows *kept = &reading->scratch->kept;
    kept->tensor = NULL;
    kept->bytes.size = 0;
    if (!buffer_reserve(reading->reader->account, &kept->bytes, count * row_bytes(tensor)))
        return false;
    for (size_t row = first; row < first + count;) {
        size_t rows = min_size(first + count - row, block_rows - row % block_rows);
        for (size_t block = 0; block < across; block++) {
            struct transposition job = {
                .corner = reading->inputs[row / block_rows * across + block],
                .rows = tensor_columns(tensor) / across,
                .columns = rows,
                .out = kept->bytes.data + (row - first) * row_bytes(tensor) +
                       block * (row_bytes(tensor) / across),
                .out_row_bytes = row_bytes(tensor)};
            job.corner.first_column += row % block_rows;
            if (!transpose_rectangle(reading, &job))
                return false;
        }
        row += rows;
    }
    kept->tensor = tensor;
    kept->first = first;
    kept->count = count;
    return true;
}

/* A multiple of the rows that are asked for at a time, so that none has to be made twice. */
static size_t rows_to_keep(const struct derived_source *derived, const struct source_tensor *tensor,
                           size_t asked)
{
    size_t bytes = KEPT_BYTES;
    if (derived->source.is_whole) /* an upload's tensors are read on one thread */
        bytes /= engine_threads(derived->engine);
    size_t rows = bytes / row_bytes(tensor);
    return max_size(asked, rows - rows % asked);
}

static const char *read_transposed(const struct reading *reading, size_t offset, size_t size)
{
    const struct source_tensor *tensor = reading->tensor;
    const struct kept_rows *kept = &reading->scratch->kept;
    size_t first = offset / row_bytes(tensor),
           count = divide_up(offset + size, row_bytes(tensor)) - first;
    if (!has_rows(kept, tensor, first, count)) {
        size_t rows =
            min_size(rows_to_keep(reading->derived, tensor, count), tensor_rows(tensor) - first);
        if (!keep_transposed(reading, first, rows))
            return NULL;
    }
    return kept->bytes.data + (offset - kept->first * row_bytes(tensor));
}

struct recipe transposed_inputs(const size_t *across)
{
    return (struct recipe){read_transposed, .details = across};
}

void derived_add_transposed(struct derived_source *link, const struct source_tensor *tensor)
{
    static const size_t one = 1;
    struct shape shape = shape_of(tensor->entry.dims, tensor->entry.rank);
    size_t rows = shape.dims[shape.rank - 2];
    shape.dims[shape.rank - 2] = tensor_columns(tensor);
    shape.dims[shape.rank - 1] = rows;
    struct source_tensor upright = {tensor->entry, tensor->shard, .is_widened = tensor->is_widened};
    upright.entry.dims = shape.dims;
    derived_add(link, upright, transposed_inputs(&one));
    for (size_t row = 0; row < tensor_rows(tensor); row += rows)
        derived_add_input(link, (struct input){tensor, .first_row = row});
}
