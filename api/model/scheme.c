#include "api/model/scheme.h"

const struct scheme schemes[SCHEMES] = {
    [FP8_DYNAMIC] = {"FP8_DYNAMIC", &fp8_codec, 1, WHOLE_ROW, .quantizes_activations = true},
    [FP8_BLOCK] = {"FP8_BLOCK", &fp8_codec, 128, 128, .quantizes_activations = true},
    [W8A8] = {"W8A8", &int8_codec, 1, WHOLE_ROW, .quantizes_activations = true},
    [W8A16] = {"W8A16", &offset_int8_codec, 1, .block_columns = GROUP_SIZE},
    [W4A16] = {"W4A16", &int4_codec, 1, .block_columns = GROUP_SIZE},
    [W4A16_ASYM] = {"W4A16_ASYM", &asymmetric_int4_codec, 1, .block_columns = GROUP_SIZE},
    [NVFP4A16] = {"NVFP4A16", &nvfp4_codec, 1, .block_columns = 16},
    [MXFP4A16] = {"MXFP4A16", &mxfp4_codec, 1, .block_columns = 32},
    [BF16] = {.name = "BF16"},
    [Q8_0] = {"Q8_0", &q8_0_codec, .file_type = 7},
    [Q6_K] = {"Q6_K", &q6_k_codec, .file_type = 18},
    [Q5_K_M] = {"Q5_K_M", &q5_k_codec, .file_type = 17, .other_name = "Q5_K"},
    [Q4_K_M] = {"Q4_K_M", &q4_k_codec, .file_type = 15, .other_name = "Q4_K"},
    [Q4_K_S] = {"Q4_K_S", &q4_k_codec, .file_type = 14},
    [IQ4_XS] = {"IQ4_XS", &iq4_xs_codec, .file_type = 30},
    [Q4_0] = {"Q4_0", &q4_0_codec, .file_type = 2},
    [F16] = {"F16", &f16_codec, .file_type = 1},
    [GGUF_BF16] = {"BF16", &bf16_codec, .file_type = 32},
};

const struct scheme *scheme_named(struct bytes name)
{
    for (const struct scheme *scheme = schemes; scheme < schemes + SCHEMES; scheme++)
        if (bytes_is(name, scheme->name) ||
            (scheme->other_name && bytes_is(name, scheme->other_name)))
            return scheme;
    return NULL;
}

struct scheme_names scheme_names(unsigned set)
{
    struct scheme_names names;
    struct writer writer = WRITER_ON(names.text);
    for (const struct scheme *scheme = schemes; scheme < schemes + SCHEMES; scheme++)
        if (set & scheme_bit(scheme))
            write_choice(&writer, scheme->name);
    return names;
}
