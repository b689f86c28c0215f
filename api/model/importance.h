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

/*
 * quantd's own file also has a tensor NAME.sensitivity for each matrix. Its one value is the
 * divergence that a unit of the matrix's squared error causes, with importance scaled to a mean
 * of 1.
 */
#define SENSITIVITY "sensitivity"
