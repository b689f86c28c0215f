#include "engine/codecs/batch.h"

enum { LONG_SEGMENT = 128 };

/* Whether a batch is one row. A row that is short and even enough is treated as a group. */
static bool is_one_row(const struct matrix_format *format)
{
    size_t size = format->block_columns;
    return size > LONG_SEGMENT || size < BLOCK_MULTIPLE || (size & (size - 1));
}

static size_t block_of_segment(const struct block_batch *batch, size_t segment)
{
    return batch->blocks == 1 ? 0 : segment;
}

void batch_open(struct block_batch *batch, const struct matrix_format *format,
                const struct kernels *kernels, const char *in, size_t rows)
{
    batch->format = format; /* field by field, so that the arrays are not zeroed */
    batch->kernels = kernels;
    batch->in = in;
    batch->rows = rows;
    batch->first_block = batch->blocks = 0;
    batch->chunk_start = NO_INDEX;
    batch->segment_size = format->block_columns;
    if (is_one_row(format))
        batch->segment_size = format->columns < LONG_SEGMENT ? BLOCK_MULTIPLE : LONG_SEGMENT;
}

bool batch_next(struct block_batch *batch)
{
    const struct matrix_format *format = batch->format;
    size_t size = format->block_columns, count = batch->rows * format->columns;
    batch->first_block += batch->blocks;
    batch->first = batch->first_block * size;
    if (format->block_rows > 1) {
        size_t column = batch->first % format->columns;
        size_t row = batch->first / format->columns * format->block_rows;
        if (row >= batch->rows)
            return false;
        size_t height = min_size(format->block_rows, batch->rows - row);
        batch->chunk_width = min_size(BLOCK_CHUNK, format->columns - column);
        batch->stride = format->columns;
        batch->first = row * format->columns + column;
        batch->end = batch->first + (height - 1) * format->columns + batch->chunk_width;
        batch->blocks = batch->chunk_width / size;
        return true;
    }
    if (batch->first == count)
        return false;
    size_t values = is_one_row(format) ? size : min_size(BLOCK_CHUNK, count - batch->first);
    batch->chunk_width = batch->stride = BLOCK_CHUNK;
    batch->end = batch->first + values;
    batch->blocks = values / size;
    return true;
}

/* Zeros fill the last segment. They change no range, and have no error. */
static void load_chunk(struct block_batch *batch, size_t start)
{
    if (start == batch->chunk_start)
        return;
    enum dtype type = batch->format->input_type;
    size_t count = min_size(batch->chunk_width, batch->end - start);
    batch->chunk_start = start;
    batch->chunk_values = count;
    batch->segments = divide_up(count, batch->segment_size);
    batch->kernels->widen[type](batch->in + dtype_bytes(type, start), batch->values, count);
    memset(batch->values + count, 0,
           (batch->segments * batch->segment_size - count) * sizeof(float));
}

void batch_find_ranges(struct block_batch *batch, struct ranges ranges)
{
    bool peaks_only = !has_zero_points(part_codec_of(batch->format));
    load_chunk(batch, batch->first);
    if (batch->segments == batch->blocks && batch->first + batch->stride >= batch->end) {
        batch->kernels->block_ranges(batch->values, batch->segment_size, peaks_only, &ranges);
        return;
    }
    assert(peaks_only); /* no scheme has zero points for blocks of several segments */
    memset(ranges.mins, 0, ranges.count * sizeof(float));
    memset(ranges.maxes, 0, ranges.count * sizeof(float));
    for (size_t start = batch->first; start < batch->end; start += batch->stride) {
        struct block_numbers zeros, peaks;
        load_chunk(batch, start);
        batch->kernels->block_ranges(batch->values, batch->segment_size, true,
                                     &(struct ranges){batch->segments, zeros.of, peaks.of});
        for (size_t segment = 0; segment < batch->segments; segment++) {
            float *peak = &ranges.maxes[block_of_segment(batch, segment)];
            *peak = greater(peaks.of[segment], *peak);
        }
    }
}

struct grids batch_grids(const struct block_batch *batch, struct block_numbers *scales,
                         struct block_numbers *zero_points)
{
    memset(zero_points->of, 0, batch->blocks * sizeof(float));
    return (struct grids){batch->blocks, .scales = scales->of, .zero_points = zero_points->of};
}

/* The kernels want a grid for each segment, so a row's one grid is repeated in its arrays. */
static struct grids grids_of_segments(const struct block_batch *batch, struct grids grids)
{
    for (size_t segment = grids.count; segment < batch->segments; segment++)
        set_grid(grids, segment, grid_of(grids, 0));
    grids.count = batch->segments;
    return grids;
}

static enum form rounding_form(const struct matrix_format *format)
{
    static const enum form forms[DTYPE_COUNT][2] = {
        [DTYPE_FLOAT32] = {FORM_WEIGHT_F32, FORM_SHIFTED_WEIGHT_F32},
        [DTYPE_FLOAT16] = {FORM_WEIGHT_F16, FORM_SHIFTED_WEIGHT_F16},
        [DTYPE_BFLOAT16] = {FORM_WEIGHT_BF16, FORM_SHIFTED_WEIGHT_BF16}};
    bool is_exact = part_codec_of(format)->divides_in_float32;
    return forms[is_exact ? DTYPE_FLOAT32 : format->input_type]
                [has_zero_points(part_codec_of(format))];
}

bool batch_round_chunk(struct block_batch *batch, size_t start, struct grids grids)
{
    const struct part_codec *codec = part_codec_of(batch->format);
    float lowest = (float)dtypes[codec->code_type].lowest;
    float highest = (float)dtypes[codec->code_type].highest;
    load_chunk(batch, start);
    grids = grids_of_segments(batch, grids);
    struct run run = {batch->values, batch->codes, batch->segments * batch->segment_size,
                      .rows = {[SHIFT] = &lowest, /* which these forms do not use */
                               [SCALE] = grids.scales,
                               [OFFSET] = grids.zero_points,
                               [LOW] = &lowest,
                               [HIGH] = &highest},
                      .share = batch->segment_size};
    return !batch->kernels->map[rounding_form(batch->format)][kernel_type(codec)](&run);
}

void batch_measure_chunk(const struct block_batch *batch, struct grids grids, float *errors,
                         double *signal)
{
    _Alignas(64) float codes[BLOCK_CHUNK];
    batch->kernels->widen[kernel_type(part_codec_of(batch->format))](
        batch->codes, codes, batch->segments * batch->segment_size);
    grids.count = batch->segments;
    batch->kernels->block_errors(batch->values, codes, batch->segment_size, &grids, errors, signal);
}
