/* GGUF's F32, F16 and BF16, in which each value is rounded on its own. */
#include "engine/codecs/narrow.h"

#include "engine/codecs/blocks.h"

INLINE bool narrow(const struct kernels *kernels, struct span values, enum dtype type, char *out,
                   struct squares *loss)
{
    for (size_t done = 0; done < values.count; done += CHUNK) {
        size_t count = min_size(CHUNK, values.count - done);
        float floats[CHUNK] = {0}, rounded[CHUNK];
        uint16_t bits[CHUNK];
        kernels->widen[values.dtype](span_part(values, done, count).data, floats, count);
        for (size_t i = 0; i < CHUNK; i++) {
            rounded[i] = round_to(type, floats[i]);
            bits[i] = type == DTYPE_FLOAT16 ? float16_bits(rounded[i])
                                            : (uint16_t)(bits_of(rounded[i]) >> 16);
        }
        if (kernels->bounds(floats, count, &(float){0}, &(float){0}) ||
            kernels->bounds(rounded, count, &(float){0}, &(float){0}))
            return false;
        memcpy(out + done * sizeof *bits, bits, count * sizeof *bits);
        if (loss)
            squares_add(loss, kernels->sum_squares(floats, rounded, NULL, CHUNK));
    }
    return true;
}

bool narrow_values(const struct kernels *kernels, struct span values, enum dtype to, char *out,
                   struct squares *loss)
{
    if (to == DTYPE_FLOAT16)
        return narrow(kernels, values, DTYPE_FLOAT16, out, loss);
    return narrow(kernels, values, DTYPE_BFLOAT16, out, loss);
}

static bool encode(const struct matrix_format *format, const struct kernels *kernels,
                   struct matrix_rows rows, struct weight_loss *loss)
{
    struct span values = {format->input_type, rows.in, 0, rows.count * format->columns};
    return narrow_values(kernels, values,
                         block_codec_of(format) == &f16_codec ? DTYPE_FLOAT16 : DTYPE_BFLOAT16,
                         rows.out[CODES], loss ? &loss->plain : NULL);
}

static bool encode_f32(const struct matrix_format *format, const struct kernels *kernels,
                       struct matrix_rows rows, struct weight_loss *loss)
{
    (void)loss;
    size_t count = rows.count * format->columns;
    kernels->widen[format->input_type](rows.in, (float *)rows.out[CODES], count);
    return !kernels->bounds(rows.out[CODES], count, &(float){0}, &(float){0});
}

#define BY_FORMULA(encoder, bytes)                                                                 \
    {                                                                                              \
        {.part_bytes = bytes_of_blocks, .encode_by_formula = (encoder)}, 1, .block_bytes = (bytes) \
    }

const struct block_codec f32_codec = BY_FORMULA(encode_f32, 4), f16_codec = BY_FORMULA(encode, 2),
                         bf16_codec = BY_FORMULA(encode, 2);
