#include "api/model/sources/model_file.h"

#include <stdio.h>
#include <unistd.h>

#include "api/formats/foreign.h"
#include "api/formats/format.h"
#include "api/model/sources/old_importance.h"

enum { MAX_PARTS = UINT16_MAX, ENDING_BYTES = sizeof "-00001-of-00002.gguf" };

enum shard_kind kind_of_model_file(const char *path)
{
    struct error ignored = {0};
    char start[SNIFF_BYTES];
    size_t size;
    int file = file_open_regular(path, &size, &ignored);
    if (file < 0)
        return SAFETENSORS_SHARD;
    struct bytes prefix = {start, min_size(size, sizeof start)};
    bool was_read = file_read_at(file, 0, start, prefix.size, &ignored);
    close(file);
    if (was_read && starts_as_gguf(prefix))
        return GGUF_SHARD;
    if (was_read && starts_as_old_importance(prefix))
        return OLD_IMPORTANCE;
    bool is_other = was_read && check_not_foreign(&ignored, prefix) &&
                    safetensors_format.recognises(prefix) == UNLIKE;
    return is_other ? OTHER_FILE : SAFETENSORS_SHARD;
}

static uint64_t split_key(struct bytes keys, const char *name, uint64_t absent)
{
    return gguf_integer(gguf_find(keys, bytes_of("split."), name), absent);
}

static size_t count_parts(struct bytes keys)
{
    return min_size(max_size(split_key(keys, "count", 1), 1), MAX_PARTS);
}

static bool is_part_of(struct bytes keys, size_t number, struct bytes first_keys)
{
    uint64_t tensors = split_key(first_keys, "tensors.count", 0);
    return split_key(keys, "no", 0) == number && count_parts(keys) == count_parts(first_keys) &&
           split_key(keys, "tensors.count", tensors) == tensors;
}

static bool add_part(struct model_file *file, const char *path, size_t number)
{
    struct account *account = file->files.source.account;
    struct account scratch = {.budget = account->budget, .error = account->error};
    struct shard_header header = {0};
    bool ok = shard_header_read(&header, &scratch, path, GGUF_SHARD);
    if (ok && !is_part_of(header.index.gguf_keys, number, file->files.source.facts.gguf_keys))
        ok = fail(account->error, MALFORMED_BODY,
                  "%s is not the part that its name says; fetch it again", path);
    if (ok)
        ok = shard_files_add(&file->files, path, &header);
    account_close(&scratch);
    return ok;
}

static bool add_further_parts(struct model_file *file, const char *first, size_t parts)
{
    struct account *account = file->files.source.account;
    struct bytes keys = file->files.source.facts.gguf_keys;
    char ending[2 * ENDING_BYTES];
    snprintf(ending, sizeof ending, PART_ENDING, (size_t)1, parts);
    if (split_key(keys, "no", 0) || !ends_with(first, ending))
        return fail(account->error, MALFORMED_BODY,
                    "%s is one of %zu parts of a model; name the first, whose name must end in %s",
                    first, parts, ending);
    int stem = (int)(strlen(first) - strlen(ending));
    for (size_t number = 1; number < parts; number++)
        buffer_printf(account, &file->part_paths, "%.*s" PART_ENDING "%c", stem, first, number + 1,
                      parts, '\0');
    struct bytes paths = buffer_bytes(&file->part_paths);
    for (size_t number = 1; number < parts; number++)
        if (account->error->code || !add_part(file, bytes_split(&paths, '\0').data, number))
            return false;
    size_t found = file->files.source.tensor_count;
    if (split_key(keys, "tensors.count", found) != found)
        return fail(
            account->error, MALFORMED_BODY,
            "the parts of %s have %zu tensors, which is not what the first says; fetch them again",
            first, found);
    return true;
}

/* Copies all that the source needs of the header. */
static bool add_first_part(struct model_file *file, struct account *account, const char *path,
                           const struct shard_header *header)
{
    struct bytes keys = header->index.gguf_keys;
    if (!shard_files_open(&file->files, account, NULL, count_parts(keys)) ||
        !shard_files_add(&file->files, path, header))
        return false;
    if (!keys.data)
        return true;
    if (!buffer_append(account, &file->gguf_keys, keys))
        return false;
    file->files.source.facts.gguf_keys = buffer_bytes(&file->gguf_keys);
    return true;
}

bool model_file_open(struct model_file *file, struct account *account, const char *path,
                     enum shard_kind kind)
{
    struct account scratch = {.budget = account->budget, .error = account->error};
    struct shard_header header = {0};
    bool ok = shard_header_read(&header, &scratch, path, kind) &&
              add_first_part(file, account, path, &header);
    account_close(&scratch);
    budget_trim(account->budget, INT64_MAX); /* a header can take tens of MB */
    if (!ok)
        return false;
    size_t parts = count_parts(file->files.source.facts.gguf_keys);
    if (parts > 1 && !add_further_parts(file, path, parts))
        return false;
    return source_sort(&file->files.source);
}
