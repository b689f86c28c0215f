/* The metadata of a GGUF file: typed values under keys, as the bytes that they are stored in. */
#pragma once

#include "api/base/buffer.h"

#define GGUF_MAGIC "GGUF"

enum gguf_value_type {
    GGUF_UINT8,
    GGUF_INT8,
    GGUF_UINT16,
    GGUF_INT16,
    GGUF_UINT32,
    GGUF_INT32,
    GGUF_FLOAT32,
    GGUF_BOOL,
    GGUF_STRING,
    GGUF_ARRAY,
    GGUF_UINT64,
    GGUF_INT64,
    GGUF_FLOAT64,
    GGUF_VALUE_TYPES
};

/* The bytes of one value of each type; 0 for a string or an array. */
extern const uint8_t gguf_value_bytes[GGUF_VALUE_TYPES];

/* Takes a little-endian number of up to 8 bytes, which must be there. */
static inline uint64_t take_number(struct bytes *bytes, size_t size)
{
    uint64_t number = 0;
    memcpy(&number, bytes_take(bytes, size).data, size);
    return number;
}

struct gguf_key {
    struct bytes whole, name;
    enum gguf_value_type type; /* of its value, or of each value of its array */
    size_t count;
    struct bytes values;
};

/* These read keys that are known to be sound. */
struct gguf_key gguf_take_key(struct bytes *keys);
/* A key that is absent has a count of 0. */
struct gguf_key gguf_find(struct bytes keys, struct bytes prefix, const char *name);
/* A key's first value; or `absent`, if it has none of that kind. */
uint64_t gguf_integer(struct gguf_key, uint64_t absent);
struct bytes gguf_text(struct gguf_key);

/* Appends keys to a buffer. A failure stays in the account's error, to be checked at the end. */
struct gguf_writer {
    struct account *account;
    struct buffer *out;
    const char *prefix; /* of the next keys' names; may be null */
};

void gguf_put_bytes(struct gguf_writer *, struct bytes);
void gguf_put_number(struct gguf_writer *, uint64_t, size_t size);
void gguf_put_string(struct gguf_writer *, struct bytes);
/* A header is its start, then its keys, and then its tensors. `dims` are in row-major order. */
void gguf_put_start(struct gguf_writer *, size_t tensors, size_t keys);
void gguf_put_tensor(struct gguf_writer *, const char *name, const size_t *dims, size_t rank,
                     uint32_t type_id, size_t offset);
/* For any type but a string or an array. */
void gguf_add_number(struct gguf_writer *, const char *name, enum gguf_value_type, double);
void gguf_add_text(struct gguf_writer *, const char *name, struct bytes);
/* Its values must be put next. */
void gguf_add_array(struct gguf_writer *, const char *name, enum gguf_value_type, size_t count);
