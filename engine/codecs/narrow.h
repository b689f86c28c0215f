/* Rounding values to float16 or bfloat16: to the nearest, with ties to even. */
#pragma once

#include "engine/kernels/kernels.h"

/* `out` may be the values' own place, and `loss` may be null. False if a result is not finite. */
bool narrow_values(const struct kernels *, struct span, enum dtype to, char *out,
                   struct squares *loss);
