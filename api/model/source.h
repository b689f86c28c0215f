/*
 * Where a model's weights come from: its tensors by name, and any rows of one. A folder and an
 * upload are the two kinds, in sources/. A source knows no scheme and no family.
 */
#pragma once

#include "api/base/buffer.h"
#include "api/tensor/sink.h"
#include "engine/kernels/kernels.h"

struct source_tensor {
    struct entry entry; /* as its shard's header has it */
    const struct shard *shard;
    size_t number; /* among all tensors: by shard, and then in the order of their bytes */
};

struct shard {
    struct source_tensor *tensors; /* in the order of their bytes */
    size_t count;
    struct metadata *metadata;
    size_t metadata_count;
    bool is_extra; /* the model's index does not list it, so it is only copied */
    struct buffer storage;
};

/* What one thread reads with. It starts as source_reader() makes it. */
struct source_reader {
    struct account *account; /* which gets any error */
    struct buffer bytes;
    const struct shard *open_shard;
    int file;
};

/* What config.json says of a model. An upload has none, and leaves this zeroed. */
struct model_facts {
    const char *model_type, *text_model_type; /* null where it is not given */
    bool has_tied_head;
};

/* The first member of each kind of source. Once it is sorted, any thread may read from it. */
struct source {
    struct account *account;
    bool is_whole;        /* it has every shard of the model */
    size_t bytes_at_once; /* that are best read in one call */
    /* How many of a tensor's bytes, from its first, have arrived. */
    size_t (*available)(const struct source *, const struct source_tensor *);
    /* Some of those bytes, valid until the reader's next call. Null on failure. */
    const char *(*read)(const struct source *, struct source_reader *, const struct source_tensor *,
                        size_t offset, size_t size);
    struct model_facts facts;

    struct shard *shards;
    size_t shard_count, tensor_count;
    struct buffer shard_storage, by_name;
};

/* A kind of source calls these three in turn, and the second for each shard. */
bool source_make_room(struct source *, size_t most_shards);
/* Copies what it needs of a header. */
bool source_add_shard(struct source *, struct index);
/* Refuses a name that is there twice. */
bool source_sort(struct source *);

/* All tensors, by name. */
static inline const struct source_tensor *const *source_tensors(const struct source *source)
{
    return BUFFER_ITEMS(&source->by_name, const struct source_tensor *const);
}

/* The tensor whose name is these three parts joined, or null. */
const struct source_tensor *source_find(const struct source *, struct bytes front,
                                        const char *middle, const char *end);

static inline size_t tensor_bytes(const struct source_tensor *tensor)
{
    return tensor->entry.end - tensor->entry.begin;
}

/* A row is the tensor's last dimension, whatever its rank. */
static inline size_t tensor_columns(const struct source_tensor *tensor)
{
    return tensor->entry.rank ? tensor->entry.dims[tensor->entry.rank - 1] : 1;
}

static inline struct source_reader source_reader(struct account *account)
{
    return (struct source_reader){account, .file = -1};
}
void source_reader_close(struct source_reader *);

/* For a tensor of numbers: some rows in its own type, valid until the reader's next call. */
bool source_fetch_rows(const struct source *, struct source_reader *, const struct source_tensor *,
                       size_t first_row, size_t rows, struct span *);
/* The same as float32. */
bool source_fetch_floats(const struct source *, struct source_reader *, const struct kernels *,
                         const struct source_tensor *, size_t first_row, size_t rows, float *out);
