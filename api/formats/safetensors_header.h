/* safetensors: a length of eight bytes, a JSON header that long, and then the tensors' bytes. */
#pragma once

#include "api/base/buffer.h"
#include "api/tensor/sink.h"

#define METADATA_KEY "__metadata__"
enum { LENGTH_BYTES = 8 };

/* A header that has been read. It starts zeroed. */
struct safetensors_header {
    struct index index;
    size_t data_bytes;
    struct buffer entries, dims;
    struct buffer metadata, tree; /* the index's text lies in these two */
};

/* Refuses the length that a file starts with, if it is none or past our limit. */
bool safetensors_check_length(size_t length, struct error *);
/* Refuses a header whose tensors repeat a name, overlap, or leave gaps. */
bool safetensors_read_header(struct account *, struct bytes json, struct safetensors_header *);
/* Fills an empty buffer with all that comes before the data. */
bool safetensors_write_header(struct account *, struct index, struct buffer *);
