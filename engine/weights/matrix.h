/* One matrix of weights on its way to a scheme: what comes out, and where each part of it lies. */
#pragma once

#include "engine/weights/schemes.h"

struct matrix_plan {
    const struct weight_scheme *scheme;
    enum dtype precision; /* of the weights: float32, float16 or bfloat16 */
    size_t rows, columns;
    size_t block_columns; /* which divide the columns */
    float global_scale;   /* of NVFP4 */
    bool searches;        /* for the scales with the least error, in place of llm-compressor's */
    bool measures;        /* the loss */
};

/* The outputs that grow with the rows. Zero points lie eight rows to a word of 32 bits. */
enum part { CODES, SCALES, ZERO_POINTS, PARTS };
enum { ZERO_POINTS_PER_WORD = 8 };

struct weight_loss {
    double squared_signal, squared_error;
};

static inline void weight_loss_add(struct weight_loss *total, struct weight_loss part)
{
    total->squared_signal += part.squared_signal;
    total->squared_error += part.squared_error;
}

/* The type of a stored scale: the weights' own, E4M3, or uint8 for E8M0. */
enum dtype matrix_scale_type(const struct matrix_plan *);
/* The bytes of a part for the first `rows` rows. */
size_t matrix_part_bytes(const struct matrix_plan *, enum part, size_t rows);
/* A band is the rows that are converted together. No result depends on how bands are grouped. */
size_t matrix_band_rows(const struct matrix_plan *);

/* NVFP4's scale for a whole matrix, or a fused set, from the greatest magnitude. */
float nvfp4_global_scale(float peak, enum dtype precision);
