/* safetensors: a length of eight bytes, a JSON header that long, and then the tensors' bytes. */
#pragma once

#include "api/job.h"

#define METADATA_KEY "__metadata__"
/* Only keys with this prefix are parameters, so that nobody's own metadata is taken for one. */
#define PARAM_PREFIX "quantd."
enum { LENGTH_BYTES = 8 };

extern const char *const safetensors_dtypes[DTYPE_COUNT];
extern const struct decoder safetensors_decoder;

/* A tensor that the request needs. Offsets count from the end of the header. */
struct segment {
    enum param param; /* PARAMS for the input */
    enum dtype dtype;
    size_t begin, end;
};

struct contents {
    size_t count, data_bytes;
    struct segment segments[PARAMS + 1]; /* by offset */
};

/* Checks a header, sets the parameters of its metadata and the intake's shape, and picks tensors.
 */
bool safetensors_read_header(struct job *, struct bytes header, struct contents *);
