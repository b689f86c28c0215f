#include "api/model/sources/folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include "api/base/file.h"
#include "api/formats/foreign.h"
#include "api/formats/format.h"
#include "api/formats/safetensors_header.h"
#include "api/model/sources/shard_index.h"

/* What is read at once stays in the second-level cache until it is converted. */
enum { BYTES_AT_ONCE = 256 << 10 };

/* Enough to tell that a file is still the one whose header was read. */
struct identity {
    ino_t inode;
    off_t size;
    struct timespec modified;
};

struct shard_file {
    const char *name;
    size_t data_start;
    struct identity identity;
};

static const struct shard_file *file_of(const struct folder *folder, const struct shard *shard)
{
    return &BUFFER_ITEMS(&folder->shard_files, struct shard_file)[shard->number];
}

const char *folder_shard_name(const struct folder *folder, const struct shard *shard)
{
    return file_of(folder, shard)->name;
}

bool folder_has_shard(const struct folder *folder, const char *name)
{
    const struct source *source = &folder->source;
    for (size_t i = folder->weight_files.shard_count; i < source->shard_count; i++)
        if (!strcmp(name, folder_shard_name(folder, &source->shards[i])))
            return true;
    return is_listed_shard(&folder->weight_files, name);
}

static struct identity identity_of(int file)
{
    struct stat status = {0};
    fstat(file, &status);
    return (struct identity){status.st_ino, status.st_size, status.st_mtim};
}

/* Opens a shard again, or gives -1. Models have too many shards for all to stay open. */
static int reopen(const struct folder *folder, const struct shard_file *shard, struct error *error)
{
    struct file_path path = path_in(folder->path, shard->name);
    int file = file_open_regular(path.text, &(size_t){0}, error);
    if (file >= 0) {
        struct identity now = identity_of(file);
        if (!memcmp(&now, &shard->identity, sizeof now))
            return file;
        close(file);
        error_set(error, MALFORMED_BODY, NULL,
                  "it has changed during the run; let whatever writes it finish, and start again");
    }
    error_prefix(error, "%s", path.text);
    return -1;
}

bool folder_check_unchanged(const struct folder *folder)
{
    const struct source *source = &folder->source;
    for (size_t i = 0; i < source->shard_count; i++) {
        int file = reopen(folder, file_of(folder, &source->shards[i]), source->account->error);
        if (file < 0)
            return false;
        close(file);
    }
    return true;
}

static size_t available(const struct source *source, const struct source_tensor *tensor)
{
    (void)source;
    return tensor_bytes(tensor);
}

static const char *read_bytes(const struct source *source, struct source_reader *reader,
                              const struct source_tensor *tensor, size_t offset, size_t size)
{
    const struct folder *folder = (const struct folder *)source;
    const struct shard_file *file = file_of(folder, tensor->shard);
    struct error *error = reader->account->error;
    if (reader->open_shard != tensor->shard) {
        if (reader->file >= 0)
            close(reader->file);
        reader->file = reopen(folder, file, error);
        reader->open_shard = reader->file >= 0 ? tensor->shard : NULL;
    }
    if (reader->file < 0 || !buffer_reserve(reader->account, &reader->bytes, size))
        return NULL;
    if (file_read_at(reader->file, file->data_start + tensor->entry.begin + offset,
                     reader->bytes.data, size, error))
        return reader->bytes.data;
    error_prefix(error, "%s", path_in(folder->path, file->name).text);
    return NULL;
}

