/*
 * Where a model's weights come from: its tensors by name, and any rows of one. A folder and an
 * upload hold tensors as they are stored. A derived source computes its own from another's, as by
 * widening them. All are in sources/. A source knows no scheme and no family.
 */
#pragma once

#include "api/base/buffer.h"
#include "api/tensor/sink.h"
#include "engine/kernels/kernels.h"

struct source_tensor {
    struct entry entry; /* as its shard's header has it */
    const struct shard *shard;
    size_t number;      /* among all tensors: by shard, and then in the order of their bytes */
    bool is_widened;    /* it is stored as codes and scales */
    bool is_transposed; /* its last two dimensions are swapped, against the model in floats */
};

struct shard {
    size_t number;
    struct source_tensor *tensors; /* in the order of their bytes */
    size_t count;
    struct metadata *metadata;
    size_t metadata_count;
    bool is_extra; /* the model's index does not list it, so it is only copied */
    struct buffer storage;
};

/* Some rows of a tensor that were costly to get, and are kept for the next read. */
struct kept_rows {
    const struct source_tensor *tensor;
    size_t first, count;
    struct buffer bytes;
};

static inline bool has_rows(const struct kept_rows *kept, const struct source_tensor *tensor,
                            size_t first, size_t count)
{
    return kept->tensor == tensor && first >= kept->first &&
           first + count <= kept->first + kept->count;
}

/* What one thread reads with. It starts as source_reader() makes it. */
struct source_reader {
    struct account *account; /* which gets any error */
    struct buffer bytes;
    const struct shard *open_shard;
    int file;
    struct buffer scratch; /* the first derived source's */
};

/* Each derived source has its own in a reader, as it reads from another. */
struct scratch {
    struct kept_rows kept;
    struct buffer bytes;
    struct buffer next; /* holds the scratch of the source above */
};

/* What is known of a model beside its tensors. Each kind of source sets what it has. */
struct model_facts {
    struct bytes gguf_keys; /* their data is null unless the tensors are GGUF's */
    const char *folder;
    const struct folder *stored;          /* the folder as it was opened */
    const struct adapter_folder *adapter; /* that is merged into the weights; or null */
    const struct cJSON *config;
    struct bytes config_text; /* as it was saved, less any BOM and any quantization_config */
    const char *model_type, *text_model_type; /* null where it is not given */
    bool has_tied_head, is_widened;
    const struct cJSON *quantization_config; /* null if there is none */
};

typedef void tensor_visitor(void *context, const struct source_tensor *);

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
    /* Visits the stored tensors that one is made from. Null unless the source is derived. */
    void (*visit_stored)(const struct source *, const struct source_tensor *, tensor_visitor *,
                         void *context);
    const struct source *inner; /* that it is derived from; or null */
    struct model_facts facts;
    size_t stored_bytes; /* of all tensors */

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

/* Goes through all tensors in the order of their numbers. */
// NOLINTBEGIN(bugprone-macro-parentheses): the first argument is a name to declare
#define FOR_EACH_TENSOR(tensor, source)                                          \
    for (const struct source_tensor *tensor = source_next(source, NULL); tensor; \
         tensor = source_next(source, tensor))
// NOLINTEND(bugprone-macro-parentheses)
const struct source_tensor *source_next(const struct source *, const struct source_tensor *);

/* The tensor whose name is these three parts joined, or null. */
const struct source_tensor *source_find(const struct source *, struct bytes front,
                                        const char *middle, const char *end);

/* A module's weight, or else the tensor of that very name, such as a stack. */
static inline const struct source_tensor *source_find_module(const struct source *source,
                                                             struct bytes name)
{
    const struct source_tensor *weight = source_find(source, name, ".weight", "");
    return weight ? weight : source_find(source, name, "", "");
}

static inline void source_visit_stored(const struct source *source,
                                       const struct source_tensor *tensor, tensor_visitor *visit,
                                       void *context)
{
    if (source->visit_stored)
        source->visit_stored(source, tensor, visit, context);
    else
        visit(context, tensor);
}

static inline bool is_gguf(const struct source *source)
{
    return source->facts.gguf_keys.data;
}

static inline struct quotation tensor_name(const struct source_tensor *tensor)
{
    return quoted(bytes_of(tensor->entry.name));
}

static inline bool has_floats(const struct source_tensor *tensor)
{
    return tensor->entry.dtype >= DTYPE_FLOAT32 && tensor->entry.dtype <= DTYPE_BFLOAT16;
}

static inline size_t tensor_bytes(const struct source_tensor *tensor)
{
    return tensor->entry.end - tensor->entry.begin;
}

/* A row is the tensor's last dimension, whatever its rank. */
static inline size_t tensor_columns(const struct source_tensor *tensor)
{
    return tensor->entry.rank ? tensor->entry.dims[tensor->entry.rank - 1] : 1;
}

static inline size_t tensor_rows(const struct source_tensor *tensor)
{
    size_t rows = 1;
    for (size_t d = 0; d + 1 < tensor->entry.rank; d++)
        rows *= tensor->entry.dims[d];
    return rows;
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
