/*
 * The main directions of a matrix's inputs, found as the text streams by. A sketch has a row for
 * each column, and its product with its own transpose is a part of the inputs' moments. Each chunk
 * takes the sketch one step of the power method towards the largest such part.
 */
#pragma once

#include "engine/codecs/feedback.h"
#include "server/measure/runner.h"

typedef float sketch_row[DIRECTIONS];

/* The sketch starts as zeros. `sums` has each column's squared inputs, with the product's. */
bool add_to_sketch(struct runner *, const struct product *, const double *sums, sketch_row *sketch,
                   struct buffer *room);
