#include "server/convert/model_writer.h"

#include "api/base/json_walk.h"
#include "api/model/containers/compressed_tensors.h"
#include "api/model/containers/quantization_config.h"
#include "api/model/driver.h"
#include "api/model/report.h"

struct model_writer {
    struct output_sink sink;
    struct driver driver;
    struct model_plan *plan;
    const struct folder *folder;
    const struct target_folder *target;

    /* Of the file that is being written. */
    struct file_layout layout;
    struct target_file shard_file;
    pthread_mutex_t writing;
};

static bool write_output(struct output_sink *sink, const struct step *step, enum output output,
                         size_t offset, struct bytes bytes, struct error *error)
{
    struct model_writer *writer = (struct model_writer *)sink;
    size_t start = *output_offset(&writer->layout, step, output);
    if (start == NO_INDEX)
        return true;
    size_t header_bytes = writer->shard_file.size;
    /* The kernel lets one thread write to a file at a time too, but has the others spin. */
    pthread_mutex_lock(&writer->writing);
    bool ok = target_file_write(&writer->shard_file, header_bytes + start + offset, bytes, error);
    pthread_mutex_unlock(&writer->writing);
    return ok;
}

static const char *new_shard_name(const struct folder *folder, const struct shard *shard)
{
    const char *renamed = folder->weight_files.new_name;
    return renamed ? renamed : shard_file_name(&folder->files, shard);
}

static bool fill_file(struct model_writer *writer, const struct shard *shard, struct steps steps)
{
    struct account *account = writer->plan->account;
    struct file_layout *layout = &writer->layout;
    struct target_file *file = &writer->shard_file;
    layout->steps = steps;
    bool ok = lay_out_file(writer->plan, shard, layout) &&
              target_file_append(file, buffer_bytes(&layout->header), account->error);
    buffer_free(account, &layout->header);
    /* The buffers that come next have other sizes, so none is kept for reuse. */
    budget_trim(account->budget, INT64_MAX);
    if (ok)
        ok = driver_convert(&writer->driver, steps);
    if (ok)
        ok = target_file_set_size(file, file->size + layout->data_bytes, account->error);
    file_layout_free(account, layout);
    return ok;
}

static bool write_file(struct model_writer *writer, const char *name, const struct shard *shard,
                       struct steps steps)
{
    struct error *error = writer->plan->account->error;
    if (!target_file_create(&writer->shard_file, writer->target, name, error))
        return false;
    return target_file_close(&writer->shard_file, fill_file(writer, shard, steps), error);
}

static bool write_shards(struct model_writer *writer)
{
    const struct source *source = writer->plan->source;
    for (const struct shard *shard = source->shards; shard < source->shards + source->shard_count;
         shard++) {
        /* It had only scales, which are now part of weights in other shards. */
        if (!shard->count && writer->folder->files.source.shards[shard->number].count)
            continue;
        if (!write_file(writer, new_shard_name(writer->folder, shard), shard,
                        steps_of_shard(writer->plan, shard)))
            return false;
    }
    return true;
}

/* The text is kept, as printing a tree again would turn 1.0 into 1, and Python cares. */
static void print_config(const struct model_writer *writer, struct document *out)
{
    if (only_widens(writer->plan->scheme)) {
        buffer_append(out->account, &out->text, writer->folder->config.text);
        return;
    }
    struct bytes members = bytes_trim(writer->folder->config.text);
    members = bytes_trim((struct bytes){members.data, members.size - strlen("}")});
    buffer_append(out->account, &out->text, members);
    document_printf(out, "%s\n  \"quantization_config\": ", members.size > 1 ? "," : "");
    write_quantization_config(writer->plan, writer->plan->steps, out);
    document_printf(out, "\n}\n");
}

static void print_index_metadata(const struct model_writer *writer, struct document *out)
{
    struct bytes text = buffer_bytes(&writer->folder->index_metadata);
    struct json_walk walk = json_walk(text.size ? text : bytes_of("{}"), out->account->error);
    for (struct json_item item; json_walk_next(&walk, &item);)
        if (!same_bytes(item.key, bytes_of("total_size")))
            document_printf(out, "    \"%.*s\": %.*s,\n", (int)item.key.size, item.key.data,
                            (int)item.value.size, item.value.data);
    size_t bytes = 0;
    struct steps steps = writer->plan->steps;
    for (const struct step *step = steps.first; step < steps.first + steps.count; step++)
        if (!step->tensor->shard->is_extra)
            bytes += step_bytes_out(writer->plan, step);
    document_printf(out, "    \"total_size\": %zu\n", bytes);
}

static void print_index(const struct model_writer *writer, struct document *out)
{
    document_printf(out, "{\n  \"metadata\": {\n");
    print_index_metadata(writer, out);
    document_printf(out, "  },\n  \"weight_map\": {");
    const char *separator = "";
    for (size_t i = 0; i < writer->plan->steps.count; i++) {
        const struct step *step = step_by_name(writer->plan, i);
        for (enum output output = 0; output < OUTPUTS; output++) {
            const char *suffix = describe_output(step, output).suffix;
            if (!suffix || step->tensor->shard->is_extra)
                continue;
            document_printf(out, "%s\n    ", separator);
            document_add_joined(out, step->tensor->entry.name, suffix);
            document_printf(out, ": ");
            document_add_string(out, bytes_of(new_shard_name(writer->folder, step->tensor->shard)));
            separator = ",";
        }
        document_pause(out);
    }
    document_printf(out, "\n  }\n}\n");
}

static void print_report(const struct model_writer *writer, struct document *out)
{
    write_report(writer->plan, out);
}

struct document_file {
    struct target_file file;
    struct error *error;
};

static bool append_text(void *context, struct bytes text)
{
    struct document_file *document = context;
    return target_file_append(&document->file, text, document->error);
}

static bool write_document(const struct model_writer *writer, const char *name,
                           void (*print)(const struct model_writer *, struct document *))
{
    struct account *account = writer->plan->account;
    struct document_file file = {.error = account->error};
    if (!target_file_create(&file.file, writer->target, name, account->error))
        return false;
    struct document document = {account, append_text, .context = &file};
    print(writer, &document);
    bool ok = document_flush(&document);
    buffer_free(account, &document.text);
    return target_file_close(&file.file, ok, account->error);
}

static bool write_documents(const struct model_writer *writer)
{
    const char *index = writer->folder->weight_files.index;
    if (index && !write_document(writer, index, print_index))
        return false;
    return write_document(writer, CONFIG_FILE, print_config) &&
           write_document(writer, REPORT_FILE, print_report);
}

bool write_model(struct model_plan *plan, const struct folder *folder,
                 const struct target_folder *target, struct watch *watch)
{
    struct model_writer writer = {{write_output},
                                  .plan = plan,
                                  .folder = folder,
                                  .target = target,
                                  .writing = PTHREAD_MUTEX_INITIALIZER};
    writer.driver = (struct driver){plan, target ? &writer.sink : NULL, .measures = true,
                                    .progress = &watch->bytes_done};
    watch->bytes_in_all = driver_total_bytes(&writer.driver);
    if (!driver_find_peaks(&writer.driver))
        return false;
    if (!target)
        return driver_convert(&writer.driver, plan->steps);
    if (target->is_one_file)
        return write_file(&writer, LONE_FILE, plan->source->shards, plan->steps) &&
               write_document(&writer, REPORT_FILE, print_report);
    return write_shards(&writer) && write_documents(&writer);
}
