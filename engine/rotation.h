/*
 * A seeded rotation of rows, which keeps dot products. Saved indexes depend on it, so its formula
 * (docs/arithmetic.md) never changes.
 */
#pragma once

#include "engine/pool.h"

enum { ROTATION_ROUNDS = 6, WIDEST_ROTATION = 1 << 16 };

struct rotation {
    size_t width, window; /* of a row; and the greatest power of two within that */
    const float *factors; /* a window of them for each round */
};

/* The floats that a rotation of rows of this width needs as its storage. */
size_t rotation_floats(size_t width);
struct rotation rotation_make(uint64_t seed, size_t width, float *storage);

/* Both work in place, on whole rows. */
void rotate_rows(const struct rotation *, const struct engine *, float *values, size_t count);
void unrotate_rows(const struct rotation *, const struct engine *, float *values, size_t count);
