/* GGUF, for llama.cpp: one file, with the source's keys and its tensors in their order. */
#include "api/model/container.h"
#include "api/formats/gguf/header.h"
#include "api/model/gguf/planning.h"
#include "api/model/gguf/rules.h"

enum { FORMAT_VERSION = 3, QUANTIZATION_VERSION = 2, KEY_COUNT_AT = 16 };

static const struct tensor_type *find_type(const char *name)
{
    const struct gguf_type *type = gguf_type_named(name);
    const struct codec *codec = type ? type->base.codec : NULL;
    return codec && (codec->fit || codec->encode_by_formula) ? &type->base : NULL;
}

static const char *demand(const struct model_plan *plan)
{
    const char *ending = plan->target ? strrchr(plan->target, '.') : NULL;
    if (is_gguf(plan->source))
        return "needs a Hugging Face model in safetensors";
    return bytes_is(bytes_of(ending), ".gguf") ? "writes a folder, but the new name ends in .gguf"
                                               : NULL;
}

static const struct gguf_type *type_of_step(const struct step *step)
{
    return is_converted(step) ? gguf_type_of(step->type)
                              : gguf_type_named(step->tensor->entry.type_name);
}

static size_t output_bytes(const struct step *step, enum output output)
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
        entries += !ends_with(source_tensors(plan->importance)[i]->entry.name, ".counts");
    writer->prefix = "quantize.imatrix.";
    gguf_add_text(writer, "file", bytes_of(plan->importance_name));
    if (dataset.size)
        gguf_add_text(writer, "dataset", dataset);
    gguf_add_number(writer, "entries_count", GGUF_UINT32, (double)entries);
    if (chunks)
        gguf_add_number(writer, "chunks_count", GGUF_UINT32, (double)chunks);
    return (size_t)2 + (dataset.size > 0) + (chunks > 0);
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
        bool is_kept = !bytes_drop_prefix(&rest, "split.") &&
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
    return count + (plan->importance ? add_importance_keys(plan, writer) : 0);
}

static void list_tensor(struct gguf_writer *writer, const struct step *step, size_t offset)
{
    const struct entry *entry = &step->tensor->entry;
    gguf_put_string(writer, bytes_of(entry->name));
    gguf_put_number(writer, entry->rank, sizeof(uint32_t));
    for (size_t d = entry->rank; d--;)
        gguf_put_number(writer, entry->dims[d], sizeof(uint64_t));
    gguf_put_number(writer, type_of_step(step)->id, sizeof(uint32_t));
    gguf_put_number(writer, offset, sizeof(uint64_t));
}

static bool lay_out(const struct model_plan *plan, struct file_layout *file)
{
    struct gguf_writer writer = {plan->account, .out = &file->header};
    gguf_put_bytes(&writer, bytes_of(GGUF_MAGIC));
    gguf_put_number(&writer, FORMAT_VERSION, sizeof(uint32_t));
    gguf_put_number(&writer, file->steps.count, sizeof(uint64_t));
    gguf_put_number(&writer, 0, sizeof(uint64_t));
    uint64_t key_count = write_keys(plan, &writer);
    size_t alignment = gguf_alignment(plan->source->facts.gguf_keys);
    FOR_EACH_STEP (step, file->steps) {
        *output_offset(file, step, OUTPUT_CODES) = file->data_bytes;
        list_tensor(&writer, step, file->data_bytes);
        file->data_bytes += divide_up(output_bytes(step, OUTPUT_CODES), alignment) * alignment;
    }
    if (plan->account->error->code)
        return false;
    memcpy(file->header.data + KEY_COUNT_AT, &key_count, sizeof key_count);
    return buffer_extend_zeroed(plan->account, &file->header, -file->header.size % alignment);
}

static void report_step(const struct model_plan *plan, const struct step *step,
                        struct document *out)
{
    (void)plan;
    document_printf(out, "\"type\":\"%s\",", step->type->name);
}

static bool list_files(const struct model_plan *plan, struct model_files *files)
{
    return files->add_weights(files, NULL, &(struct file_layout){.steps = plan->steps});
}

static void summarize(const struct model_plan *plan, struct document *out)
{
    size_t counts[UINT8_MAX] = {0};
    FOR_EACH_STEP (step, plan->steps)
        counts[type_of_step(step)->id]++;
    const char *before = "Types: ";
    for (const struct gguf_type *type = gguf_types; type->base.name; type++) {
        if (counts[type->id]) {
            document_printf(out, "%s%zu %s", before, counts[type->id], type->base.name);
            before = ", ";
        }
    }
    document_printf(out, "\n");
}

const struct container gguf_container = {"GGUF",     false,     gguf_schemes, find_type,
                                         demand,     plan_gguf, output_bytes, lay_out,
                                         list_files, NULL,      report_step,  summarize};
