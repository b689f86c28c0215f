/*
 * A chunk of 32 blocks, which are searched side by side. GGUF's codecs always work so, on blocks of
 * 32 values: in a K-quant, those are the sub-blocks of a block of 256.
 */
#pragma once

#include "engine/codecs/codec.h"

enum {
    GGUF_BLOCK = 32,
    GGUF_CHUNK = LANE_BLOCKS * GGUF_BLOCK,
    SUPER_BLOCK = 256,
    LONGEST_CHUNK = LANE_BLOCKS * MAX_LANE_SIZE
};

struct lane_chunk {
    const struct kernels *kernels;
    bool has_importance;
    float min, max;
    bool has_overflowed; /* a scale is too large for float16 */
    _Alignas(64) float values[LONGEST_CHUNK];
    float importance[LONGEST_CHUNK];
    lane_row values_in_lanes[MAX_LANE_SIZE], importance_in_lanes[MAX_LANE_SIZE];
    uint8_t codes[LONGEST_CHUNK];
};

/* Loads `count` values of some rows, from number `first`, and fills up with zeros. False if one is
 * not finite. */
bool chunk_load(struct lane_chunk *, const struct matrix_format *, struct matrix_rows, size_t first,
                size_t count, size_t block_size);
/* Adds the loss of those values. */
void chunk_measure(const struct lane_chunk *, const float *restored, size_t count,
                   struct weight_loss *);

/* A GGUF codec's encode(), by its encode_chunk(). */
bool encode_in_chunks(const struct matrix_format *, const struct kernels *, struct matrix_rows,
                      struct weight_loss *);

/* Sets the lanes to `size` values of each block, from the `first` on, and finds their extremes. */
void chunk_open_lanes(const struct lane_chunk *, size_t first, size_t size, struct lanes *);
/* Sets the chunk's codes: each is its value's level, less the lowest; or in IQ4 that level's index.
 */
void chunk_round(struct lane_chunk *, struct levels, size_t size, const float *scales,
                 const float *offsets);

/* Stores the nearest float16, and returns its value. */
float chunk_store_float16(struct lane_chunk *, float value, uint8_t *out);
/* The same, but what is not 0 never becomes 0. */
float chunk_store_super_scale(struct lane_chunk *, float value, uint8_t *out);
float load_float16(const uint8_t *in);

/* Between codes and bytes that have the low four bits of code i, and above them those of i + bytes.
 */
static inline void pack_nibbles(const uint8_t *restrict codes, size_t bytes, uint8_t *restrict out)
{
    for (size_t i = 0; i < bytes; i++)
        out[i] = (uint8_t)((codes[i] & 15) | codes[i + bytes] << 4);
}

static inline void unpack_nibbles(const uint8_t *restrict in, size_t bytes, uint8_t *restrict codes)
{
    for (size_t i = 0; i < bytes; i++) {
        codes[i] = in[i] & 15;
        codes[i + bytes] = in[i] >> 4;
    }
}
