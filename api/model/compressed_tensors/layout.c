#include "api/model/compressed_tensors/layout.h"

#include <stdlib.h>

#include "api/formats/safetensors_header.h"
#include "api/model/compressed_tensors/quantization_config.h"
#include "api/model/compressed_tensors/types.h"

struct output_tensor describe_output(const struct step *step, enum output output)
{
    if (!is_converted(step)) {
        if (output != OUTPUT_CODES)
            return (struct output_tensor){0};
        return (struct output_tensor){"", .bytes = tensor_bytes(step->tensor)};
    }
    const struct matrix_format *format = &step->format;
    const struct codec *codec = format->codec;
    const struct stored_type *storage = stored_type_of(step->type);
    size_t words_across = dtype_count(storage->word_type, part_bytes(format, CODES, 1));
    /* vLLM fails on a shape for gpt-oss's experts, which are the only weights not named so. */
    bool has_shape =
        storage->word_type == DTYPE_INT32 && ends_with(step->tensor->entry.name, WEIGHT_SUFFIX);
    struct output_tensor tensor = {0};
    if (output == OUTPUT_CODES)
        tensor = (struct output_tensor){storage->codes_suffix, storage->word_type, 2,
                                        .dims = {format->rows, words_across}};
    else if (output == OUTPUT_SCALES)
        tensor = (struct output_tensor){
            "_scale", stored_scale_type(format), 2,
            .dims = {divide_up(format->rows, format->block_rows), blocks_across(format)}};
    else if (output == OUTPUT_ZERO_POINTS && codec->rows_per_zero_point_word)
        tensor = (struct output_tensor){
            "_zero_point", DTYPE_INT32, 2,
            .dims = {divide_up(format->rows, codec->rows_per_zero_point_word),
                     blocks_across(format)}};
    else if (output == OUTPUT_GLOBAL_SCALE && codec->global_scale)
        tensor = (struct output_tensor){"_global_scale", DTYPE_FLOAT32, 1, .dims = {1}};
    else if (output == OUTPUT_SHAPE && has_shape)
        tensor = (struct output_tensor){"_shape", DTYPE_INT64, 1, .dims = {2}};
    tensor.bytes =
        dtype_bytes(tensor.dtype, tensor.dims[0] * (tensor.rank > 1 ? tensor.dims[1] : 1));
    return tensor;
}

/* A new shard's index, while its header is being made. */
struct shard_layout {
    struct index index;
    struct steps steps;
    struct buffer entries, names, metadata, config;
};

/* The bytes of one value; 0 for an empty tensor, or one of 4-bit values. */
static size_t value_width(const struct entry *entry)
{
    size_t count = 1;
    for (size_t d = 0; d < entry->rank; d++)
        count *= entry->dims[d];
    return count ? (entry->end - entry->begin) / count : 0;
}

/* The widest types go first, so that every tensor is aligned to its own. */
static int by_place(const void *a, const void *b)
{
    const struct entry *x = a, *y = b;
    size_t x_width = value_width(x), y_width = value_width(y);
    if (x_width != y_width)
        return x_width > y_width ? -1 : 1;
    return strcmp(x->name, y->name);
}

/* The room that an output's dimensions and name take in the layout's `names`. */
static size_t name_room(const struct step *step, struct output_tensor tensor)
{
    size_t text_bytes = strlen(step->tensor->entry.name) + strlen(tensor.suffix) + 1;
    return sizeof tensor.dims + divide_up(text_bytes, sizeof(size_t)) * sizeof(size_t);
}

