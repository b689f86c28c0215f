#include "api/formats/gguf_types.h"

const struct gguf_type gguf_types[] = {
    {"F32", 0, DTYPE_FLOAT32, .codec = NULL},
    {"F16", 1, DTYPE_FLOAT16, .codec = &f16_codec},
    {"BF16", 30, DTYPE_BFLOAT16, .codec = &bf16_codec},
    {"Q8_0", 8, DTYPE_COUNT, .codec = &q8_0_codec},
    {"Q6_K", 14, DTYPE_COUNT, .codec = &q6_k_codec},
    {"Q5_K", 13, DTYPE_COUNT, .codec = &q5_k_codec},
    {"Q5_1", 7, DTYPE_COUNT, .codec = &q5_1_codec},
    {"Q5_0", 6, DTYPE_COUNT, .codec = &q5_0_codec},
    {"Q4_K", 12, DTYPE_COUNT, .codec = &q4_k_codec},
    {"Q4_1", 3, DTYPE_COUNT, .codec = &q4_1_codec},
    {"Q4_0", 2, DTYPE_COUNT, .codec = &q4_0_codec},
    {"IQ4_NL", 20, DTYPE_COUNT, .codec = &iq4_nl_codec},
    {"IQ4_XS", 23, DTYPE_COUNT, .codec = &iq4_xs_codec},
    {"MXFP4", 39, DTYPE_COUNT, &gguf_mxfp4_codec, .is_published = true},
    {"I8", 24, DTYPE_INT8, .codec = NULL},
    {"I16", 25, DTYPE_INT16, .codec = NULL},
    {"I32", 26, DTYPE_INT32, .codec = NULL},
    {"I64", 27, DTYPE_INT64, .codec = NULL},
    {"F64", 28, DTYPE_FLOAT64, .codec = NULL},
    {0},
};

const struct gguf_type *gguf_type_with_id(uint64_t id)
{
    for (const struct gguf_type *type = gguf_types; type->name; type++)
        if (type->id == id)
            return type;
    return NULL;
}

const struct gguf_type *gguf_type_named(const char *name)
{
    for (const struct gguf_type *type = gguf_types; type->name; type++)
        if (!strcmp(type->name, name))
            return type;
    return NULL;
}

const struct gguf_type *gguf_type_of_codec(const struct codec *codec)
{
    for (const struct gguf_type *type = gguf_types; type->name; type++)
        if (type->codec == codec)
            return type;
    return NULL;
}
