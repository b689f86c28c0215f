#include "server/convert/documents.h"

#include "api/checkpoint/quantization_config.h"
#include "api/checkpoint/report.h"

/* The text is kept, as printing a tree again would turn 1.0 into 1, and Python cares. */
static void write_config(const struct model *model, const struct source_folder *source,
                         struct buffer *out)
{
    struct bytes members = bytes_trim(source->config);
    members = bytes_trim((struct bytes){members.data, members.size - strlen("}")});
    buffer_append(model->account, out, members);
    buffer_printf(model->account, out,
                  "%s\n  \"quantization_config\": ", members.size > 1 ? "," : "");
    write_quantization_config(model, model->shards, model->shard_count, out);
    buffer_printf(model->account, out, "\n}\n");
}

static void write_index_metadata(const struct model *model, const cJSON *index, struct buffer *out)
{
    const cJSON *metadata = cJSON_GetObjectItemCaseSensitive(index, "metadata");
    for (const cJSON *item = cJSON_IsObject(metadata) ? metadata->child : NULL; item;
         item = item->next) {
        if (!strcmp(item->string, "total_size"))
            continue;
        char *value = cJSON_PrintUnformatted(item);
        buffer_printf(model->account, out, "    ");
        buffer_append_json(model->account, out, bytes_of(item->string));
        buffer_printf(model->account, out, ": %s,\n", value ? value : "null");
        cJSON_free(value);
    }
    buffer_printf(model->account, out, "    \"total_size\": %zu\n", model_totals(model).bytes_out);
}

static void write_index(const struct model *model, const struct source_folder *source,
                        struct buffer *out)
{
    const char *separator = "";
    buffer_printf(model->account, out, "{\n  \"metadata\": {\n");
    write_index_metadata(model, source->index, out);
    buffer_printf(model->account, out, "  },\n  \"weight_map\": {");
    for (size_t s = 0; s < model->shard_count; s++) {
        for (size_t i = 0; i < model->shards[s].output.count; i++, separator = ",") {
            buffer_printf(model->account, out, "%s\n    ", separator);
            buffer_append_json(model->account, out,
                               bytes_of(model->shards[s].output.entries[i].name));
            buffer_printf(model->account, out, ": ");
            buffer_append_json(model->account, out, bytes_of(source->shards[s].name));
        }
    }
    buffer_printf(model->account, out, "\n  }\n}\n");
}

static bool save(const struct target_folder *target, const char *name, struct buffer *text,
                 struct account *account)
{
    bool ok =
        !account->error->code && target_write(target, name, buffer_bytes(text), account->error);
    buffer_free(account, text);
    return ok;
}

bool write_documents(const struct model *model, const struct source_folder *source,
                     const struct target_folder *target)
{
    struct buffer text = {0};
    write_config(model, source, &text);
    if (!save(target, CONFIG_FILE, &text, model->account))
        return false;
    if (source->index) {
        write_index(model, source, &text);
        if (!save(target, INDEX_FILE, &text, model->account))
            return false;
    }
    write_report(model, &text);
    return save(target, REPORT_FILE, &text, model->account);
}
