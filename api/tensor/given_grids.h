/* Ranges, scales and zero points from parameters, checked against their tensor. */
#pragma once

#include "api/params/params.h"
#include "api/tensor/tensor.h"

/* The checks refuse a list of the wrong length or shape. A single value serves all. */
bool check_one_per_slice(const struct params *, enum param, const struct tensor *);
bool check_one_per_block(const struct params *, enum param, const struct shape *blocks);

/* Copies a checked parameter to `count` floats, repeating a single value. PARAMS gives zeros. */
void copy_given(const struct params *, enum param, float *out, size_t count);
