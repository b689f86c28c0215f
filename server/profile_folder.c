#include "server/profile_folder.h"

#include <dirent.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "api/base/file.h"
#include "api/profile_read.h"

#define SUFFIX ".json"

struct profile_file {
    char name[NAME_MAX + 1];
    struct file_watch watch;
    bool is_listed; /* in the folder, at the last look */
    bool is_in_use; /* the set's profile of its name came from this file */
    bool is_gone;   /* for long enough that it is forgotten */
};

static int is_profile_file(const struct dirent *entry)
{
    size_t length = strlen(entry->d_name);
    return entry->d_name[0] != '.' && length > strlen(SUFFIX) &&
           !strcasecmp(entry->d_name + length - strlen(SUFFIX), SUFFIX);
}

/* Names that differ only in letter case end up next to each other. */
static int by_name(const void *a, const void *b)
{
    const struct profile_file *x = a, *y = b;
    int order = strcasecmp(x->name, y->name);
    return order ? order : strcmp(x->name, y->name);
}

static struct bytes profile_name(const struct profile_file *file)
{
    return (struct bytes){file->name, strlen(file->name) - strlen(SUFFIX)};
}

/* Marks the files that are in the folder now, and adds those that are new. */
static bool list_files(struct profile_folder *folder)
{
    struct dirent **entries;
    int count = scandir(folder->path, &entries, is_profile_file, NULL);
    if (count < 0)
        return false;
    size_t known = folder->file_count;
    struct profile_file *files =
        realloc(folder->files, (known + (size_t)count + 1) * sizeof *files);
    if (files) {
        folder->files = files;
        for (size_t i = 0; i < known; i++)
            files[i].is_listed = false;
        for (int i = 0; i < count; i++) {
            struct profile_file listed = {.is_listed = true};
            stpcpy(listed.name, entries[i]->d_name);
            struct profile_file *file = bsearch(&listed, files, known, sizeof *files, by_name);
            if (file)
                file->is_listed = true;
            else
                files[folder->file_count++] = listed;
        }
        qsort(files, folder->file_count, sizeof *files, by_name);
    }
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free((void *)entries);
    return files;
}

/* Whether a file whose name differs only in letter case is in use. */
static bool is_name_taken(const struct profile_folder *folder, const struct profile_file *file)
{
    const struct profile_file *other = file, *end = folder->files + folder->file_count;
    while (other > folder->files && !strcasecmp(other[-1].name, file->name))
        other--;
    for (; other < end && !strcasecmp(other->name, file->name); other++)
        if (other != file && other->is_in_use)
            return true;
    return false;
}

static bool take_text(struct profile_folder *folder, struct profile_file *file, struct bytes json,
                      struct error *error)
{
    bytes_drop_prefix(&json, UTF8_BOM);
    if (is_name_taken(folder, file))
        return fail(error, INVALID_PARAMETER, "another profile's name differs only in letter case");
    if (profiles_have(folder->profiles, profile_name(file), json))
        return true;
    struct profile *profile =
        profile_read(&folder->profiles->budget, profile_name(file), json, error);
    if (!profile || !profiles_put(folder->profiles, profile, error))
        return false;
    file->is_in_use = true;
    return true;
}

static void explain(struct error *error, const struct profile_folder *folder, const char *file)
{
    /* The budget's own words are meant for a request. */
    if (error->code == TOO_LARGE || error->code == OVERLOADED) {
        *error = (struct error){0};
        error_set(error, TOO_LARGE, NULL,
                  "it does not fit in the %zu bytes that all profiles may take; raise --max-memory",
                  (size_t)folder->profiles->budget.limit);
    }
    error_prefix(error, "profile %s", file);
}

static void reload_file(struct profile_folder *folder, struct profile_file *file,
                        struct reload_round *round)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder->path, file->name);
    const char *const paths[] = {path, NULL};
    if (!file_watch_is_due(&file->watch, paths, round->occasion))
        return;
    if (!file->is_listed) {
        if (file->is_in_use)
            profiles_remove(folder->profiles, profile_name(file));
        round->changes += file->is_in_use;
        file->is_in_use = false;
        file->is_gone = true;
        return;
    }
    struct error error = {0};
    struct account scratch = {.budget = &folder->profiles->budget, .error = &error};
    struct buffer text = {0};
    bool was_read = file_read(&scratch, path, &text);
    if (!file_watch_changed_during_read(&file->watch, paths, round->occasion)) {
        if (!was_read || !take_text(folder, file, buffer_bytes(&text), &error))
            explain(&error, folder, file->name);
        round_record(round, &file->watch, &error);
    }
    account_close(&scratch);
}

void profile_folder_reload(struct profile_folder *folder, struct reload_round *round)
{
    if (!list_files(folder)) {
        struct error error = {0};
        error_set(&error, INTERNAL_ERROR, NULL, "profiles folder %s: %s", folder->path,
                  strerror(errno));
        folder->listing.is_retrying = folder->listing.is_failing && round->occasion == ON_POLL;
        round_record(round, &folder->listing, &error);
        return;
    }
    folder->listing.is_failing = false;
    /* Removals go first, as they free both memory and names. */
    for (size_t i = 0; i < folder->file_count; i++)
        if (!folder->files[i].is_listed)
            reload_file(folder, &folder->files[i], round);
    size_t kept = 0;
    for (size_t i = 0; i < folder->file_count; i++)
        if (!folder->files[i].is_gone)
            folder->files[kept++] = folder->files[i];
    folder->file_count = kept;
    for (size_t i = 0; i < folder->file_count; i++)
        if (folder->files[i].is_listed)
            reload_file(folder, &folder->files[i], round);
    budget_trim(&folder->profiles->budget, INT64_MAX);
}

bool profile_folder_is_failing(const struct profile_folder *folder)
{
    for (size_t i = 0; i < folder->file_count; i++)
        if (folder->files[i].watch.is_failing)
            return true;
    return folder->listing.is_failing;
}

void profile_folder_free(struct profile_folder *folder)
{
    free(folder->files);
}
