#include "api/model/gguf/upright.h"

#include "api/formats/gguf/types.h"
#include "api/model/sources/rearranged.h"

enum { CODE_BYTES = GGUF_BLOCK / 2, BLOCK_BYTES = 1 + CODE_BYTES };

/* A stored byte has two neighbours. GGUF's byte i has the codes i and i + 16. */
static void repack_block(const uint8_t *restrict in, uint8_t *restrict out)
{
    for (size_t i = 0; i < CODE_BYTES / 2; i++) {
        out[2 * i] = (uint8_t)((in[i] & 15) | in[i + CODE_BYTES / 2] << 4);
        out[2 * i + 1] = (uint8_t)(in[i] >> 4 | (in[i + CODE_BYTES / 2] & 0xf0));
    }
}

static const char *read_blocks(const struct reading *reading, size_t offset, size_t size)
{
    size_t first = offset / BLOCK_BYTES, count = divide_up(offset + size, BLOCK_BYTES) - first;
    struct buffer *out = &reading->scratch->bytes;
    const char *exponents = read_input(reading, reading->inputs[1].tensor, first, count);
    if (!exponents || !buffer_reserve(reading->reader->account, out, count * BLOCK_BYTES))
        return NULL;
    if (memchr(exponents, UINT8_MAX, count)) {
        error_set(reading->reader->account->error, NON_FINITE_INPUT, NULL,
                  "tensor %s has a scale that is NaN; the checkpoint is damaged",
                  tensor_name(reading->inputs[1].tensor).text);
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        out->data[i * BLOCK_BYTES] = exponents[i];
    const char *codes =
        read_input(reading, reading->inputs->tensor, first * CODE_BYTES, count * CODE_BYTES);
    for (size_t i = 0; codes && i < count; i++)
        repack_block((const uint8_t *)codes + i * CODE_BYTES,
                     (uint8_t *)out->data + i * BLOCK_BYTES + 1);
    return codes ? out->data + offset % BLOCK_BYTES : NULL;
}

/* Finds the codes and the scales that a tensor is one of. The widening refuses an unsound pair. */
static bool find_pair(const struct source *source, const struct source_tensor *tensor,
                      const struct source_tensor *pair[2])
{
    struct bytes name = bytes_of(tensor->entry.name);
    if (!bytes_end_with(name, "_proj_blocks") && !bytes_end_with(name, "_proj_scales"))
        return false;
    name.size -= strlen("_blocks");
    pair[0] = source_find(source, name, "_blocks", "");
    pair[1] = source_find(source, name, "_scales", "");
    if (!pair[0] || !pair[1])
        return false;
    const struct entry *codes = &pair[0]->entry, *scales = &pair[1]->entry;
    return codes->dtype == DTYPE_UINT8 && scales->dtype == DTYPE_UINT8 && codes->rank == 4 &&
           scales->rank == 3 && codes->dims[3] == CODE_BYTES &&
           !memcmp(codes->dims, scales->dims, sizeof(size_t[3]));
}

static void add_blocks(struct derived_source *link, const struct source_tensor *const pair[2])
{
    const struct entry *codes = &pair[0]->entry;
    struct quotation name =
        as_string((struct bytes){codes->name, strlen(codes->name) - strlen("_blocks")});
    size_t dims[] = {codes->dims[0], codes->dims[1], codes->dims[2] * GGUF_BLOCK};
    struct entry entry = {name.text, "MXFP4", DTYPE_COUNT,
                          dims,      3,       .end = tensor_bytes(pair[1]) * BLOCK_BYTES};
    derived_add(link, (struct source_tensor){entry, pair[0]->shard, .is_transposed = true},
                (struct recipe){.read = read_blocks});
    derived_add_input(link, (struct input){.tensor = pair[0]});
    derived_add_input(link, (struct input){.tensor = pair[1]});
}

const struct source *repack_mxfp4(struct source_chain *chain, const struct source *stored)
{
    const struct source_tensor *pair[2];
    bool has_pairs = false;
    FOR_EACH_TENSOR (tensor, stored)
        has_pairs = has_pairs || find_pair(stored, tensor, pair);
    struct derived_source *link = has_pairs ? derived_open(chain, stored) : NULL;
    if (!link)
        return has_pairs ? NULL : stored;
    FOR_EACH_TENSOR (tensor, stored) {
        if (!find_pair(stored, tensor, pair))
            derived_keep(link, tensor);
        else if (tensor == pair[0])
            add_blocks(link, pair);
    }
    return derived_finish(link);
}

const struct source *transpose_stacks(struct source_chain *chain, const struct source *floats)
{
    struct derived_source *link = derived_open(chain, floats);
    if (!link)
        return NULL;
    FOR_EACH_TENSOR (tensor, floats) {
        bool has_inputs_first = tensor->entry.rank == 3 && has_floats(tensor) &&
                                tensor_bytes(tensor) && !tensor->is_transposed;
        (has_inputs_first ? derived_add_transposed : derived_keep)(link, tensor);
    }
    return derived_finish(link);
}
