/* A scheme is what a user asks for by name: a codec, and the shape of its blocks. */
#pragma once

#include "api/base/error.h"
#include "engine/codecs/codec.h"

enum scheme_id {
    FP8_DYNAMIC,
    FP8_BLOCK,
    W8A8,
    W8A16,
    W4A16,
    W4A16_ASYM,
    NVFP4A16,
    MXFP4A16,
    BF16, /* which only widens, and has no codec */
    SCHEMES
};

enum { WHOLE_ROW = 0, GROUP_SIZE = 1 }; /* as a scheme's block_columns; the user gives the second */

struct scheme {
    const char *name;
    const struct codec *codec;
    size_t block_rows, block_columns;
    bool quantizes_activations; /* to the codes' type, at run time */
};

extern const struct scheme schemes[SCHEMES];

static inline bool only_widens(const struct scheme *scheme)
{
    return !scheme->codec;
}

/* Letter case does not matter. Null if there is none. */
const struct scheme *scheme_named(struct bytes name);

/* The names of a set of schemes, with a bit for each, for a message: scheme_names(set).text */
enum { ALL_SCHEMES = (1 << SCHEMES) - 1, QUANTIZED_SCHEMES = (1 << BF16) - 1 };
struct quotation scheme_names(unsigned set);

static inline unsigned scheme_bit(const struct scheme *scheme)
{
    return 1u << (scheme - schemes);
}
