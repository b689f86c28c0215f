/*
 * An importance matrix has each column's mean squared input. This finds the row for each matrix of
 * a plan in such a file: llama.cpp's in GGUF, or safetensors with a vector for each module.
 */
#pragma once

#include "api/model/plan.h"

/*
 * Notes which steps the file has data for. Refuses one that is damaged, or that is for another
 * model. No row is kept, as those of a mixture of experts come to hundreds of MB.
 */
bool assign_importance(struct model_plan *);
/* Reads a row for each of some experts of a step, scaled to a mean of 1. Any thread may call it. */
bool read_importance(const struct model_plan *, struct source_reader *, const struct step *,
                     size_t first_expert, size_t experts, float *out);

/* Reads the matrix U of feedback.h, for a step that has directions and this importance. */
bool read_directions(const struct model_plan *, struct source_reader *, const struct step *,
                     const float *importance, float *out);

/*
 * quantd's own file has two further tensors for a matrix. NAME.sensitivity is the divergence that a
 * unit of the matrix's squared error causes, with importance scaled to a mean of 1. NAME.directions
 * has a row for each column, with its input's correlation to each of the main directions.
 */
#define SENSITIVITY_TENSOR "sensitivity"
#define DIRECTIONS_TENSOR "directions"
