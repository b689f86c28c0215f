#include "engine/codecs/lane_chunk.h"

#include "engine/codecs/rounding.h"

void chunk_open_lanes(const struct lane_chunk *chunk, size_t first, size_t size,
                      struct lanes *lanes)
{
    lanes->size = size;
    lanes->values = chunk->values_in_lanes + first;
    lanes->importance = chunk->has_importance ? chunk->importance_in_lanes + first : NULL;
    chunk->kernels->find_extremes(lanes);
}

void chunk_round(struct lane_chunk *chunk, struct levels levels, size_t size, const float *scales,
                 const float *offsets)
{
    enum { MOST_BLOCKS = GGUF_CHUNK / 16 };
    static const float zeros[MOST_BLOCKS];
    float inverses[MOST_BLOCKS], biases[MOST_BLOCKS];
    size_t blocks = GGUF_CHUNK / size;
    for (size_t i = 0; i < blocks; i++) {
        inverses[i] = pick(scales[i] == 0, 0, 1 / scales[i]);
        biases[i] = 0.5f - levels.lowest;
    }
    struct block_rounding rounding = {levels.kind == IQ4_LEVELS ? ROUND_TO_IQ4 : ROUND_BY_BIAS,
                                      size,
                                      blocks,
                                      levels.highest - levels.lowest,
                                      offsets ? offsets : zeros,
                                      inverses,
                                      biases};
    chunk->kernels->round_blocks(chunk->values, &rounding, chunk->codes);
}

float chunk_store_float16(struct lane_chunk *chunk, float value, uint8_t *out)
{
    float rounded = round_to(DTYPE_FLOAT16, value);
    if (isinf(rounded)) {
        chunk->has_overflowed = true;
        rounded = 0;
    }
    uint16_t bits = float16_bits(rounded);
    memcpy(out, &bits, sizeof bits);
    return rounded;
}

float chunk_store_super_scale(struct lane_chunk *chunk, float value, uint8_t *out)
{
    if (value != 0)
        value = copysignf(greater(fabsf(value), 0x1p-24f), value);
    return chunk_store_float16(chunk, value, out);
}

float load_float16(const uint8_t *in)
{
    uint32_t bits = in[0] | (uint32_t)in[1] << 8, exponent = bits >> 10 & 31,
             fraction = bits & 1023;
    float size = float_of((exponent + 127 - 15) << 23 | fraction << 13);
    if (!exponent)
        size = (float)fraction * 0x1p-24f;
    if (exponent == 31)
        size = NAN;
    return float_of(bits_of(size) | bits >> 15 << 31);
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

bool chunk_load(struct lane_chunk *chunk, const struct matrix_format *format,
                struct matrix_rows rows, size_t first, size_t count, size_t block_size)
{
    const struct kernels *kernels = chunk->kernels;
    kernels->widen[format->input_type](rows.in + dtype_bytes(format->input_type, first),
                                       chunk->values, count);
    chunk->min = chunk->max = 0;
    if (kernels->bounds(chunk->values, count, &chunk->min, &chunk->max))
        return false;
    put_in_lanes(kernels, chunk->values, count, block_size, chunk->values_in_lanes);
    chunk->has_importance = format->importance;
    if (chunk->has_importance) {
        load_importance(format, rows.first * format->columns + first, count, chunk->importance);
        put_in_lanes(kernels, chunk->importance, count, block_size, chunk->importance_in_lanes);
    }
    return true;
}

/* The kernel squares in float32, which overflows from weights of about 1e19. */
static struct squares squares_of(const struct lane_chunk *chunk, const float *restored,
                                 const float *weights, size_t count)
{
    struct squares sums = chunk->kernels->sum_squares(chunk->values, restored, weights, count);
    if (isfinite(sums.signal + sums.error))
        return sums;
    sums = (struct squares){0};
    for (size_t i = 0; i < count; i++) {
        double x = chunk->values[i], error = x - (double)restored[i],
               weight = weights ? (double)weights[i] : 1;
        squares_add(&sums, (struct squares){weight * x * x, weight * error * error});
    }
    return sums;
}

void chunk_measure(const struct lane_chunk *chunk, const float *restored, size_t count,
                   struct weight_loss *loss)
{
    squares_add(&loss->plain, squares_of(chunk, restored, NULL, count));
    if (chunk->has_importance)
        squares_add(&loss->weighted, squares_of(chunk, restored, chunk->importance, count));
}

static void measure_blocks(const struct codec *codec, const struct lane_chunk *chunk,
                           const uint8_t *blocks, size_t count, struct weight_loss *loss)
{
    _Alignas(64) float restored[GGUF_CHUNK];
    for (size_t done = 0; done < count; done += codec->block_values, blocks += codec->block_bytes)
        codec->widen_block(blocks, restored + done);
    chunk_measure(chunk, restored, count, loss);
}

/* No block of GGUF holds a weight so large, and below it no step of a search overflows. */
static bool is_in_reach(const struct lane_chunk *chunk)
{
    return greater(-chunk->min, chunk->max) < 1e9f;
}

bool encode_in_chunks(const struct matrix_format *format, const struct kernels *kernels,
                      struct matrix_rows rows, struct weight_loss *loss)
{
    const struct codec *codec = format->codec;
    struct lane_chunk chunk; /* field by field, so that the arrays are not zeroed */
    chunk.kernels = kernels;
    chunk.has_overflowed = false;
    size_t values = rows.count * format->columns;
    for (size_t done = 0; done < values; done += GGUF_CHUNK) {
        size_t count = min_size(GGUF_CHUNK, values - done);
        if (!chunk_load(&chunk, format, rows, done, count, GGUF_BLOCK) || !is_in_reach(&chunk))
            return false;
        uint8_t blocks[2 * GGUF_CHUNK];
        codec->encode_chunk(&chunk, blocks);
        memcpy(rows.out[CODES] + done / codec->block_values * codec->block_bytes, blocks,
               count / codec->block_values * codec->block_bytes);
        if (loss)
            measure_blocks(codec, &chunk, blocks, count, loss);
    }
    return !chunk.has_overflowed;
}