/* Until the entries are sorted, `begin` says which output of which step each one is. */
static void add_entry(struct shard_layout *layout, const struct step *step, enum output output)
{
    struct output_tensor tensor = describe_output(step, output);
    if (!tensor.suffix)
        return;
    struct entry entry = step->tensor->entry;
    if (is_converted(step)) {
        char *room = layout->names.data + layout->names.size, *name = room + sizeof tensor.dims;
        layout->names.size += name_room(step, tensor);
        stpcpy(stpcpy(name, entry.name), tensor.suffix);
        entry = (struct entry){name, .dtype = tensor.dtype,
                               .dims = memcpy(room, tensor.dims, sizeof tensor.dims),
                               .rank = tensor.rank};
    }
    entry.begin = (size_t)(step - layout->steps.first) * OUTPUTS + output;
    entry.end = entry.begin + tensor.bytes;
    layout->index.entries[layout->index.count++] = entry;
}

static bool list_entries(struct account *account, struct shard_layout *layout)
{
    size_t count = 0, name_bytes = 0;
    FOR_EACH_STEP (step, layout->steps) {
        for (enum output output = 0; output < OUTPUTS; output++) {
            struct output_tensor tensor = describe_output(step, output);
            count += tensor.suffix != NULL;
            name_bytes += tensor.suffix && is_converted(step) ? name_room(step, tensor) : 0;
        }
    }
    /* qsort() allocates two pointers an entry behind the budget's back, so we pay for as many. */
    layout->index.entries = buffer_extend(account, &layout->entries,
                                          count * (sizeof(struct entry) + 2 * sizeof(void *)));
    if (!layout->index.entries || !buffer_reserve(account, &layout->names, name_bytes))
        return false;
    FOR_EACH_STEP (step, layout->steps)
        for (enum output output = 0; output < OUTPUTS; output++)
            add_entry(layout, step, output);
    return true;
}

static void place_entries(struct shard_layout *layout, struct file_layout *file)
{
    size_t *offsets = BUFFER_ITEMS(&file->offsets, size_t);
    qsort(layout->index.entries, layout->index.count, sizeof(struct entry), by_place);
    size_t offset = 0;
    for (size_t i = 0; i < layout->index.count; i++) {
        struct entry *entry = &layout->index.entries[i];
        size_t bytes = entry->end - entry->begin;
        offsets[entry->begin] = offset;
        entry->begin = offset;
        offset += bytes;
        entry->end = offset;
    }
    file->data_bytes = offset;
}

/* The shard keeps its metadata, and gains the configuration that its own tensors need. */
static bool list_metadata(const struct model_plan *plan, const struct shard *shard,
                          struct shard_layout *layout)
{
    if (only_widens(plan)) {
        layout->index.metadata = shard->metadata;
        layout->index.metadata_count = shard->metadata_count;
        return true;
    }
    struct account *account = plan->account;
    struct document config = {.account = account};
    write_quantization_config(plan, layout->steps, &config);
    bool ok = !account->error->code &&
              buffer_append(account, &layout->config, buffer_bytes(&config.text)) &&
              buffer_extend_zeroed(account, &layout->config, 1);
    buffer_free(account, &config.text);
    size_t count = shard->metadata_count;
    struct metadata *metadata =
        ok ? buffer_extend(account, &layout->metadata, (count + 1) * sizeof *metadata) : NULL;
    if (!metadata)
        return false;
    memcpy(metadata, shard->metadata, count * sizeof *metadata);
    metadata[count] = (struct metadata){CONFIG_METADATA, layout->config.data};
    layout->index.metadata = metadata;
    layout->index.metadata_count = count + 1;
    return true;
}

bool lay_out_shard(const struct model_plan *plan, struct file_layout *file)
{
    struct account *account = plan->account;
    struct shard_layout layout = {.steps = file->steps};
    bool ok = list_entries(account, &layout) && list_metadata(plan, file->shard, &layout);
    if (ok) {
        place_entries(&layout, file);
        ok = safetensors_write_header(account, layout.index, &file->header);
    }
    buffer_free(account, &layout.metadata);
    buffer_free(account, &layout.config);
    buffer_free(account, &layout.names);
    buffer_free(account, &layout.entries);
    return ok;
}
