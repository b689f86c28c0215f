/* Recipes that only move values about. Their inputs have the new tensor's own type. */
#pragma once

#include "api/model/sources/derived.h"

/* The tensor is some whole rows of its one input. */
extern const struct recipe rows_of_input;
/* The tensor is its inputs, one after the other. All inputs have one size. */
extern const struct recipe joined_inputs;
/*
 * The tensor is a grid of equal blocks, each of which is the transpose of a part of one input. They
 * come row by row, `across` of them side by side. That number must outlive the source.
 */
struct recipe transposed_inputs(const size_t *across);
/* Adds a tensor under its own name, with each of its matrices transposed. */
void derived_add_transposed(struct derived_source *, const struct source_tensor *);
