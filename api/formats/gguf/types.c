#include "api/formats/gguf/types.h"

#include "engine/codecs/groups.h"

#define BY(name, codec_name)                       \
    {                                              \
        name, &(codec_name).codec, .block_rows = 1 \
    }

const struct gguf_type gguf_types[] = {
    {BY("F32", f32_codec), 0, .dtype = DTYPE_FLOAT32},
    {BY("F16", f16_codec), 1, .dtype = DTYPE_FLOAT16},
    {BY("BF16", bf16_codec), 30, .dtype = DTYPE_BFLOAT16},
    {BY("Q8_0", q8_0_codec), 8, .dtype = DTYPE_COUNT},
    {BY("Q6_K", q6_k_codec), 14, DTYPE_COUNT, .fallback = "Q8_0"},
    {BY("Q5_K", q5_k_codec), 13, DTYPE_COUNT, .fallback = "Q5_1"},
    {BY("Q5_1", q5_1_codec), 7, .dtype = DTYPE_COUNT},
    {BY("Q5_0", q5_0_codec), 6, .dtype = DTYPE_COUNT},
    {BY("Q4_K", q4_k_codec), 12, DTYPE_COUNT, .fallback = "Q5_0"},
    {BY("Q4_1", q4_1_codec), 3, .dtype = DTYPE_COUNT},
    {BY("Q4_0", q4_0_codec), 2, .dtype = DTYPE_COUNT},
    {BY("IQ4_NL", iq4_nl_codec), 20, .dtype = DTYPE_COUNT},
    {BY("IQ4_XS", iq4_xs_codec), 23, DTYPE_COUNT, .fallback = "IQ4_NL"},
    {BY("Q3_K", q3_k_codec), 11, DTYPE_COUNT, .fallback = "Q4_0"},
    {BY("IQ3_S", iq3_s_codec.block), 21, DTYPE_COUNT, .fallback = "IQ4_NL"},
    {BY("IQ3_XXS", iq3_xxs_codec.block), 18, DTYPE_COUNT, "IQ4_NL", .needs_importance = true},
    {BY("Q2_K", q2_k_codec), 10, DTYPE_COUNT, .fallback = "Q4_0"},
    {BY("IQ2_S", iq2_s_codec.block), 22, DTYPE_COUNT, "IQ4_NL", .needs_importance = true},
    {BY("IQ2_XS", iq2_xs_codec.block), 17, DTYPE_COUNT, "IQ4_NL", .needs_importance = true},
    {BY("IQ2_XXS", iq2_xxs_codec.block), 16, DTYPE_COUNT, "IQ4_NL", .needs_importance = true},
    {BY("MXFP4", gguf_mxfp4_codec), 39, DTYPE_COUNT, .is_published = true},
    {{.name = "I8"}, 24, .dtype = DTYPE_INT8},
    {{.name = "I16"}, 25, .dtype = DTYPE_INT16},
    {{.name = "I32"}, 26, .dtype = DTYPE_INT32},
    {{.name = "I64"}, 27, .dtype = DTYPE_INT64},
    {{.name = "F64"}, 28, .dtype = DTYPE_FLOAT64},
    {.base.name = NULL},
};

const struct gguf_type *gguf_type_with_id(uint64_t id)
{
    for (const struct gguf_type *type = gguf_types; type->base.name; type++)
        if (type->id == id)
            return type;
    return NULL;
}

const struct gguf_type *gguf_type_named(const char *name)
{
    for (const struct gguf_type *type = gguf_types; type->base.name; type++)
        if (bytes_is(bytes_of(name), type->base.name))
            return type;
    return NULL;
}
