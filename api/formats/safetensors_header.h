/* safetensors: a length of eight bytes, a JSON header that long, and then the tensors' bytes. */
#pragma once

#include "api/base/json_members.h"
#include "api/tensor/sink.h"

#define METADATA_KEY "__metadata__"
enum { LENGTH_BYTES = 8, MAX_SAFETENSORS_HEADER = 100000000 /* the format's own limit */ };

/* A header that is being read. It starts zeroed, and must stay where it is. */
struct safetensors_header {
    /* Set once the header is whole. */
    bool is_whole;
    struct index index;
    size_t data_start, data_bytes;

    size_t length, received; /* the second counts the length's own bytes too */
    struct json_members members;
    struct buffer entries, dims, entry_text, metadata, metadata_text, arena;
};

/*
 * Takes a file's bytes, cut anywhere, up to the end of its header. Refuses a header whose tensors
 * repeat a name, overlap, or leave gaps.
 */
bool safetensors_read_header(struct account *, struct safetensors_header *, struct bytes *);
/* Frees the names and the metadata of a whole header. The entries stay. */
void safetensors_drop_text(struct account *, struct safetensors_header *);

/* Fills an empty buffer with all that comes before the data. */
bool safetensors_write_header(struct account *, struct index, struct buffer *);
