/* The types of tensors in a GGUF file that quantd knows. */
#pragma once

#include "engine/codecs/codec.h"

struct gguf_type {
    const char *name;
    uint32_t id;
    enum dtype dtype;          /* DTYPE_COUNT if it is quantized */
    const struct codec *codec; /* null if quantd does not write it */
    bool is_published; /* some models come in no wider form, so such a tensor may be copied */
};

/* A null name ends the list. */
extern const struct gguf_type gguf_types[];

/* These are null if there is none. */
const struct gguf_type *gguf_type_with_id(uint64_t id);
const struct gguf_type *gguf_type_named(const char *name);
const struct gguf_type *gguf_type_of_codec(const struct codec *);