static bool read_header(struct account *account, int file, size_t size,
                        struct safetensors_header *header)
{
    char piece[16 << 10];
    for (size_t offset = 0; !header->is_whole; offset += sizeof piece) {
        if (offset >= size)
            return fail(account->error, MALFORMED_BODY, "it is cut off; fetch it again");
        struct bytes bytes = {piece, min_size(size - offset, sizeof piece)};
        if (!file_read_at(file, offset, piece, bytes.size, account->error))
            return false;
        if (!offset &&
            !check_not_foreign(account->error, (struct bytes){piece, min_size(size, SNIFF_BYTES)}))
            return false;
        if (!safetensors_read_header(account, header, &bytes))
            return false;
    }
    size_t wanted = header->data_start + header->data_bytes;
    if (size != wanted)
        return fail(account->error, MALFORMED_BODY,
                    "it %s: it has %zu bytes, but its header says %zu; fetch it again",
                    size < wanted ? "is cut off" : "is too long", size, wanted);
    return true;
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
    struct source *source = &folder->source;
    struct account scratch = {.budget = source->account->budget, .error = source->account->error};
    struct file_path path = path_in(folder->path, name);
    size_t size;
    int file = file_open_regular(path.text, &size, scratch.error);
    if (file < 0)
        return error_prefix(scratch.error, "%s", path.text);
    struct shard_file shard_file = {name, .identity = identity_of(file)};
    struct safetensors_header header = {0};
    bool ok = read_header(&scratch, file, size, &header);
    close(file);
    if (ok && !(is_extra && repeats_model(source, header.index))) {
        shard_file.data_start = header.data_start;
        source->shards[source->shard_count].is_extra = is_extra;
        ok = source_add_shard(source, header.index) &&
             buffer_append(source->account, &folder->shard_files,
                           (struct bytes){(const char *)&shard_file, sizeof shard_file});
    }
    account_close(&scratch);
    return ok || error_prefix(scratch.error, "%s", path.text);
}

static bool check_indexed_tensor(void *context, struct bytes tensor, struct bytes shard)
{
    const struct folder *folder = context;
    if (source_find(&folder->source, tensor, "", ""))
        return true;
    return fail(folder->source.account->error, MALFORMED_BODY,
                "it lists tensor %s, which no shard has; fetch %s again", quoted(tensor).text,
                quoted(shard).text);
}

static bool keep_index_metadata(void *context, struct bytes json)
{
    struct folder *folder = context;
    folder->index_metadata.size = 0;
    return buffer_append(folder->source.account, &folder->index_metadata, json);
}

/* Files such as mtp.safetensors hold layers that only some runtimes read. */
static bool add_extra_shards(struct folder *folder)
{
    struct source *source = &folder->source;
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
    return source->shard_count == listed || source_sort(source);
}

static bool read_shards(struct folder *folder)
{
    struct source *source = &folder->source;
    const struct weight_files *files = &folder->weight_files;
    size_t strays = 0;
    for (size_t i = 0; i < files->strays.size; i++)
        strays += !files->strays.data[i];
    if (!source_make_room(source, files->shard_count + strays))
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
        return fail(
            error, NOT_FOUND,
            "%s is not a folder; name one with a model's files, such as `hf download` makes", path);
    /* transformers would apply an adapter to the quantized model, which it was not trained on. */
    if (file_exists(path, "adapter_model.safetensors") || file_exists(path, "adapter_model.bin"))
        return fail(error, MALFORMED_BODY,
                    "%s holds an adapter; merge it into its model first, with PEFT's "
                    "merge_and_unload and save_pretrained, or remove the adapter_* files",
                    path);
    if (!file_exists(path, CONFIG_FILE))
        return fail(
            error, NOT_FOUND,
            "%s has no " CONFIG_FILE "; name the folder that holds the model's own files%s", path,
            file_exists(path, "snapshots") ? ", which in the hub's cache is one under snapshots/"
                                           : "");
    return true;
}

static const char *model_type_in(const cJSON *config)
{
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(config, "model_type"));
}

static struct model_facts facts_of(const struct model_config *config)
{
    return (struct model_facts){
        .model_type = model_type_in(config->tree),
        .text_model_type =
            model_type_in(cJSON_GetObjectItemCaseSensitive(config->tree, "text_config")),
        .has_tied_head = cJSON_IsTrue(model_config_member(config, "tie_word_embeddings")),
        .quantization_config = model_config_quantization(config),
    };
}

bool folder_open(struct folder *folder, struct account *account, const char *path)
{
    folder->source = (struct source){account, .is_whole = true, .bytes_at_once = BYTES_AT_ONCE,
                                     .available = available, .read = read_bytes};
    folder->path = path;
    if (!check_is_model(path, account->error) || !model_config_read(&folder->config, account, path))
        return false;
    folder->source.facts = facts_of(&folder->config);
    return weight_files_find(&folder->weight_files, account, path, &folder->config) &&
           read_shards(folder);
}
