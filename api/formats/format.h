/* A format reads bytes into a sink and writes a result as bytes. It knows no operation or job. */
#pragma once

#include "api/formats/reply.h"
#include "api/params/params.h"
#include "api/tensor/sink.h"
#include "engine/kernels/kernels.h"

/* All that a decoder may touch. It is the first member of the decoder's own state. */
struct decoding {
    struct account *account;
    struct params *params; /* the decoder reads and adds to the parameters */
    struct sink *sink;
    const struct kernels *kernels;
};

struct decoder {
    /* The caller zeroes this many bytes, and fills in the `struct decoding` at their front. */
    size_t state_bytes;
    bool (*feed)(struct decoding *, struct bytes); /* takes all of them, however they are cut */
    bool (*end)(struct decoding *);
};

struct encoder {
    /* Fills the reply, which borrows from the result. This is the last step that can fail. */
    bool (*open)(struct reply *, const struct result *);
    /* For a reply that `continues`: makes its next piece in place of the last. Empty at the end. */
    struct bytes (*next)(struct reply *);
};

enum { SNIFF_BYTES = 512 };

/* How much a body resembles a format. Raw values may start alike, but never have its header. */
enum likeness { UNLIKE, STARTS_ALIKE, HAS_ITS_HEADER };

struct format {
    const char *name, *media_type;
    const char *const *other_types; /* that mean the same; null, or a list that null ends */
    bool replies_in_kind;           /* no other format can hold what such a body holds */
    bool is_bare;                   /* it holds one tensor, and no parameter or other member */
    bool is_text;
    bool states_dtype; /* a body says what type its values are */
    /* Gets SNIFF_BYTES, or all of a shorter body. It may be null. */
    enum likeness (*recognises)(struct bytes prefix);
    const struct decoder *decoder;
    /* Replaces `decoder` when input_path or id_path is given. Null if those do not apply. */
    const struct decoder *path_decoder;
    const struct encoder *encoder;
};

extern const struct format json_format, raw_format, npy_format, safetensors_format, jsonl_format,
    gguf_format;
