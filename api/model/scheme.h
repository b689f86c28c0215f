/* A scheme is what a user asks for by name: a container, a codec, and the shape of its blocks. */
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
    /* The rest write GGUF. */
    Q8_0,
    Q6_K,
    Q5_K_M,
    Q4_K_M,
    Q4_K_S,
    IQ4_XS,
    Q4_0,
    F16,
    GGUF_BF16, /* what BF16 stands for there */
    SCHEMES
};

enum { WHOLE_ROW = 0, GROUP_SIZE = 1 }; /* special values of a scheme's block_columns */

struct scheme {
    const char *name;
    const struct codec *codec;
    size_t block_rows, block_columns;
    bool quantizes_activations; /* to the codes' type, at run time */
    /* For GGUF. Some tensors get another codec than the scheme's own. */
    unsigned file_type;
    const char *other_name;
};

extern const struct scheme schemes[SCHEMES];

static inline bool is_for_gguf(const struct scheme *scheme)
{
    return scheme->file_type;
}

static inline bool only_widens(const struct scheme *scheme)
{
    return !scheme->codec;
}

/* Letter case does not matter. Null if there is none. */
const struct scheme *scheme_named(struct bytes name);

/* The names of a set of schemes, with a bit for each, for a message: scheme_names(set).text */
enum {
    ALL_SCHEMES = (1 << GGUF_BF16) - 1,
    FOLDER_SCHEMES = (1 << BF16) - 1,
    GGUF_SCHEMES = ALL_SCHEMES & ~FOLDER_SCHEMES
};
struct scheme_names {
    char text[160];
};
struct scheme_names scheme_names(unsigned set);

#define SCHEME_BIT(id) (1u << (id)) /* for tables */

static inline unsigned scheme_bit(const struct scheme *scheme)
{
    return SCHEME_BIT(scheme - schemes);
}
