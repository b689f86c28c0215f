#include "engine/codecs/gguf_chunk.h"

#include "engine/codecs/rounding.h"

/* No block holds a weight so large, and below it no sum of a search overflows. */
#define LARGEST_WEIGHT 1e9f

void chunk_open_lanes(const struct gguf_chunk *chunk, size_t first, size_t size,
                      struct lanes *lanes)
{
    lanes->size = size;
    lanes->values = chunk->values_in_lanes + first;
    lanes->importance = chunk->has_importance ? chunk->importance_in_lanes + first : NULL;
    chunk->kernels->find_extremes(lanes);
}

void chunk_round(struct gguf_chunk *chunk, struct levels levels, size_t size, const float *scales,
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
    struct block_rounding rounding = {levels.is_nonlinear ? ROUND_TO_IQ4 : ROUND_BY_BIAS,
                                      size,
                                      blocks,
                                      levels.highest - levels.lowest,
                                      offsets ? offsets : zeros,
                                      inverses,
                                      biases};
    chunk->kernels->round_blocks(chunk->values, &rounding, chunk->codes);
}

float chunk_store_float16(struct gguf_chunk *chunk, float value, uint8_t *out)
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

float chunk_store_super_scale(struct gguf_chunk *chunk, float value, uint8_t *out)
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

static void put_in_lanes(const struct kernels *kernels, float *values, size_t count, lane_row *out)
{
    memset(values + count, 0, (GGUF_CHUNK - count) * sizeof(float));
    kernels->transpose(values, LANE_BLOCKS, MAX_LANE_SIZE, sizeof(float), out, sizeof(lane_row));
}

static void measure(const struct codec *codec, const struct gguf_chunk *chunk,
                    const uint8_t *blocks, size_t count, struct weight_loss *loss)
{
    _Alignas(64) float restored[GGUF_CHUNK];
    for (size_t done = 0; done < count; done += codec->block_values, blocks += codec->block_bytes)
        codec->widen_block(blocks, restored + done);
    squares_add(&loss->plain, chunk->kernels->sum_squares(chunk->values, restored, NULL, count));
    if (chunk->has_importance)
        squares_add(&loss->weighted,
                    chunk->kernels->sum_squares(chunk->values, restored, chunk->importance, count));
}

bool encode_in_chunks(const struct matrix_format *format, const struct kernels *kernels,
                      struct matrix_rows rows, struct weight_loss *loss)
{
    const struct codec *codec = format->codec;
    struct gguf_chunk chunk; /* field by field, so that the arrays are not zeroed */
    chunk.kernels = kernels;
    chunk.has_importance = format->importance;
    chunk.has_overflowed = false;
    size_t values = rows.count * format->columns;
    for (size_t done = 0; done < values; done += GGUF_CHUNK) {
        size_t count = min_size(GGUF_CHUNK, values - done);
        kernels->widen[format->input_type](rows.in + dtype_bytes(format->input_type, done),
                                           chunk.values, count);
        float min = 0, max = 0;
        if (kernels->bounds(chunk.values, count, &min, &max) || greater(-min, max) > LARGEST_WEIGHT)
            return false;
        put_in_lanes(kernels, chunk.values, count, chunk.values_in_lanes);
        if (chunk.has_importance) {
            load_importance(format, rows.first * format->columns + done, count, chunk.importance);
            put_in_lanes(kernels, chunk.importance, count, chunk.importance_in_lanes);
        }
        uint8_t blocks[2 * GGUF_CHUNK];
        codec->encode_chunk(&chunk, blocks);
        memcpy(rows.out[CODES] + done / codec->block_values * codec->block_bytes, blocks,
               count / codec->block_values * codec->block_bytes);
        if (loss)
            measure(codec, &chunk, blocks, count, loss);
    }
    return !chunk.has_overflowed;
}
