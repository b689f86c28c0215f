/* llama.cpp's first form of an importance matrix (.dat), seen as the GGUF file that replaced it. */
#pragma once

#include "api/base/buffer.h"
#include "api/tensor/sink.h"

/* In GGUF, this follows the name of the matrix whose sums of squares a tensor holds. */
#define SUMS_SUFFIX ".in_sum2"

/* It starts zeroed, and holds what an index points to. */
struct old_importance {
    struct buffer entries, labels, keys;
};

bool starts_as_old_importance(struct bytes prefix);
bool old_importance_read(struct old_importance *, struct account *, int file, size_t size,
                         struct index *);
