/* A format reads bytes into the intake and writes a result as bytes, and knows no operation. */
#pragma once

#include "api/text.h"

struct job;

/* Keeps its state in job->decoder_state. */
struct decoder {
    bool (*open)(struct job *);
    bool (*feed)(struct job *, struct bytes); /* takes all of them, however they are cut */
    bool (*end)(struct job *);
};

/* Keeps its state in job->encoder_state. */
struct encoder {
    bool (*open)(struct job *); /* fills job->reply; the last step that can fail */
    /* Where the reply continues: its next bytes, which replace the last ones; none at the end. */
    struct bytes (*next)(struct job *);
};

enum { SNIFF_BYTES = 16, MAX_FORMATS = 8 };

struct format {
    const char *name, *media_type;
    bool is_bare; /* a reply holds the `output` tensor only */
    bool (*recognises)(
        struct bytes prefix); /* SNIFF_BYTES, or all of a shorter body; may be null */
    const struct decoder *decoder;
    const struct encoder *encoder;
};

/* In order of preference; null ends the list. */
extern const struct format *const formats[MAX_FORMATS + 1];
extern const struct format json_format, raw_format, npy_format, safetensors_format;

/* Ends a bare reply: the `output` tensor as a piece, and what else fits in headers. */
void reply_bare_output(struct job *);
