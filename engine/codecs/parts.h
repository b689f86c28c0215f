/* The codecs of compressed-tensors, which keep codes, scales and zero points in a tensor each. */
#pragma once

#include "engine/codecs/chunk.h"

#define SAME_AS_INPUT DTYPE_COUNT

/* What the two ends of a range are multiplied by. */
struct stretch {
    float of_min, of_max;
};

struct part_codec {
    struct codec codec;
    enum dtype code_type;  /* int4, int8, E4M3 or E2M1 */
    enum dtype scale_type; /* as it is stored; or SAME_AS_INPUT */
    /* Gives each block a grid, from a range that holds 0. An overflowing scale is infinite. */
    void (*formula)(const struct matrix_format *, struct ranges, struct grids);
    /* Stores the grids of the blocks from `first_block` on, in parts that start at block 0. */
    void (*pack_grids)(const struct matrix_format *, struct grids, size_t first_block,
                       char *const parts[PARTS]);
    uint8_t flipped_bits; /* in each byte of codes; flipping a sign bit adds half the range */
    /* llm-compressor rounds weight / scale to the weights' own type first, unless this is set. */
    bool divides_in_float32;
    /* A search stretches each block's range by these, for the formula. A 0 ends the list. */
    const struct stretch *stretches;
};

extern const struct part_codec fp8_codec, int8_codec, offset_int8_codec, int4_codec,
    asymmetric_int4_codec, nvfp4_codec, mxfp4_codec;

/* The members of `struct codec` that they all share. */
#define PART_STEPS(when_it_searches)                                                               \
    when_it_searches, bytes_of_part, 0, search_stretches, round_to_grids, pack_parts, widen_parts, \
        .encode_by_formula = encode_in_batches
size_t bytes_of_part(const struct matrix_format *, enum part, size_t rows);
void search_stretches(struct chunk *), round_to_grids(struct chunk *), pack_parts(struct chunk *),
    widen_parts(const struct chunk *, float *out);
bool encode_in_batches(const struct matrix_format *, const struct kernels *, struct matrix_rows,
                       struct weight_loss *);

/* Stores codes that come one to a byte, and are those of the rows from their value `first` on. */
void pack_codes(const struct part_codec *, const struct kernels *, const uint8_t *codes,
                size_t first, size_t count, char *part);
/* Stores scales in the weights' own type, which holds them exactly. */
void pack_float_scales(const struct matrix_format *, struct grids, size_t first_block,
                       char *const parts[PARTS]);

static inline const struct part_codec *part_codec_of(const struct matrix_format *format)
{
    return (const struct part_codec *)format->codec;
}

static inline bool has_zero_points(const struct part_codec *codec)
{
    return codec->codec.rows_per_zero_point_word;
}

/* The type that a kernel holds one of the codec's codes in. */
static inline enum dtype kernel_type(const struct part_codec *codec)
{
    return is_minifloat(codec->code_type) ? codec->code_type : DTYPE_INT8;
}

static inline enum dtype stored_scale_type(const struct matrix_format *format)
{
    enum dtype type = part_codec_of(format)->scale_type;
    return type == SAME_AS_INPUT ? format->input_type : type;
}

static inline size_t blocks_across(const struct matrix_format *format)
{
    return format->columns / format->block_columns;
}
