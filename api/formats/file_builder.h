/* A safetensors file that is put together a tensor at a time, with each aligned to its type. */
#pragma once

#include "api/tensor/result.h"

enum { ALIGNMENTS = 4 }; /* of 8, 4, 2 and 1 bytes; the file has its tensors in that order */

/* The owner sets the account, and zeroes the rest. It copies all that it is given. */
struct file_builder {
    struct account *account;
    struct buffer listed, dims, names, metadata_text, data[ALIGNMENTS], header;
    size_t metadata_count;
    struct bytes pieces[1 + ALIGNMENTS];
    struct file file;
};

/* These leave a failure in the account's error. */
void builder_add_metadata(struct file_builder *, const char *prefix, struct bytes key,
                          struct bytes value);
/* Adds the tensor NAME, or NAME.PART if there is a part. Its bytes must follow. */
void builder_add_tensor(struct file_builder *, const struct entry *, const char *part);
void builder_add_bytes(struct file_builder *, struct bytes);

/* The file lies in the builder. Null on failure. */
const struct file *builder_finish(struct file_builder *);
