#include "api/model/gguf/layout.h"

#include "api/formats/gguf/header.h"
#include "api/model/gguf/general.h"
#include "api/model/gguf/rules.h"
#include "api/model/importance.h"

enum { QUANTIZATION_VERSION = 2, KEY_COUNT_AT = 16 };

const struct gguf_type *type_of_step(const struct step *step)
{
    return is_converted(step) ? gguf_type_of(step->type)
                              : gguf_type_named(step->tensor->entry.type_name);
}

size_t gguf_output_bytes(const struct step *step, enum output output)
{
    if (output != OUTPUT_CODES)
        return 0;
    return is_converted(step) ? part_bytes(&step->format, CODES, step->format.rows)
                              : tensor_bytes(step->tensor);
}

/* Names the importance's file and text, with no path. Returns the count of keys. */
static size_t add_importance_keys(const struct model_plan *plan, struct gguf_writer *writer)
{
    struct bytes keys = plan->importance->facts.gguf_keys;
    struct bytes dataset = gguf_text(gguf_find(keys, bytes_of("imatrix."), "datasets"));
    for (struct bytes rest = dataset; rest.size;)
        dataset = bytes_split(&rest, memchr(rest.data, '/', rest.size) ? '/' : '\\');
    uint64_t chunks = gguf_integer(gguf_find(keys, bytes_of("imatrix."), "chunk_count"), 0);
    size_t entries = 0;
    for (size_t i = 0; i < plan->importance->tensor_count; i++)
        entries += !has_any_ending(bytes_of(source_tensors(plan->importance)[i]->entry.name),
                                   "counts " SENSITIVITY_TENSOR " " DIRECTIONS_TENSOR);
    writer->prefix = "quantize.imatrix.";
    gguf_add_text(writer, "file", bytes_of(plan->importance_name));
    if (dataset.size)
        gguf_add_text(writer, "dataset", dataset);
    gguf_add_number(writer, "entries_count", GGUF_UINT32, (double)entries);
    if (chunks)
        gguf_add_number(writer, "chunks_count", GGUF_UINT32, (double)chunks);
    return (size_t)2 + (dataset.size > 0) + (chunks > 0);
}

/* The value of the last text that sets a key. Its data is null if there is none. */
static struct bytes given_value(struct bytes metadata, struct bytes name)
{
    struct bytes found = {0};
    while (metadata.size) {
        struct bytes value = bytes_split(&metadata, '\0');
        if (same_bytes(bytes_split(&value, '='), name))
            found = value;
    }
    return found;
}

static size_t add_given_keys(struct bytes metadata, struct gguf_writer *writer)
{
    size_t count = 0;
    while (metadata.size) {
        struct bytes value = bytes_split(&metadata, '\0'), name = bytes_split(&value, '=');
        if (given_value(metadata, name).data)
            continue;
        gguf_add_text(writer, as_string(name).text, value);
        count++;
    }
    return count;
}

/* As llama-gguf-split writes them. A later part has no other keys, but for an odd alignment. */
static size_t add_split_keys(const struct model_plan *plan, size_t part, struct gguf_writer *writer)
{
    struct gguf_key alignment =
        gguf_find(plan->source->facts.gguf_keys, bytes_of("general."), "alignment");
    writer->prefix = "split.";
    gguf_add_number(writer, "no", GGUF_UINT16, (double)part);
    size_t parts = BUFFER_COUNT(&plan->part_ends, size_t);
    gguf_add_number(writer, "count", GGUF_UINT16, (double)parts);
    gguf_add_number(writer, "tensors.count", GGUF_INT32, (double)plan->steps.count);
    if (!part || !alignment.count)
        return 3;
    gguf_put_bytes(writer, alignment.whole);
    return 4;
}

/* Returns how many it wrote. A key that changes keeps its place. */
static size_t write_keys(const struct model_plan *plan, struct gguf_writer *writer)
{
    struct {
        const char *name;
        unsigned value;
        bool is_written;
    } changed[] = {{"general.file_type", plan->scheme->number, false},
                   {"general.quantization_version", QUANTIZATION_VERSION, false}};
    size_t count = COUNT_OF(changed);
    for (struct bytes keys = plan->source->facts.gguf_keys; keys.size;) {
        struct gguf_key key = gguf_take_key(&keys);
        struct bytes rest = key.name;
        bool is_kept = !given_value(plan->metadata, key.name).data &&
                       !bytes_drop_prefix(&rest, "split.") &&
                       !(plan->importance && bytes_drop_prefix(&rest, "quantize.imatrix."));
        for (size_t i = 0; i < COUNT_OF(changed); i++) {
            if (same_bytes(key.name, bytes_of(changed[i].name))) {
                gguf_add_number(writer, changed[i].name, GGUF_UINT32, changed[i].value);
                changed[i].is_written = true;
                is_kept = false;
            }
        }
        if (is_kept)
            gguf_put_bytes(writer, key.whole);
        count += is_kept;
    }
    for (size_t i = 0; i < COUNT_OF(changed); i++)
        if (!changed[i].is_written)
            gguf_add_number(writer, changed[i].name, GGUF_UINT32, changed[i].value);
    count += add_given_keys(plan->metadata, writer);
    return count + (plan->importance ? add_importance_keys(plan, writer) : 0);
}

