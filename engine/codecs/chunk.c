#include "engine/codecs/chunk.h"

struct lane_search new_lane_search(void)
{
    struct lane_search search = {0};
    for (size_t lane = 0; lane < LANE_BLOCKS; lane++)
        search.errors[lane] = INFINITY;
    return search;
}

void chunk_open_lanes(const struct chunk *chunk, size_t first, size_t size, struct lanes *lanes)
{
    lanes->size = size;
    lanes->values = chunk->values_in_lanes + first;
    lanes->importance = chunk->format->importance ? chunk->importance_in_lanes + first : NULL;
    chunk->kernels->find_extremes(lanes);
}

/* For `count` values of a matrix, from its value number `first`. */
static void load_importance(const struct matrix_format *format, size_t first, size_t count,
                            float *out)
{
    for (size_t done = 0; done < count;) {
        size_t row = (first + done) / format->columns, column = (first + done) % format->columns;
        size_t run = min_size(count - done, format->columns - column);
        memcpy(out + done,
               format->importance + row / format->rows_per_expert * format->columns + column,
               run * sizeof(float));
        done += run;
    }
}

static void put_in_lanes(const struct kernels *kernels, float *values, size_t count,
                         size_t block_size, lane_row *out)
{
    memset(values + count, 0, (LANE_BLOCKS * block_size - count) * sizeof(float));
    kernels->transpose(values, LANE_BLOCKS, block_size, sizeof(float), out, sizeof(lane_row));
}

/* False if a value is not finite. */
static bool load(struct chunk *chunk, size_t lane_values)
{
    const struct kernels *kernels = chunk->kernels;
    const struct matrix_format *format = chunk->format;
    float min = 0, max = 0;
    if (chunk->rows.floats)
        memcpy(chunk->values, chunk->rows.floats + chunk->first, chunk->count * sizeof(float));
    else
        kernels->widen[format->input_type](chunk->rows.in +
                                               dtype_bytes(format->input_type, chunk->first),
                                           chunk->values, chunk->count);
    if (kernels->bounds(chunk->values, chunk->count, &min, &max))
        return false;
    chunk->peak = greater(-min, max);
    put_in_lanes(kernels, chunk->values, chunk->count, lane_values, chunk->values_in_lanes);
    if (format->importance) {
        load_importance(format, chunk->rows.first * format->columns + chunk->first, chunk->count,
                        chunk->importance);
        put_in_lanes(kernels, chunk->importance, chunk->count, lane_values,
                     chunk->importance_in_lanes);
    }
    return true;
}

/* The kernel squares in float32, which overflows from weights of about 1e19. */
struct squares squares_of(const struct kernels *kernels, const float *values, const float *restored,
                          const float *weights, size_t count)
{
    struct squares sums = kernels->sum_squares(values, restored, weights, count);
    if (isfinite(sums.signal + sums.error))
        return sums;
    sums = (struct squares){0};
    for (size_t i = 0; i < count; i++) {
        double x = values[i], error = x - (double)restored[i],
               weight = weights ? (double)weights[i] : 1;
        squares_add(&sums, (struct squares){weight * x * x, weight * error * error});
    }
    return sums;
}

static void measure(const struct chunk *chunk, struct weight_loss *loss)
{
    _Alignas(64) float restored[LONGEST_CHUNK];
    chunk->format->codec->widen(chunk, restored);
    squares_add(&loss->plain,
                squares_of(chunk->kernels, chunk->values, restored, NULL, chunk->count));
    if (chunk->format->importance)
        squares_add(&loss->weighted, squares_of(chunk->kernels, chunk->values, restored,
                                                chunk->importance, chunk->count));
}

bool encode_in_chunks(const struct matrix_format *format, const struct kernels *kernels,
                      struct matrix_rows rows, struct weight_loss *loss)
{
    const struct codec *codec = format->codec;
    size_t values = rows.count * format->columns,
           lane_values = codec->lane_values ? codec->lane_values : format->block_columns;
    assert(format->block_rows == 1 && lane_values <= MAX_LANE_SIZE);
    struct chunk chunk; /* field by field, so that the arrays are not zeroed */
    chunk.format = format;
    chunk.kernels = kernels;
    chunk.rows = rows;
    chunk.has_overflowed = false;
    for (chunk.first = 0; chunk.first < values; chunk.first += chunk.count) {
        chunk.count = min_size(LANE_BLOCKS * lane_values, values - chunk.first);
        if (!load(&chunk, lane_values))
            return false;
        codec->fit(&chunk);
        if (chunk.has_overflowed)
            return false;
        codec->round(&chunk);
        codec->pack(&chunk);
        if (rows.floats)
            codec->widen(&chunk, rows.floats + chunk.first);
        if (loss)
            measure(&chunk, loss);
    }
    return true;
}
