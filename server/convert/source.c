#include "server/convert/source.h"

#include <fts.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/base/file.h"
#include "api/formats/foreign.h"
#include "api/formats/format.h"
#include "api/formats/safetensors_header.h"

#define SHARD_SUFFIX ".safetensors"
#define LONE_SHARD "model" SHARD_SUFFIX

struct file_path path_in(const char *folder, const char *name)
{
    struct file_path path;
    if ((size_t)snprintf(path.text, sizeof path.text, "%s/%s", folder, name) >= sizeof path.text)
        path.text[0] = '\0';
    return path;
}

static bool has_file(const struct source_folder *source, const char *name)
{
    return !access(path_in(source->path, name).text, F_OK);
}

/* Python writes NaN and Infinity, which cJSON does not read. They become 0 in this copy. */
static void blank_out(struct buffer *text, const char *word)
{
    for (char *at = text->data;
         (at = memmem(at, text->size - (size_t)(at - text->data), word, strlen(word)));)
        *(char *)memset(at, ' ', strlen(word)) = '0';
}

/* Null on failure. `text` is left with the file's bytes. */
static const cJSON *read_object(const struct source_folder *source, const char *name,
                                struct buffer *text, struct buffer *tree, bool has_floats)
{
    struct account *account = source->account;
    struct file_path path = path_in(source->path, name);
    struct buffer copy = {0};
    const cJSON *json = NULL;
    if (file_read(account, path.text, text) &&
        check_not_foreign(account->error, buffer_bytes(text)) &&
        buffer_append(account, &copy, buffer_bytes(text))) {
        if (has_floats) {
            blank_out(&copy, "Infinity");
            blank_out(&copy, "NaN");
        }
        struct bytes clean = buffer_bytes(&copy);
        bytes_drop_prefix(&clean, UTF8_BOM);
        json = json_parse(account, tree, clean, "it");
    }
    buffer_free(account, &copy);
    if (cJSON_IsObject(json))
        return json;
    error_set(account->error, MALFORMED_BODY, NULL, "it must be a JSON object");
    error_prefix(account->error, "%s", path.text);
    return NULL;
}

static bool read_config(struct source_folder *source)
{
    struct error *error = source->account->error;
    if (!has_file(source, CONFIG_FILE))
        return fail(error, NOT_FOUND,
                    "%s has no " CONFIG_FILE "; name the folder that holds the model's own files%s",
                    source->path,
                    has_file(source, "snapshots")
                        ? ", which in the hub's cache is one under snapshots/"
                        : "");
    struct buffer tree = {0};
    const cJSON *config = read_object(source, CONFIG_FILE, &source->config_storage, &tree, true);
    const cJSON *quantization = cJSON_GetObjectItemCaseSensitive(config, "quantization_config");
    bool ok = config && (!quantization || cJSON_IsNull(quantization) ||
                         fail(error, MALFORMED_BODY,
                              "%s/" CONFIG_FILE " has a quantization_config, so the model is "
                              "quantized already; start from the original",
                              source->path));
    buffer_free(source->account, &tree);
    source->config = buffer_bytes(&source->config_storage);
    bytes_drop_prefix(&source->config, UTF8_BOM);
    return ok;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct shard_file *)a)->name, ((const struct shard_file *)b)->name);
}

static bool is_shard(const struct source_folder *source, const char *name)
{
    return source->shard_count && bsearch(&(struct shard_file){name, 0}, source->shards,
                                          source->shard_count, sizeof *source->shards, by_name);
}

static bool add_shard(struct source_folder *source, const char *name)
{
    struct shard_file *shard =
        BUFFER_ADD(source->account, &source->shard_storage, struct shard_file);
    if (!shard)
        return false;
    shard->name = name;
    source->shards = BUFFER_ITEMS(&source->shard_storage, struct shard_file);
    qsort(source->shards, ++source->shard_count, sizeof *shard, by_name);
    return true;
}

static bool read_index(struct source_folder *source)
{
    struct error *error = source->account->error;
    struct buffer text = {0};
    source->index = read_object(source, INDEX_FILE, &text, &source->index_storage, false);
    buffer_free(source->account, &text);
    const cJSON *map = cJSON_GetObjectItemCaseSensitive(source->index, "weight_map");
    if (!cJSON_IsObject(map) || !map->child)
        return fail(error, MALFORMED_BODY, INDEX_FILE " has no weight_map with tensors in it");
    for (const cJSON *item = map->child; item; item = item->next) {
        const char *name = cJSON_IsString(item) ? item->valuestring : "";
        if (is_shard(source, name))
            continue;
        if (strchr(name, '/') || !ends_with(name, SHARD_SUFFIX))
            return fail(error, MALFORMED_BODY,
                        INDEX_FILE " points %s, to %s; a shard must be a " SHARD_SUFFIX
                                   " file beside the index",
                        strchr(name, '/') ? "outside the folder" : "at something else",
                        quoted(bytes_of(name)).text);
        if (!has_file(source, name))
            return fail(error, NOT_FOUND,
                        "the shard %s, which the index lists, is missing from %s; fetch it again",
                        quoted(bytes_of(name)).text, source->path);
        if (!add_shard(source, name))
            return false;
    }
    return true;
}

