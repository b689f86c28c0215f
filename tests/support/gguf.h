/* Small GGUF files, and reading those that come back. */
#pragma once

#include "api/formats/gguf/header.h"
#include "tests/support/blob.h"

/*
 * Keys are words like `general.architecture=llama`, whose value is a uint32 if it starts with a
 * digit. Tensors are as for shard_file(), in F32, F16 or BF16.
 */
struct blob gguf_file(const char *keys, const char *tensors);
#define LLAMA_KEYS "general.architecture=llama llama.block_count=1 "

/* It must stay where it is. */
struct opened_gguf {
    struct budget budget;
    struct error error;
    struct account account;
    struct gguf_header header;
    struct bytes data;
};
void gguf_open(struct opened_gguf *, struct blob file);
void gguf_close(struct opened_gguf *);
#define SCOPED_GGUF __attribute__((cleanup(gguf_close))) struct opened_gguf

/* The first two abort if there is none of that name. */
const struct entry *gguf_entry(const struct opened_gguf *, const char *name);
struct bytes gguf_tensor(const struct opened_gguf *, const char *name);
struct gguf_key gguf_key(const struct opened_gguf *, const char *name);
