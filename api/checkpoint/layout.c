#include "api/checkpoint/layout.h"

#include <stdlib.h>

#include "api/checkpoint/quantization_config.h"

enum { LONGEST_SUFFIX = 16 };

/* An entry of the new shard while it is being placed. */
struct placing {
    struct entry entry;
    const struct entry **owner;
    size_t width; /* of one value, in bytes */
};

/* What a converted tensor has in place of itself. It has no such output if the suffix is null. */
struct output {
    const char *suffix;
    enum dtype dtype;
    size_t rank, dims[2];
};

static struct output describe(const struct matrix_plan *plan, size_t output)
{
    const struct weight_scheme *scheme = plan->scheme;
    size_t across = plan->columns / plan->block_columns;
    bool is_fp4 = scheme->codes == DTYPE_E2M1;
    enum dtype word = scheme->is_offset_binary ? DTYPE_INT32 : is_fp4 ? DTYPE_UINT8 : scheme->codes;
    const struct output outputs[OUTPUTS] = {
        [CODES] = {scheme_packs(scheme) ? "_packed" : "",
                   word,
                   2,
                   {plan->rows, dtype_count(word, matrix_part_bytes(plan, CODES, 1))}},
        [SCALES] = {"_scale",
                    matrix_scale_type(plan),
                    2,
                    {plan->rows / scheme->block_rows, across}},
        [ZERO_POINTS] = {scheme->rule == WEIGHTS_ASYMMETRIC ? "_zero_point" : NULL,
                         DTYPE_INT32,
                         2,
                         {divide_up(plan->rows, ZERO_POINTS_PER_WORD), across}},
        [GLOBAL_SCALE] = {scheme->rule == WEIGHTS_NVFP4 ? "_global_scale" : NULL,
                          DTYPE_FLOAT32,
                          1,
                          {1}},
        [WEIGHT_SHAPE] = {scheme->is_offset_binary ? "_shape" : NULL, DTYPE_INT64, 1, {2}},
    };
    return outputs[output];
}

const void *fixed_output(const struct model_tensor *tensor, size_t output)
{
    assert(output == GLOBAL_SCALE || output == WEIGHT_SHAPE);
    return output == GLOBAL_SCALE ? (const void *)&tensor->plan.global_scale : tensor->entry.dims;
}

static struct placing placing_of(struct entry entry, const struct entry **owner)
{
    struct shape shape = shape_of(entry.dims, entry.rank);
    size_t count = shape_count(&shape, 0);
    return (struct placing){entry, owner, count ? (entry.end - entry.begin) / count : 0};
}

/* The widest types go first, so that every tensor is aligned to its own. */
static int by_place(const void *a, const void *b)
{
    const struct placing *x = a, *y = b;
    return x->width != y->width ? (x->width < y->width) - (x->width > y->width)
                                : strcmp(x->entry.name, y->entry.name);
}

/* Names and dimensions go to `storage`, which has room. */
static struct placing *add_outputs(struct model_tensor *tensor, struct placing *next,
                                   struct buffer *storage)
{
    for (size_t i = 0; i < OUTPUTS; i++) {
        struct output output = describe(&tensor->plan, i);
        if (!output.suffix)
            continue;
        size_t *dims = memcpy(storage->data + storage->size, output.dims, sizeof output.dims);
        char *name = (char *)(dims + COUNT_OF(output.dims)),
             *end = stpcpy(stpcpy(name, tensor->entry.name), output.suffix);
        storage->size = divide_up((size_t)(end + 1 - storage->data), sizeof *dims) * sizeof *dims;
        size_t bytes = dtype_bytes(output.dtype, dims[0] * (output.rank > 1 ? dims[1] : 1));
        *next++ =
            placing_of((struct entry){name, NULL, output.dtype, dims, output.rank, .end = bytes},
                       &tensor->outputs[i]);
    }
    return next;
}

bool shard_lay_out(struct model *model, struct shard *shard)
{
    size_t most = 0, text_bytes = 0;
    for (const struct model_tensor *t = shard->tensors; t < shard->tensors + shard->count; t++) {
        size_t outputs = 0;
        for (size_t i = 0; !t->reason && i < OUTPUTS; i++)
            outputs += describe(&t->plan, i).suffix != NULL;
        most += t->reason ? 1 : outputs;
        text_bytes += outputs * (strlen(t->entry.name) + LONGEST_SUFFIX + 3 * sizeof(size_t));
    }
    struct buffer scratch = {0}, *storage = &shard->output_storage;
    if (!write_quantization_config(model, shard, 1, &shard->config) ||
        !buffer_extend_zeroed(model->account, &shard->config, 1) ||
        !buffer_reserve(model->account, storage, most * sizeof(struct entry) + text_bytes) ||
        !buffer_reserve(model->account, &scratch, most * sizeof(struct placing)))
        return false;
    storage->size = most * sizeof(struct entry);
    struct placing *all = BUFFER_ITEMS(&scratch, struct placing), *end = all;
    for (struct model_tensor *t = shard->tensors; t < shard->tensors + shard->count; t++) {
        if (t->reason)
            *end++ = placing_of(t->entry, &t->outputs[CODES]);
        else
            end = add_outputs(t, end, storage);
    }
    shard->metadata[shard->metadata_count] = (struct metadata){CONFIG_METADATA, shard->config.data};
    shard->output = (struct index){BUFFER_ITEMS(storage, struct entry), (size_t)(end - all),
                                   shard->metadata, shard->metadata_count + 1};
    qsort(all, shard->output.count, sizeof *all, by_place);
    for (size_t i = 0, offset = 0; i < shard->output.count;
         offset = shard->output.entries[i++].end) {
        struct entry *entry = &shard->output.entries[i];
        *entry = all[i].entry;
        entry->end = offset + (entry->end - entry->begin);
        entry->begin = offset;
        *all[i].owner = entry;
    }
    buffer_free(model->account, &scratch);
    return true;
}

size_t shard_bytes_in(const struct shard *shard)
{
    return shard->count ? shard->tensors[shard->count - 1].entry.end : 0;
}

size_t shard_bytes_out(const struct shard *shard)
{
    return shard->output.count ? shard->output.entries[shard->output.count - 1].end : 0;
}
