/* GGUF's F16 and BF16, in which each value is rounded on its own. */
#include "engine/codecs/codec.h"
#include "engine/codecs/rounding.h"

INLINE bool narrow(const struct matrix_format *format, const struct kernels *kernels,
                   struct matrix_rows rows, struct weight_loss *loss, enum dtype type)
{
    size_t values = rows.count * format->columns;
    for (size_t done = 0; done < values; done += CHUNK) {
        size_t count = min_size(CHUNK, values - done);
        float floats[CHUNK] = {0}, rounded[CHUNK];
        uint16_t bits[CHUNK];
        kernels->widen[format->input_type](rows.in + dtype_bytes(format->input_type, done), floats,
                                           count);
        for (size_t i = 0; i < CHUNK; i++) {
            rounded[i] = round_to(type, floats[i]);
            bits[i] = type == DTYPE_FLOAT16 ? float16_bits(rounded[i])
                                            : (uint16_t)(bits_of(rounded[i]) >> 16);
        }
        if (kernels->bounds(floats, count, &(float){0}, &(float){0}) ||
            kernels->bounds(rounded, count, &(float){0}, &(float){0}))
            return false;
        memcpy(rows.out[CODES] + done * sizeof *bits, bits, count * sizeof *bits);
        if (loss)
            squares_add(&loss->plain, kernels->sum_squares(floats, rounded, NULL, CHUNK));
    }
    return true;
}

static bool encode_f16(const struct matrix_format *format, const struct kernels *kernels,
                       struct matrix_rows rows, struct weight_loss *loss)
{
    return narrow(format, kernels, rows, loss, DTYPE_FLOAT16);
}

static bool encode_bf16(const struct matrix_format *format, const struct kernels *kernels,
                        struct matrix_rows rows, struct weight_loss *loss)
{
    return narrow(format, kernels, rows, loss, DTYPE_BFLOAT16);
}

const struct codec f16_codec = {encode_f16, .block_values = 1, .block_bytes = 2};
const struct codec bf16_codec = {encode_bf16, .block_values = 1, .block_bytes = 2};
