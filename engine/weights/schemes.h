/* The schemes of the compressed-tensors format that need no calibration data. */
#pragma once

#include "engine/kernels/kernels.h"

struct weight_scheme {
    const char *name;
    enum dtype codes; /* int4, int8, E4M3 or E2M1 */
    enum weight_rule rule;
    size_t block_rows, block_columns; /* that share a scale; 0 columns for a whole row */
    bool takes_group_size;            /* in place of `block_columns` */
    bool is_offset_binary;            /* its integers are stored with half their range added */
    /* What a search multiplies a range by. The first is 1, and a 0 ends the list. */
    const float *candidates;

    /* The format's own words. `activations` is null where they stay as they are. */
    const char *format, *strategy, *activations;
};

/* A null name ends the list. */
extern const struct weight_scheme weight_schemes[];

/* Whether its codes are stored as `weight_packed`, in words of several. */
static inline bool scheme_packs(const struct weight_scheme *scheme)
{
    return scheme->is_offset_binary || is_packed(scheme->codes);
}
