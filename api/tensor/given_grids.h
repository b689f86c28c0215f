/* Ranges, scales and zero points from parameters, checked against their tensor. */
#pragma once

#include "api/params/params.h"
#include "api/tensor/tensor.h"

/* These pass a parameter of one value, which serves all. */
bool check_one_per_slice(const struct params *, enum param, const struct tensor *);
bool check_one_per_block(const struct params *, enum param, const struct shape *blocks);

/* Gives each of `count` grids its value of a parameter that has passed; 0 for PARAMS. */
void copy_given(const struct params *, enum param, float *out, size_t count);
