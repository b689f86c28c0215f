/* A codec stores weights in one way: see parts.h for compressed-tensors, blocks.h for GGUF. */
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
    bool feeds_back; /* whether errors are fed back; `feedback` is set only for encode_rows() */
    const struct feedback *feedback;
};

/* The squares of the weights and of their errors: plain, and weighted by importance. */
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
    float *floats; /* if not null, these take the place of `in`, and become what was stored */
};

/* When a codec searches for its scales, in place of using its formula. */
enum searching { SEARCHES_NEVER, SEARCHES_WITH_IMPORTANCE, SEARCHES_ON_REQUEST, SEARCHES_ALWAYS };

struct chunk;

struct codec {
    enum searching searches;
    size_t (*part_bytes)(const struct matrix_format *, enum part, size_t rows);

    /* encode_in_chunks() takes each chunk through these steps. */
    size_t lane_values;                              /* in each lane of a chunk; 0 for one block */
    void (*fit)(struct chunk *);                     /* finds the scales, and any offsets */
    void (*round)(struct chunk *);                   /* gives each value its code */
    void (*pack)(struct chunk *);                    /* stores the scales and the codes */
    void (*widen)(const struct chunk *, float *out); /* gives the values that were stored */

    /* If not null, this takes the place of those steps where there is no search. */
    bool (*encode_by_formula)(const struct matrix_format *, const struct kernels *,
                              struct matrix_rows, struct weight_loss *);
    /* The scale of a whole matrix, from its greatest magnitude. Null if there is none. */
    float (*global_scale)(float peak, enum dtype input_type);
    /* This many rows share a word of zero points, which are as wide as codes. 0 if it has none. */
    size_t rows_per_zero_point_word;
};

enum { WHOLE_ROW = 0, GROUP_SIZE = 1 }; /* as a type's block_columns; the user chooses the second */

/* What a tensor is stored as. A container has it as the first member of its own description. */
struct tensor_type {
    const char *name;
    const struct codec *codec;        /* null for values that stay as they are */
    size_t block_rows, block_columns; /* where the codec leaves those open */
};

static inline bool will_search(const struct codec *codec, bool is_requested, bool has_importance)
{
    if (has_importance)
        return codec->searches != SEARCHES_NEVER;
    return codec->searches == SEARCHES_ALWAYS ||
           (is_requested && codec->searches == SEARCHES_ON_REQUEST);
}

/* The bytes of a part for a matrix's first `rows` rows. */
static inline size_t part_bytes(const struct matrix_format *format, enum part part, size_t rows)
{
    return format->codec->part_bytes(format, part, rows);
}
