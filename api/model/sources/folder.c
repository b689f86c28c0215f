#include "api/model/sources/folder.h"

#include "api/model/sources/shard_index.h"

bool folder_has_shard(const struct folder *folder, const char *name)
{
    const struct source *source = &folder->files.source;
    for (size_t i = folder->weight_files.shard_count; i < source->shard_count; i++)
        if (!strcmp(name, shard_file_name(&folder->files, &source->shards[i])))
            return true;
    return is_listed_shard(&folder->weight_files, name);
}

/* Whether any of a file's tensors has the name of one of the model's own. */
static bool repeats_model(const struct source *source, struct index index)
{
    for (size_t i = 0; i < index.count; i++)
        if (source_find(source, bytes_of(index.entries[i].name), "", ""))
            return true;
    return false;
}

/* An extra file that is another copy of the model is not added. */
static bool add_shard(struct folder *folder, const char *name, bool is_extra)
{
    struct source *source = &folder->files.source;
    struct account scratch = {.budget = source->account->budget, .error = source->account->error};
    struct shard_header header = {0};
    bool ok =
        shard_header_read(&header, &scratch, path_in(folder->path, name).text, SAFETENSORS_SHARD);
    if (ok && !(is_extra && repeats_model(source, header.index))) {
        source->shards[source->shard_count].is_extra = is_extra;
        ok = shard_files_add(&folder->files, name, &header);
    }
    account_close(&scratch);
    return ok;
}

static bool check_indexed_tensor(void *context, struct bytes tensor, struct bytes shard)
{
    const struct folder *folder = context;
    if (source_find(&folder->files.source, tensor, "", ""))
        return true;
    return fail(folder->files.source.account->error, MALFORMED_BODY,
                "it lists tensor %s, which no shard has; fetch %s again", quoted(tensor).text,
                quoted(shard).text);
}

static bool keep_index_metadata(void *context, struct bytes json)
{
    struct folder *folder = context;
    folder->index_metadata.size = 0;
    return buffer_append(folder->files.source.account, &folder->index_metadata, json);
}

/* Files such as mtp.safetensors hold layers that only some runtimes read. */
static bool add_extra_shards(struct folder *folder)
{
    struct source *source = &folder->files.source;
    size_t listed = source->shard_count;
    for (struct bytes names = buffer_bytes(&folder->weight_files.strays); names.size;) {
        const char *name = bytes_split(&names, '\0').data;
        size_t before = source->shard_count;
        if (!add_shard(folder, name, true))
            return false;
        if (source->shard_count > before && strstr(name, "-of-"))
            return fail(
                source->account->error, MALFORMED_BODY,
                "%s is a shard that no index lists, so loaders would not read it; fetch the "
                "model's " INDEX_FILE " again, or remove that shard",
                path_in(folder->path, name).text);
    }
    if (source->shard_count == listed)
        return true;
    return source_sort(source);
}

static bool read_shards(struct folder *folder, struct account *account)
{
    struct source *source = &folder->files.source;
    const struct weight_files *files = &folder->weight_files;
    size_t strays = 0;
    for (size_t i = 0; i < files->strays.size; i++)
        strays += !files->strays.data[i];
    if (!shard_files_open(&folder->files, account, folder->path, files->shard_count + strays))
        return false;
    for (size_t i = 0; i < files->shard_count; i++)
        if (!add_shard(folder, files->shards[i], false))
            return false;
    if (!source_sort(source))
        return false;
    struct index_visitor visitor = {check_indexed_tensor, keep_index_metadata, folder};
    if (files->index && !shard_index_read(source->account, folder->path, files->index, visitor))
        return false;
    return add_extra_shards(folder);
}

static bool check_is_model(const char *path, struct error *error)
{
    if (!file_exists(path, "."))
        return fail(error, NOT_FOUND,
                    "%s is not a folder; name one with a model's files, such as `hf download` "
                    "makes, or a GGUF file",
                    path);
    /* transformers would apply an adapter to the quantized model, which it was not trained on. */
    if (file_exists(path, "adapter_model.safetensors") || file_exists(path, "adapter_model.bin"))
        return fail(error, MALFORMED_BODY,
                    "%s holds an adapter; to merge it, name the folder of the model alone, and "
                    "give the adapter's folder to --adapter",
                    path);
    if (!file_exists(path, CONFIG_FILE))
        return fail(
            error, NOT_FOUND,
            "%s has no " CONFIG_FILE "; name the folder that holds the model's own files%s", path,
            file_exists(path, "snapshots") ? ", which in the hub's cache is one under snapshots/"
                                           : "");
    return true;
}

static struct model_facts facts_of(const char *path, const struct model_config *config)
{
    return (struct model_facts){
        .folder = path,
        .config = config->tree,
        .config_text = config->text,
        .model_type = model_type_in(config->tree),
        .text_model_type = model_type_in(json_member(config->tree, "text_config")),
        .has_tied_head = cJSON_IsTrue(model_config_member(config, "tie_word_embeddings")),
        .quantization_config = model_config_quantization(config),
    };
}

bool folder_open(struct folder *folder, struct account *account, const char *path)
{
    folder->path = path;
    if (!check_is_model(path, account->error) || !model_config_read(&folder->config, account, path))
        return false;
    folder->files.source.facts = facts_of(path, &folder->config);
    folder->files.source.facts.stored = folder;
    return weight_files_find(&folder->weight_files, account, path, &folder->config) &&
           read_shards(folder, account);
}
