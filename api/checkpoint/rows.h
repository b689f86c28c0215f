/* A tensor's rows, converted. Different threads may work on different tensors. */
#pragma once

#include "api/checkpoint/model.h"

static inline size_t row_bytes(const struct model_tensor *tensor)
{
    return dtype_bytes(tensor->plan.precision, tensor->plan.columns);
}

/* Whether all its fused set must have been through tensor_find_peak() before it is converted. */
static inline bool needs_peak(const struct model_tensor *tensor)
{
    return !tensor->reason && tensor->plan.scheme->rule == WEIGHTS_NVFP4;
}

/* For these, `first_row` starts a band, and the rows of a tensor come in order. */
bool tensor_find_peak(struct model_tensor *, const struct engine *, size_t first_row, struct rows,
                      struct error *);
bool tensor_convert(struct model_tensor *, const struct engine *, size_t first_row, struct rows,
                    struct error *);
