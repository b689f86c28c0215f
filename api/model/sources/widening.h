/* The recipe that makes weights of codes: each code times its scale, rounded to bfloat16. */
#pragma once

#include "api/model/sources/derived.h"
#include "api/model/sources/stored_formats.h"

/* The tensors that a quantized weight is stored as. It may lack all but the first two. */
enum stored_part {
    STORED_CODES,
    STORED_SCALES,
    STORED_ZERO_POINTS,
    STORED_GLOBAL_SCALE,
    STORED_SHAPE,
    STORED_PARTS
};

enum { ZERO_POINTS_A_WORD = 8 }; /* of as many rows, in one column of blocks */

struct recipe widening_recipe(const struct stored_format *);
/* Makes the parts the inputs of the tensor that was just added with that recipe. */
void add_stored_parts(struct derived_source *,
                      const struct source_tensor *const parts[STORED_PARTS]);

/* Whether scales are stored as E8M0: a byte each, which is a power of two. */
static inline bool holds_exponents(const struct source_tensor *scales)
{
    return scales->entry.dtype == DTYPE_UINT8 || !strcmp(scales->entry.type_name, "F8_E8M0");
}
