#include "api/model/scheme.h"

const struct scheme schemes[SCHEMES] = {
    [FP8_DYNAMIC] = {"FP8_DYNAMIC", &fp8_codec, 1, WHOLE_ROW, true},
    [FP8_BLOCK] = {"FP8_BLOCK", &fp8_codec, 128, 128, true},
    [W8A8] = {"W8A8", &int8_codec, 1, WHOLE_ROW, true},
    [W8A16] = {"W8A16", &offset_int8_codec, 1, GROUP_SIZE, false},
    [W4A16] = {"W4A16", &int4_codec, 1, GROUP_SIZE, false},
    [W4A16_ASYM] = {"W4A16_ASYM", &asymmetric_int4_codec, 1, GROUP_SIZE, false},
    [NVFP4A16] = {"NVFP4A16", &nvfp4_codec, 1, 16, false},
    [MXFP4A16] = {"MXFP4A16", &mxfp4_codec, 1, 32, false},
    [BF16] = {.name = "BF16"},
};

const struct scheme *scheme_named(struct bytes name)
{
    for (const struct scheme *scheme = schemes; scheme < schemes + SCHEMES; scheme++)
        if (bytes_is(name, scheme->name))
            return scheme;
    return NULL;
}

struct quotation scheme_names(unsigned set)
{
    struct quotation names;
    struct writer writer = WRITER_ON(names.text);
    for (const struct scheme *scheme = schemes; scheme < schemes + SCHEMES; scheme++)
        if (set & scheme_bit(scheme))
            write_choice(&writer, scheme->name);
    return names;
}