static bool is_other_weights(const char *name)
{
    static const char *const suffixes[] = {
        ".bin", ".pt",     ".pth",     ".ckpt", ".h5", ".msgpack", ".onnx", ".onnx_data", ".gguf",
        ".ot",  ".tflite", ".mlmodel", ".npz",  ".pb", ".keras",   ".nemo", ".index.json"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (ends_with(name, suffixes[i]))
            return true;
    return false;
}

/* A safetensors file in a subfolder is a part of its own, such as a sentence model's last layer. */
static bool note_file(struct source_folder *source, const FTSENT *file, const char *relative,
                      size_t *strays)
{
    bool is_top = file->fts_level == 1;
    if (is_top && (is_shard(source, relative) || !strcmp(relative, CONFIG_FILE) ||
                   !strcmp(relative, INDEX_FILE) || !strcmp(relative, REPORT_FILE)))
        return true;
    bool is_stray = is_top && ends_with(relative, SHARD_SUFFIX),
         is_copied = !is_stray && !is_other_weights(relative);
    *strays += is_stray;
    source->skipped += !is_copied;
    struct bytes name = {relative, strlen(relative) + 1};
    if (is_stray)
        return buffer_append(source->account, &source->lone_name, name);
    if (is_copied && file->fts_info != FTS_F)
        return fail(source->account->error, NOT_FOUND,
                    "%s is a broken link, or no regular file; fetch it again, or remove it",
                    file->fts_path);
    return !is_copied || buffer_append(source->account, &source->others, name);
}

/* Links are followed, as the hub's cache is made of them. Hidden folders, such as .git, are not. */
static bool list_files(struct source_folder *source, size_t *strays)
{
    struct file_path top = path_in(source->path, ".");
    FTS *walk = fts_open((char *[]){top.text, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    bool ok = walk || fail_by_errno(source->account->error);
    for (FTSENT *file; ok && (file = fts_read(walk));) {
        if (file->fts_info == FTS_D && file->fts_level && file->fts_name[0] == '.')
            fts_set(walk, file, FTS_SKIP);
        else if (file->fts_info == FTS_DNR)
            ok = fail(source->account->error, INTERNAL_ERROR, "%s: %s", file->fts_path,
                      strerror(file->fts_errno));
        else if (file->fts_level && file->fts_info != FTS_D && file->fts_info != FTS_DP &&
                 file->fts_info != FTS_DC)
            ok = note_file(source, file, file->fts_path + strlen(top.text) + 1, strays);
    }
    if (walk)
        fts_close(walk);
    return ok;
}

bool source_survey(struct source_folder *source)
{
    struct error *error = source->account->error;
    if (!has_file(source, "."))
        return fail(
            error, NOT_FOUND,
            "%s is not a folder; name one with a model's files, such as `hf download` makes",
            source->path);
    size_t strays = 0;
    /* As transformers does, it prefers the lone file to an index. */
    if (!read_config(source) ||
        !(has_file(source, LONE_SHARD) ? add_shard(source, LONE_SHARD)
                                       : !has_file(source, INDEX_FILE) || read_index(source)) ||
        !list_files(source, &strays))
        return false;
    if (source->shard_count)
        return true;
    if (strays == 1 && !strstr(source->lone_name.data, "-of-")) {
        source->skipped--;
        return add_shard(source, source->lone_name.data);
    }
    if (strays)
        return fail(error, NOT_FOUND, "%s has shards but no " INDEX_FILE "; fetch it again",
                    source->path);
    return fail(error, NOT_FOUND, "%s has no " SHARD_SUFFIX " file%s", source->path,
                source->skipped ? ", only weights in another format such as .bin; load the model "
                                  "in transformers, and write it with save_pretrained"
                                : "");
}

static bool read_header(struct model *model, struct shard *shard, struct shard_file *file,
                        int descriptor, size_t size)
{
    struct account scratch = {.budget = model->account->budget, .error = model->account->error};
    struct error *error = scratch.error;
    struct safetensors_header header = {0};
    char piece[16 << 10];
    bool ok = true;
    for (size_t offset = 0; ok && !header.is_whole; offset += sizeof piece) {
        struct bytes bytes = {piece, offset < size ? min_size(size - offset, sizeof piece) : 1};
        ok = file_read_at(descriptor, offset, piece, bytes.size, error) &&
             (offset ||
              check_not_foreign(error, (struct bytes){piece, min_size(size, SNIFF_BYTES)})) &&
             safetensors_read_header(&scratch, &header, &bytes);
    }
    ok = ok && model_add_shard(model, shard, header.index);
    account_close(&scratch);
    file->data_start = header.data_start;
    size_t wanted = file->data_start + header.data_bytes;
    return ok && (size == wanted ||
                  fail(error, MALFORMED_BODY,
                       "it %s: it has %zu bytes, but its header says %zu; fetch it again",
                       size < wanted ? "is cut off" : "is too long", size, wanted));
}

bool source_read_headers(struct source_folder *source, struct model *model)
{
    for (size_t i = 0, size; i < source->shard_count; i++) {
        struct file_path path = path_in(source->path, source->shards[i].name);
        int descriptor = file_open_regular(path.text, &size, source->account->error);
        bool ok = descriptor >= 0 &&
                  read_header(model, &model->shards[i], &source->shards[i], descriptor, size);
        if (descriptor >= 0)
            close(descriptor);
        if (!ok)
            return error_prefix(source->account->error, "%s", path.text);
    }
    return true;
}

bool source_check_index(const struct source_folder *source, const struct model *model)
{
    const cJSON *map = cJSON_GetObjectItemCaseSensitive(source->index, "weight_map");
    for (const cJSON *item = map ? map->child : NULL; item; item = item->next)
        if (!model_find(model, bytes_of(item->string), "", ""))
            return fail(source->account->error, MALFORMED_BODY,
                        "the index lists tensor %s, which no shard has; fetch %s again",
                        quoted(bytes_of(item->string)).text,
                        quoted(bytes_of(item->valuestring)).text);
    return true;
}
