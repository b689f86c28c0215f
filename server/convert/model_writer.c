#include "server/convert/model_writer.h"

#include "api/formats/safetensors_header.h"
#include "api/model/containers/compressed_tensors.h"
#include "api/model/containers/quantization_config.h"
#include "api/model/driver.h"
#include "api/model/report.h"
#include "server/convert/other_files.h"

struct model_writer {
    struct output_sink sink;
    struct driver driver;
    struct model_plan *plan;
    const struct folder *folder;
    const struct target_folder *target;

    /* Of the shard that is being written. */
    struct shard_layout layout;
    struct target_file shard_file;
    pthread_mutex_t writing;
};

static bool write_output(struct output_sink *sink, const struct step *step, enum output output,
                         size_t offset, struct bytes bytes, struct error *error)
{
    struct model_writer *writer = (struct model_writer *)sink;
    size_t start = output_offset(&writer->layout, step, output);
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
    return renamed ? renamed : folder_shard_name(folder, shard);
}

static bool fill_shard(struct model_writer *writer, const struct shard *shard)
{
    struct account *account = writer->plan->account;
    struct buffer header = {0};
    bool ok = lay_out_shard(writer->plan, shard, &writer->layout) &&
              safetensors_write_header(account, writer->layout.index, &header) &&
              target_file_append(&writer->shard_file, buffer_bytes(&header), account->error);
    buffer_free(account, &header);
    ok = ok && driver_convert_shard(&writer->driver, shard);
    shard_layout_free(account, &writer->layout);
    return ok;
}

static bool write_shard(struct model_writer *writer, const struct shard *shard)
{
    struct error *error = writer->plan->account->error;
    if (!writer->target)
        return driver_convert_shard(&writer->driver, shard);
    /* It had only scales, which are now part of weights in other shards. */
    if (!shard->count && writer->folder->source.shards[shard->number].count)
        return true;
    if (!target_file_create(&writer->shard_file, writer->target,
                            new_shard_name(writer->folder, shard), error))
        return false;
    return target_file_close(&writer->shard_file, fill_shard(writer, shard), error);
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
    cJSON *metadata = cJSON_ParseWithLength(text.data, text.size);
    for (const cJSON *item = metadata ? metadata->child : NULL; item; item = item->next) {
        if (!strcmp(item->string, "total_size"))
            continue;
        char *value = cJSON_PrintUnformatted(item);
        document_printf(out, "    ");
        document_add_string(out, bytes_of(item->string));
        document_printf(out, ": %s,\n", value ? value : "null");
        cJSON_free(value);
    }
    cJSON_Delete(metadata);
    size_t bytes = 0;
    struct steps steps = writer->plan->steps;
    for (const struct step *step = steps.first; step < steps.first + steps.count; step++)
        if (!step->tensor->shard->is_extra)
            bytes += step_bytes_out(step);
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
    for (size_t i = 0; i < plan->source->shard_count; i++) {
        if (!write_shard(&writer, &plan->source->shards[i]))
            return false;
        /* The next shard's buffers have other sizes. */
        budget_trim(plan->account->budget, INT64_MAX);
    }
    return !target || write_documents(&writer);
}
