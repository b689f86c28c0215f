/* A format reads bytes into a sink and writes a result as bytes. It knows no operation or job. */
#pragma once

#include "api/formats/reply.h"
#include "api/params/params.h"
#include "api/tensor/sink.h"
#include "engine/kernels/kernels.h"

/* All that a decoder may touch. It is the first member of the decoder's own state. */
struct decoding {
    struct account *account;
    struct params *params; /* it reads them, and adds those that the body gives */
    struct sink *sink;
    const struct kernels *kernels;
};

struct decoder {
    size_t
        state_bytes; /* the caller zeroes them, and fills in the `struct decoding` at their front */
    bool (*feed)(struct decoding *, struct bytes); /* takes all of them, however they are cut */
    bool (*end)(struct decoding *);
};

struct encoder {
    /* Fills the reply, which borrows from the result. This is the last step that can fail. */
    bool (*open)(struct reply *, const struct result *);
    /* Where the reply continues: its next bytes, which replace the last ones; none at the end. */
    struct bytes (*next)(struct reply *);
};

enum { SNIFF_BYTES = 512 };

/* Raw values may happen to start like a file, but they never go on as its header does. */
enum likeness { UNLIKE, STARTS_ALIKE, HAS_ITS_HEADER };

struct format {
    const char *name, *media_type;
    const char *const *other_types; /* that mean the same; null, or a list that null ends */
    bool is_bare;                   /* it holds one tensor, and no parameter or other member */
    bool is_text;
    bool states_dtype; /* a body says what type its values are */
    /* Gets SNIFF_BYTES, or all of a shorter body. It may be null. */
    enum likeness (*recognises)(struct bytes prefix);
    const struct decoder *decoder;
    const struct decoder
        *path_decoder; /* in its place if there is a path; null if there is no need */
    const struct encoder *encoder;
};

extern const struct format json_format, raw_format, npy_format, safetensors_format, jsonl_format;
