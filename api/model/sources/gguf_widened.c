#include "api/model/sources/gguf_widened.h"

#include "api/formats/gguf_types.h"

enum { LARGEST_BLOCK = 256 };

static bool is_quantized(const struct source_tensor *tensor)
{
    return tensor->entry.dtype == DTYPE_COUNT;
}

const struct source_tensor *first_quantized(const struct source *gguf, bool counts_published)
{
    for (size_t i = 0; i < gguf->tensor_count; i++) {
        const struct source_tensor *tensor = source_tensors(gguf)[i];
        if (is_quantized(tensor) &&
            (counts_published || !gguf_type_named(tensor->entry.type_name)->is_published))
            return tensor;
    }
    return NULL;
}

static const char *read_widened(const struct derived_source *derived, struct source_reader *reader,
                                const struct source_tensor *tensor, size_t offset, size_t size)
{
    const struct codec *codec = recipe_of(derived, tensor)->details;
    size_t widened_bytes = codec->block_values * sizeof(uint16_t); /* of a block */
    size_t first = offset / widened_bytes, blocks = divide_up(offset + size, widened_bytes) - first;
    const char *in =
        derived->inner->read(derived->inner, reader, inputs_of(derived, tensor)->tensor,
                             first * codec->block_bytes, blocks * codec->block_bytes);
    if (!in || !buffer_reserve(reader->account, &reader->widened, blocks * widened_bytes))
        return NULL;
    struct grids unchanged = {1, .scales = &(float){1}, .zero_points = &(float){0}};
    for (size_t block = 0; block < blocks; block++) {
        float floats[LARGEST_BLOCK];
        codec->widen_block((const uint8_t *)in + block * codec->block_bytes, floats);
        if (!derived->engine->kernels->restore_bfloat16(
                floats, codec->block_values, codec->block_values, &unchanged,
                reader->widened.data + block * widened_bytes)) {
            error_set(reader->account->error, NON_FINITE_INPUT, NULL,
                      "tensor %s has a scale that is NaN or infinite; the file is damaged",
                      tensor_name(tensor).text);
            return NULL;
        }
    }
    return reader->widened.data + offset % widened_bytes;
}

bool widen_gguf(struct derived_source *derived, const struct source *gguf,
                const struct engine *engine)
{
    derived_open(derived, gguf, engine);
    for (const struct shard *shard = gguf->shards; shard < gguf->shards + gguf->shard_count;
         shard++) {
        for (const struct source_tensor *tensor = shard->tensors;
             tensor < shard->tensors + shard->count; tensor++) {
            if (!is_quantized(tensor)) {
                derived_keep(derived, tensor);
                continue;
            }
            struct entry entry = {tensor->entry.name, "BF16", DTYPE_BFLOAT16, tensor->entry.dims,
                                  .rank = tensor->entry.rank};
            derived_add(
                derived, (struct source_tensor){entry, shard, .is_widened = true},
                (struct recipe){read_widened,
                                .details = gguf_type_named(tensor->entry.type_name)->codec});
            derived_add_input(derived, (struct input){.tensor = tensor});
        }
    }
    return derived_finish(derived);
}
