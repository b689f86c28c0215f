/* The header of a GGUF file: its keys, then its list of tensors. Their data follows, aligned. */
#pragma once

#include "api/formats/gguf/keys.h"
#include "api/tensor/sink.h"

enum {
    MAX_GGUF_HEADER = 128 << 20, /* bytes */
    MAX_GGUF_KEYS = 1 << 16,
    MAX_GGUF_TENSORS = 1 << 17,
    MAX_GGUF_NAME = 127, /* bytes, of a tensor */
    MAX_GGUF_RANK = 4,
    MAX_GGUF_ALIGNMENT = 1 << 20,
};

static inline bool starts_as_gguf(struct bytes prefix)
{
    return same_bytes(bytes_take(&prefix, strlen(GGUF_MAGIC)), bytes_of(GGUF_MAGIC));
}

/* A header that is being read. It starts zeroed, and must stay where it is. */
struct gguf_header {
    /* Set once the header is whole. The index has dimensions in row-major order. */
    bool is_whole;
    struct index index;
    size_t data_start, data_bytes, alignment; /* fewer than `alignment` bytes may follow the data */

    struct buffer text, entries;
    size_t checked; /* bytes of the text */
    size_t key_count, keys_left, strings_left, tensor_count, tensors_left, keys_end;
};

/* Takes a file's bytes, cut anywhere, up to the start of its data. */
bool gguf_read_header(struct account *, struct gguf_header *, struct bytes *);

/* Of the data, by the keys. */
size_t gguf_alignment(struct bytes keys);
