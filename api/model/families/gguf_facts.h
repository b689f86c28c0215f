/* What llama-quantize does differently for some architectures, by their names in GGUF. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Lists are words with spaces between. A word matches anywhere in a name, or with ^ at its start.
 */
struct gguf_exception {
    const char *architectures; /* null for all */
    const char *tensors;       /* null ends a table */
};
extern const struct gguf_exception left_as_floats[], kept_in_8_bits[];

extern const struct gguf_trait {
    const char *architectures;   /* null ends the table */
    size_t layers_of_70_billion; /* that many layers show a model of this size */
    bool needs_shared_key_heads; /* for that, too */
    bool has_falcons_mix;
    bool is_tower; /* its file holds no text model */
} gguf_traits[];
