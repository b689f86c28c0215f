/* A codec is one kind of block of weights: its size, and how it is fitted and packed. */
#pragma once

#include "engine/kernels/kernels.h"

/* The arrays that a quantized matrix is stored as. Each grows with its rows. */
enum part { CODES, SCALES, ZERO_POINTS, PARTS };

/* How one matrix is quantized. */
struct matrix_format {
    const struct codec *codec;
    size_t rows, columns;
    size_t block_rows, block_columns; /* that share a scale; the second divides the columns */
    enum dtype input_type;            /* of the weights: float32, float16 or bfloat16 */
    float global_scale;               /* if the codec has one */
    bool searches; /* for scales with less error than the codec's formula gives */
    /* How much each column counts, with a mean of 1; or null. Each expert has a row of its own. */
    const float *importance;
    size_t rows_per_expert;
};

/* The squares of the weights and of their errors. The second pair is by their columns' importance.
 */
struct weight_loss {
    struct squares plain, weighted;
};

static inline void squares_add(struct squares *total, struct squares part)
{
    total->signal += part.signal;
    total->error += part.error;
}

static inline void weight_loss_add(struct weight_loss *total, struct weight_loss part)
{
    squares_add(&total->plain, part.plain);
    squares_add(&total->weighted, part.weighted);
}

/* Some rows of a matrix, and room for their parts. */
struct matrix_rows {
    const char *in;
    size_t first, count;
    char *out[PARTS];
};

#define SAME_AS_INPUT DTYPE_COUNT

/* When a codec searches for its scales, in place of using its formula. */
enum searching { SEARCHES_NEVER, SEARCHES_WITH_IMPORTANCE, SEARCHES_ON_REQUEST, SEARCHES_ALWAYS };

/* What the two ends of a range are multiplied by. */
struct stretch {
    float of_min, of_max;
};

struct lane_chunk;

struct codec {
    /* Quantizes a tile, and adds to any loss. False if a weight or a scale is not finite. */
    bool (*encode)(const struct matrix_format *, const struct kernels *, struct matrix_rows,
                   struct weight_loss *);
    enum searching searches;

    /* A codec of GGUF keeps its scales among its codes, in blocks of a fixed size. */
    size_t block_values, block_bytes;
    /* Writes the blocks of a whole chunk. */
    void (*encode_chunk)(struct lane_chunk *, uint8_t *blocks);
    void (*widen_block)(const uint8_t *block, float *out);

    /* The rest is for a codec of compressed-tensors, which keeps each part as a tensor. */
    enum dtype code_type;  /* int4, int8, E4M3 or E2M1 */
    enum dtype scale_type; /* as it is stored; or SAME_AS_INPUT */
    /* This many rows share a word of zero points, which are as wide as codes. 0 if it has none. */
    size_t rows_per_zero_point_word;
    /* llm-compressor rounds weight / scale to the weights' own type first, unless this is set. */
    bool divides_in_float32;
    /* What a search fits in place of each block's range. A stretch of 0 ends the list. */
    const struct stretch *stretches;

    /* The scale of a whole matrix, from its greatest magnitude. Null if there is none. */
    float (*global_scale)(float peak, enum dtype input_type);
    /*
     * Gives each block its scale and zero point, from its range. A range holds zero.
     * A scale comes out infinite if it overflows.
     */
    void (*fit)(const struct matrix_format *, struct ranges, struct grids);
    /* Stores codes that come one to a byte. */
    void (*pack_codes)(const struct kernels *, const uint8_t *codes, size_t count, uint8_t *out);
    /* Stores the grids of the blocks from `first_block` on, in parts that start at block 0. */
    void (*pack_grids)(const struct matrix_format *, struct grids, size_t first_block,
                       char *const parts[PARTS]);
};

extern const struct codec fp8_codec, int8_codec, offset_int8_codec, int4_codec,
    asymmetric_int4_codec, nvfp4_codec, mxfp4_codec;
extern const struct codec f16_codec, bf16_codec, q8_0_codec, q4_0_codec, q4_1_codec, q5_0_codec,
    q5_1_codec, q4_k_codec, q5_k_codec, q6_k_codec, iq4_nl_codec, iq4_xs_codec, gguf_mxfp4_codec;

static inline bool will_search(const struct codec *codec, bool is_requested, bool has_importance)
{
    if (has_importance)
        return codec->searches != SEARCHES_NEVER;
    return codec->searches == SEARCHES_ALWAYS ||
           (is_requested && codec->searches == SEARCHES_ON_REQUEST);
}

static inline bool has_zero_points(const struct codec *codec)
{
    return codec->rows_per_zero_point_word;
}

static inline enum dtype stored_scale_type(const struct matrix_format *format)
{
    enum dtype type = format->codec->scale_type;
    return type == SAME_AS_INPUT ? format->input_type : type;
}

static inline size_t blocks_across(const struct matrix_format *format)
{
    return format->columns / format->block_columns;
}

/* The bytes of a part for a matrix's first `rows` rows. */
static inline size_t part_bytes(const struct matrix_format *format, enum part part, size_t rows)
{
    const struct codec *codec = format->codec;
    if (codec->block_bytes)
        return part == CODES ? rows * format->columns / codec->block_values * codec->block_bytes
                             : 0;
    if (part == CODES)
        return dtype_bytes(codec->code_type, rows * format->columns);
    if (part == SCALES)
        return dtype_bytes(stored_scale_type(format),
                           divide_up(rows, format->block_rows) * blocks_across(format));
    if (!has_zero_points(codec))
        return 0;
    return divide_up(rows, codec->rows_per_zero_point_word) * blocks_across(format) *
           sizeof(uint32_t);
}