bool lay_out_gguf(const struct model_plan *plan, struct file_layout *file)
{
    struct gguf_writer writer = {plan->account, .out = &file->header};
    gguf_put_start(&writer, file->steps.count, 0); /* the keys are counted as they are written */
    uint64_t key_count = file->part ? 0 : write_keys(plan, &writer);
    key_count += plan->part_bytes ? add_split_keys(plan, file->part, &writer) : 0;
    size_t alignment = gguf_alignment(plan->source->facts.gguf_keys);
    FOR_EACH_STEP (step, file->steps) {
        *output_offset(file, step, OUTPUT_CODES) = file->data_bytes;
        const struct entry *entry = &step->tensor->entry;
        gguf_put_tensor(&writer, entry->name, entry->dims, entry->rank, type_of_step(step)->id,
                        file->data_bytes);
        file->data_bytes += divide_up(gguf_output_bytes(step, OUTPUT_CODES), alignment) * alignment;
    }
    if (plan->account->error->code)
        return false;
    memcpy(file->header.data + KEY_COUNT_AT, &key_count, sizeof key_count);
    return buffer_extend_zeroed(plan->account, &file->header, -file->header.size % alignment);
}

static bool check_metadata(const struct model_plan *plan)
{
    static const char *const fixed[] = {"architecture",         "type", "alignment", "file_type",
                                        "quantization_version", "tags", "languages"};
    struct error *error = plan->account->error;
    struct bytes keys = plan->source->facts.gguf_keys;
    for (struct bytes rest = plan->metadata; rest.size;) {
        struct bytes value = bytes_split(&rest, '\0'), name = bytes_split(&value, '='), end = name;
        struct gguf_key old = gguf_find(keys, name, "");
        bytes_drop_prefix(&end, "general.");
        bool is_fixed = (old.count && old.type != GGUF_STRING) || bytes_end_with(end, ".count") ||
                        bytes_drop_prefix(&end, "sampling.");
        for (size_t i = 0; i < COUNT_OF(fixed); i++)
            is_fixed |= bytes_is(end, fixed[i]);
        if (is_fixed)
            return fail(error, INVALID_PARAMETER,
                        "--metadata cannot set %s, which is no text or says how to run the model",
                        quoted(name).text);
        if (bytes_is(end, "name") && is_named_phi3(value) != is_named_phi3(gguf_text(old)))
            return fail(error, INVALID_PARAMETER,
                        "llama.cpp tokenizes otherwise if general.name has Phi-3 or Phi3 in it, so "
                        "this model's name must %s",
                        is_named_phi3(value) ? "have neither; write Phi 3" : "have one of those");
    }
    return true;
}

/* Of a part with no tensors, and with any padding after its header. SIZE_MAX on failure. */
static size_t bytes_of_keys(const struct model_plan *plan, size_t part)
{
    struct file_layout empty = {{plan->steps.first, 0}, .part = part};
    size_t bytes = lay_out_gguf(plan, &empty)
                       ? empty.header.size + gguf_alignment(plan->source->facts.gguf_keys)
                       : SIZE_MAX;
    file_layout_free(plan->account, &empty);
    return bytes;
}

static bool end_part(struct model_plan *plan, size_t end)
{
    if (BUFFER_COUNT(&plan->part_ends, size_t) == UINT16_MAX)
        return fail(plan->account->error, INVALID_PARAMETER,
                    "--split would make over %d parts; give a larger size", UINT16_MAX);
    return buffer_append(plan->account, &plan->part_ends,
                         (struct bytes){(const char *)&end, sizeof end});
}

/* The first part may hold only the keys. No later part is empty. */
static bool cut_into_parts(struct model_plan *plan)
{
    size_t alignment = gguf_alignment(plan->source->facts.gguf_keys), used = bytes_of_keys(plan, 0),
           in_later_parts = bytes_of_keys(plan, 1);
    if (used > plan->part_bytes)
        return fail(plan->account->error, INVALID_PARAMETER,
                    "--split must be at least %zu bytes, as the first part holds all the keys",
                    used);
    for (size_t i = 0; i < plan->steps.count; i++) {
        const struct step *step = &plan->steps.first[i];
        const struct entry *entry = &step->tensor->entry;
        size_t bytes = strlen(entry->name) + (3 + entry->rank) * sizeof(uint64_t) +
                       divide_up(gguf_output_bytes(step, OUTPUT_CODES), alignment) * alignment;
        if (used + bytes > plan->part_bytes) {
            if (!end_part(plan, i))
                return false;
            used = in_later_parts;
        }
        used += bytes;
    }
    return end_part(plan, plan->steps.count);
}

bool plan_gguf_files(struct model_plan *plan)
{
    return check_metadata(plan) && (!plan->part_bytes || cut_into_parts(plan));
}
