#include "server/convert/target.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/base/decimal.h"
#include "api/model/sources/model_file.h"

#define STAGING_PREFIX ".quantd-partial-"

enum { OPEN_FOLDERS = 16 }; /* that nftw() may hold at once */

static bool refuse_existing(const char *path, struct error *error)
{
    return fail(error, INVALID_PARAMETER, "%s exists already; give a new name, or remove it", path);
}

static bool refuse_by_errno(const struct target_folder *target, struct error *error)
{
    return fail(error, INTERNAL_ERROR, "cannot make %s: %s", target->path.text, strerror(errno));
}

void target_name(struct target_folder *target, const char *path)
{
    struct writer writer = WRITER_ON(target->path.text);
    write_text(&writer, path);
    while (writer.size > 1 && writer.data[writer.size - 1] == '/')
        writer.data[--writer.size] = '\0';
    const char *text = target->path.text, *slash = strrchr(text, '/');
    writer = WRITER_ON(target->parent.text);
    write_bytes(&writer, slash ? (struct bytes){text, (size_t)(slash + 1 - text)} : bytes_of("."));
}

struct file_path target_path(const struct target_folder *target, size_t part)
{
    struct file_path path = target->path;
    size_t stem = strlen(path.text);
    if (stem >= strlen(".gguf") && !strcasecmp(path.text + stem - strlen(".gguf"), ".gguf"))
        stem -= strlen(".gguf");
    if (target->parts)
        snprintf(path.text + stem, sizeof path.text - stem, PART_ENDING, part + 1, target->parts);
    return path;
}

static size_t count_paths(const struct target_folder *target)
{
    return target->parts ? target->parts : 1;
}

bool target_check_is_new(const struct target_folder *target, struct error *error)
{
    for (size_t part = 0; part < count_paths(target); part++)
        if (path_is_there(target_path(target, part).text))
            return refuse_existing(target_path(target, part).text, error);
    return true;
}

/* Within the hidden folder, the one file or a part is named by its number. */
static struct file_path staged_path(const struct target_folder *target, const char *name,
                                    size_t part)
{
    return path_in(target->staging.text, name ? name : spelt((double)part).text);
}

