/* Growing byte strings, and tensors written as files. */
#pragma once

#include "api/base/text.h"

/* From malloc, with a NUL after the end. */
struct blob {
    char *data;
    size_t size;
};

void blob_add(struct blob *, const void *data, size_t size);
void blob_printf(struct blob *, const char *format, ...) PRINTF_LIKE(2, 3);
void blob_free(struct blob *);
#define SCOPED_BLOB __attribute__((cleanup(blob_free))) struct blob

static inline struct bytes blob_bytes(struct blob blob)
{
    return (struct bytes){blob.data ? blob.data : "", blob.size};
}

#define ARRAY_BYTES(array) ((struct bytes){(const char *)(array), sizeof(array)})
#define BYTES_OF(type, ...) ARRAY_BYTES(((type[]){__VA_ARGS__}))

struct blob read_file(const char *path);
struct blob random_floats(uint64_t seed, size_t count); /* in [-4, 4] */
struct blob npy_file(int version, const char *header, struct bytes values);
struct blob safetensors_file(const char *header, struct bytes data);
struct blob gzipped(struct bytes, bool zlib_wrapper);
/* A matrix of float32 in the format of this name. */
struct blob matrix_file(const char *format, struct bytes floats, size_t columns);
/* What follows a safetensors header. */
struct bytes safetensors_data(struct blob);
