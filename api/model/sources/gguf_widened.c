#include "api/model/sources/gguf_widened.h"

#include "api/formats/gguf/types.h"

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

static const char *read_widened(const struct reading *reading, size_t offset, size_t size)
{
    const struct block_codec *codec = reading->details;
    struct buffer *out = &reading->scratch->bytes;
    size_t widened_bytes = codec->block_values * sizeof(uint16_t); /* of a block */
    size_t first = offset / widened_bytes, blocks = divide_up(offset + size, widened_bytes) - first;
    const char *in = read_input(reading, reading->inputs->tensor, first * codec->block_bytes,
                                blocks * codec->block_bytes);
    if (!in || !buffer_reserve(reading->reader->account, out, blocks * widened_bytes))
        return NULL;
    struct grids unchanged = {1, .scales = &(float){1}, .zero_points = &(float){0}};
    for (size_t block = 0; block < blocks; block++) {
        float floats[SUPER_BLOCK];
        codec->widen_block(in + block * codec->block_bytes, floats);
        if (!reading->derived->engine->kernels->restore_bfloat16(
                floats, codec->block_values, codec->block_values, &unchanged,
                out->data + block * widened_bytes)) {
            error_set(reading->reader->account->error, NON_FINITE_INPUT, NULL,
                      "tensor %s has a scale that is NaN or infinite; the file is damaged",
                      tensor_name(reading->tensor).text);
            return NULL;
        }
    }
    return out->data + offset % widened_bytes;
}

const struct source *widen_gguf(struct source_chain *chain, const struct source *gguf)
{
    struct derived_source *derived = derived_open(chain, gguf);
    if (!derived)
        return NULL;
    derived->source.facts.is_widened = true;
    FOR_EACH_TENSOR (tensor, gguf) {
        if (!is_quantized(tensor)) {
            derived_keep(derived, tensor);
            continue;
        }
        struct entry entry = {tensor->entry.name, "BF16", DTYPE_BFLOAT16, tensor->entry.dims,
                              .rank = tensor->entry.rank};
        derived_add(derived, (struct source_tensor){entry, tensor->shard, .is_widened = true},
                    (struct recipe){read_widened, .details = codec_of_type(
                                                      gguf_type_named(tensor->entry.type_name))});
        derived_add_input(derived, (struct input){.tensor = tensor});
    }
    return derived_finish(derived);
}