static int open_folder(const char *path)
{
    return open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

static void remove_tree(const char *path)
{
    nftw(path, remove_one, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

/* A run locks its folder before writing there, so an empty folder may belong to a live run. */
static bool is_empty(const char *path)
{
    DIR *folder = opendir(path);
    if (!folder)
        return true;
    size_t entries = 0;
    while (readdir(folder))
        entries++;
    closedir(folder);
    return entries <= 2; /* . and .. */
}

/* Where a file system has no locks, flock() fails, and nothing is removed. */
static void remove_leftovers(const char *parent)
{
    DIR *folder = opendir(parent);
    if (!folder)
        return;
    for (struct dirent *entry = readdir(folder); entry; entry = readdir(folder)) {
        if (strncmp(entry->d_name, STAGING_PREFIX, strlen(STAGING_PREFIX)) != 0)
            continue;
        struct file_path path = path_in(parent, entry->d_name);
        int lock = is_empty(path.text) ? -1 : open_folder(path.text);
        if (lock < 0)
            continue;
        if (!flock(lock, LOCK_EX | LOCK_NB))
            remove_tree(path.text);
        close(lock);
    }
    closedir(folder);
}

bool target_begin(struct target_folder *target, struct error *error)
{
    remove_leftovers(target->parent.text);
    /* Beside its final place, since a rename cannot cross file systems. */
    struct file_path staging = path_in(target->parent.text, STAGING_PREFIX "XXXXXX");
    if (!mkdtemp(staging.text))
        return refuse_by_errno(target, error);
    target->staging = staging;
    target->staging_lock = open_folder(staging.text);
    if (target->staging_lock < 0)
        return refuse_by_errno(target, error);
    flock(target->staging_lock, LOCK_EX);
    return true;
}

/* A file system that cannot sync answers EINVAL. */
static bool sync_descriptor(int descriptor)
{
    return !fsync(descriptor) || errno == EINVAL;
}

static bool sync_folder(const char *path)
{
    int folder = open_folder(path);
    if (folder < 0)
        return errno == EACCES; /* one may be allowed to write to a folder, but not to read it */
    bool ok = sync_descriptor(folder);
    close(folder);
    return ok;
}

static int sync_if_folder(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)place;
    return kind == FTW_DP && !sync_folder(path) ? -1 : 0;
}

struct file_path target_report_path(const struct target_folder *target)
{
    struct file_path path = target->path;
    struct writer writer = {path.text, strlen(path.text), sizeof path.text};
    write_text(&writer, target->is_one_file ? "." REPORT_FILE : "/" REPORT_FILE);
    return path;
}

static bool move_into_place(const struct target_folder *target, size_t part, struct error *error)
{
    struct file_path staged =
                         target->is_one_file ? staged_path(target, NULL, part) : target->staging,
                     path = target_path(target, part);
    int failed = renameat2(AT_FDCWD, staged.text, AT_FDCWD, path.text, RENAME_NOREPLACE);
    /* NFS lacks that flag. But link() replaces nothing, and rename() at most an empty folder. */
    if (failed && errno == EINVAL)
        failed =
            target->is_one_file ? link(staged.text, path.text) : rename(staged.text, path.text);
    if (failed && (errno == EEXIST || errno == ENOTEMPTY))
        return refuse_existing(path.text, error);
    if (failed)
        return refuse_by_errno(target, error);
    return true;
}

static bool move_report(const struct target_folder *target, struct error *error)
{
    struct file_path report = target_report_path(target);
    if (!target->is_one_file || !file_exists(target->staging.text, REPORT_FILE) ||
        !rename(path_in(target->staging.text, REPORT_FILE).text, report.text))
        return true;
    return fail(error, INTERNAL_ERROR, "cannot make %s: %s", report.text, strerror(errno));
}

/* The first part comes last, as no loader takes a set that lacks it. */
static bool publish(const struct target_folder *target, struct error *error)
{
    const char *staging = target->staging.text;
    mode_t mask = umask(0);
    umask(mask);
    chmod(staging, 0777 & ~mask); /* mkdtemp() made it private */
    if (nftw(staging, sync_if_folder, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS))
        return refuse_by_errno(target, error);
    size_t unmoved = count_paths(target);
    while (unmoved && move_into_place(target, unmoved - 1, error))
        unmoved--;
    if (!unmoved && move_report(target, error) &&
        (sync_folder(target->parent.text) || refuse_by_errno(target, error)))
        return true;
    for (size_t part = unmoved; part < count_paths(target); part++)
        remove_tree(target_path(target, part).text);
    return false;
}

bool target_end(struct target_folder *target, bool ok, struct error *error)
{
    if (!*target->staging.text)
        return ok;
    ok = ok && publish(target, error);
    if (!ok || target->is_one_file)
        remove_tree(target->staging.text);
    if (target->staging_lock >= 0)
        close(target->staging_lock);
    return ok;
}

static bool name_file_in_error(const struct target_file *file, struct error *error)
{
    const struct target_folder *target = file->target;
    struct file_path path = target_path(target, file->part);
    if (file->name)
        path = target->is_one_file ? target_report_path(target)
                                   : path_in(target->path.text, file->name);
    return error_prefix(error, "cannot write %s", path.text);
}

bool target_file_create(struct target_file *file, const struct target_folder *target,
                        const char *name, size_t part, struct error *error)
{
    struct file_path path = staged_path(target, name, part);
    char *slash = *path.text ? strchr(path.text + strlen(target->staging.text) + 1, '/') : NULL;
    for (; slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path.text, 0777); /* if it fails for more than being there, so does the open() */
        *slash = '/';
    }
    *file = (struct target_file){
        target, name, part,
        .descriptor = open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)};
    if (file->descriptor >= 0)
        return true;
    fail_by_errno(error);
    return name_file_in_error(file, error);
}

bool target_file_write(const struct target_file *file, size_t offset, struct bytes bytes,
                       struct error *error)
{
    if (!file_write_at(file->descriptor, offset, bytes, error))
        return name_file_in_error(file, error);
    return true;
}

bool target_file_append(struct target_file *file, struct bytes bytes, struct error *error)
{
    file->size += bytes.size;
    return target_file_write(file, file->size - bytes.size, bytes, error);
}

bool target_file_set_size(const struct target_file *file, size_t size, struct error *error)
{
    if (!ftruncate(file->descriptor, (off_t)size))
        return true;
    fail_by_errno(error);
    return name_file_in_error(file, error);
}

bool target_file_close(const struct target_file *file, bool ok, struct error *error)
{
    if (ok && !sync_descriptor(file->descriptor)) {
        fail_by_errno(error);
        ok = name_file_in_error(file, error);
    }
    close(file->descriptor);
    return ok;
}
