/* The types of tensors in a GGUF file that quantd knows. */
#pragma once

#include "api/base/text.h"
#include "engine/codecs/blocks.h"

struct gguf_type {
    struct tensor_type base;
    uint32_t id;
    enum dtype dtype;      /* DTYPE_COUNT if it is quantized */
    const char *fallback;  /* for a row that its blocks do not divide; null for F16 */
    bool is_published;     /* some models come in no wider form, so such a tensor may be copied */
    bool needs_importance; /* without it, a layer in this type is all but useless */
};

/* A null name ends the list. */
extern const struct gguf_type gguf_types[];

/* These are null if there is none. Letter case does not matter. */
const struct gguf_type *gguf_type_with_id(uint64_t id);
const struct gguf_type *gguf_type_named(const char *name);

static inline const struct block_codec *codec_of_type(const struct gguf_type *type)
{
    return (const struct block_codec *)type->base.codec;
}
