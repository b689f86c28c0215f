#include "api/model/sources/weight_files.h"

#include <dirent.h>
#include <fnmatch.h>
#include <stdlib.h>

#include "api/base/file.h"
#include "api/model/sources/shard_index.h"

#define LONE_SHARD "model" SHARD_SUFFIX

struct search {
    struct weight_files *files;
    struct account *account;
    const char *folder;
    size_t last_name; /* where it starts in `names` */
};

static int by_name(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

bool is_listed_shard(const struct weight_files *files, const char *name)
{
    return files->shard_count && bsearch((const void *)&name, (const void *)files->shards,
                                         files->shard_count, sizeof name, by_name);
}

static bool leaves_folder(const char *name)
{
    return name[0] == '/' || !strncmp(name, "../", 3) || strstr(name, "/../");
}

static bool add_name(struct search *search, struct bytes name)
{
    struct buffer *names = &search->files->names;
    bytes_drop_prefix(&name, "./");
    if (names->size && same_bytes(name, bytes_of(names->data + search->last_name)))
        return true; /* as most neighbours in an index are */
    search->last_name = names->size;
    if (!buffer_append(search->account, names, name) ||
        !buffer_extend_zeroed(search->account, names, 1))
        return false;
    const char *added = names->data + search->last_name;
    if (leaves_folder(added))
        return fail(search->account->error, MALFORMED_BODY, "it points outside the folder, to %s",
                    quoted(name).text);
    if (!ends_with(added, SHARD_SUFFIX))
        return fail(search->account->error, MALFORMED_BODY,
                    "it points to %s, but a shard must be a " SHARD_SUFFIX " file",
                    quoted(name).text);
    return true;
}

static bool take_indexed_tensor(void *search, struct bytes tensor, struct bytes shard)
{
    (void)tensor;
    return add_name(search, shard);
}

/* Turns the names so far into the list of shards: sorted, and each once. */
static bool list_shards(struct search *search)
{
    struct weight_files *files = search->files;
    files->list.size = files->shard_count = 0;
    for (struct bytes rest = buffer_bytes(&files->names); rest.size;) {
        const char **added = BUFFER_ADD(search->account, &files->list, const char *);
        if (!added)
            return false;
        *added = bytes_split(&rest, '\0').data;
    }
    files->shards = BUFFER_ITEMS(&files->list, const char *);
    size_t count = BUFFER_COUNT(&files->list, const char *);
    qsort((void *)files->shards, count, sizeof(char *), by_name);
    for (size_t i = 0; i < count; i++)
        if (!i || strcmp(files->shards[i], files->shards[i - 1]) != 0)
            files->shards[files->shard_count++] = files->shards[i];
    return true;
}

static bool use_one_file(struct search *search, const char *name)
{
    search->files->index = NULL;
    search->files->names.size = 0;
    return add_name(search, bytes_of(name)) && list_shards(search);
}

static bool use_index(struct search *search, const char *name)
{
    search->files->index = name;
    return shard_index_read(search->account, search->folder, name,
                            (struct index_visitor){take_indexed_tensor, .context = search}) &&
           list_shards(search);
}

static const char *first_shard(const struct search *search, bool exists)
{
    for (size_t i = 0; i < search->files->shard_count; i++)
        if (file_exists(search->folder, search->files->shards[i]) == exists)
            return search->files->shards[i];
    return NULL;
}

/* transformers prefers model.safetensors to an index, and vLLM the index. */
static bool use_usual_names(struct search *search)
{
    bool has_lone_shard = file_exists(search->folder, LONE_SHARD);
    if (!file_exists(search->folder, INDEX_FILE)) {
        if (has_lone_shard)
            return use_one_file(search, LONE_SHARD);
        return true;
    }
    if (!use_index(search, INDEX_FILE))
        return false;
    if (!has_lone_shard)
        return true;
    if (search->files->shard_count == 1 && is_listed_shard(search->files, LONE_SHARD))
        return true;
    if (!first_shard(search, true)) /* the index is a leftover, as its shards are all gone */
        return use_one_file(search, LONE_SHARD);
    return fail(search->account->error, MALFORMED_BODY,
                "%s has both " LONE_SHARD
                ", which transformers reads, and an index of other shards, "
                "which vLLM reads; remove whichever is not the model, or rename " LONE_SHARD
                " in the folder and the index if it is one of the shards",
                search->folder);
}

/* config.json may name the file that transformers reads. vLLM does not look there. */
static bool use_configured_name(struct search *search, const char *name)
{
    if (leaves_folder(name) || !file_exists(search->folder, name))
        return fail(search->account->error, NOT_FOUND,
                    "transformers_weights in " CONFIG_FILE
                    " names %s, which is not in %s; mend it, "
                    "or remove that member",
                    quoted(bytes_of(name)).text, search->folder);
    if (!strcmp(name, LONE_SHARD) || !strcmp(name, INDEX_FILE))
        return use_usual_names(search);
    return ends_with(name, ".index.json") ? use_index(search, name) : use_one_file(search, name);
}

static int is_stray_name(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && ends_with(entry->d_name, SHARD_SUFFIX) &&
           fnmatch("consolidated*", entry->d_name, 0) != 0;
}

static bool list_strays(struct search *search)
{
    struct dirent **entries;
    int count = scandir(search->folder, &entries, is_stray_name, alphasort);
    if (count < 0) {
        fail_by_errno(search->account->error);
        return error_prefix(search->account->error, "%s", search->folder);
    }
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        if (!is_listed_shard(search->files, name))
            buffer_append(search->account, &search->files->strays,
                          (struct bytes){name, strlen(name) + 1});
        free(entries[i]);
    }
    free((void *)entries);
    return !search->account->error->code;
}

/* For a folder that has none of the names that loaders look for. */
static bool use_only_stray(struct search *search)
{
    struct error *error = search->account->error;
    struct buffer *strays = &search->files->strays;
    if (strays->size && strays->size == strlen(strays->data) + 1 && !strstr(strays->data, "-of-")) {
        strays->size = 0;
        search->files->new_name = LONE_SHARD;
        return use_one_file(search, strays->data);
    }
    if (strays->size)
        return fail(error, NOT_FOUND, "%s has shards but no " INDEX_FILE "; fetch it again",
                    search->folder);
    if (file_exists(search->folder, "params.json"))
        return fail(error, NOT_FOUND,
                    "%s has only the publisher's own layout, with params.json and consolidated "
                    "weights; fetch the files for transformers, named model*" SHARD_SUFFIX,
                    search->folder);
    return fail(error, NOT_FOUND,
                "%s has no " SHARD_SUFFIX " file. If it has only weights in another format such as "
                ".bin, load the model in transformers, and write it with save_pretrained",
                search->folder);
}

bool weight_files_find(struct weight_files *files, struct account *account, const char *folder,
                       const struct model_config *config)
{
    struct search search = {files, account, .folder = folder};
    const char *configured =
        cJSON_GetStringValue(json_member(config->tree, "transformers_weights"));
    bool is_listed =
        configured ? use_configured_name(&search, configured) : use_usual_names(&search);
    if (!is_listed)
        return false;
    const char *missing = first_shard(&search, false);
    if (missing)
        return fail(account->error, NOT_FOUND,
                    "the shard %s, which the index lists, is missing from %s; fetch it again",
                    quoted(bytes_of(missing)).text, folder);
    if (!list_strays(&search))
        return false;
    if (files->shard_count)
        return true;
    return use_only_stray(&search);
}
