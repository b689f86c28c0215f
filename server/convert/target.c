#include "server/convert/target.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "api/base/file.h"

static bool check_is_free(const struct target_folder *target, struct error *error)
{
    struct stat status;
    return lstat(target->path.text, &status) ||
           fail(error, INVALID_PARAMETER, "%s exists already; name a new folder, or remove it",
                target->path.text);
}

bool target_name(struct target_folder *target, const char *path, struct error *error)
{
    struct writer writer = WRITER_ON(target->path.text);
    write_text(&writer, path);
    while (writer.size > 1 && writer.data[writer.size - 1] == '/')
        writer.data[--writer.size] = '\0';
    return check_is_free(target, error);
}

bool target_begin(struct target_folder *target, struct error *error)
{
    /* Beside its final place, since a rename cannot cross file systems. */
    const char *path = target->path.text, *slash = strrchr(path, '/');
    struct writer writer = WRITER_ON(target->staging.text);
    write_bytes(&writer, (struct bytes){path, slash ? (size_t)(slash + 1 - path) : 0});
    write_text(&writer, ".quantd-partial-XXXXXX");
    if (mkdtemp(target->staging.text))
        return true;
    target->staging.text[0] = '\0';
    return fail(error, INTERNAL_ERROR, "cannot make %s: %s", path, strerror(errno));
}

bool target_blame(const char *name, struct error *error)
{
    return error_prefix(error, "cannot write %s", name);
}

int target_create(const struct target_folder *target, const char *name, struct error *error)
{
    struct file_path path = path_in(target->staging.text, name);
    for (char *slash = path.text + strlen(target->staging.text);
         *path.text && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path.text, 0777); /* if it fails for more than being there, so does the open() */
        *slash = '/';
    }
    int file = open(path.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    if (file < 0 && !fail_by_errno(error))
        target_blame(name, error);
    return file;
}

bool target_close(const char *name, int file, bool ok, struct error *error)
{
    if (file < 0)
        return false;
    if (ok && fsync(file) && errno != EINVAL) /* which a file system that cannot sync answers */
        ok = fail_by_errno(error) || target_blame(name, error);
    close(file);
    return ok;
}

bool target_write(const struct target_folder *target, const char *name, struct bytes bytes,
                  struct error *error)
{
    int file = target_create(target, name, error);
    return target_close(
        name, file,
        file >= 0 && (file_write_at(file, 0, bytes, error) || target_blame(name, error)), error);
}

static int remove_one(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    remove(path);
    return 0;
}

bool target_end(struct target_folder *target, bool ok, struct error *error)
{
    const char *staging = target->staging.text;
    if (!*staging)
        return ok;
    mode_t mask = umask(0); /* mkdtemp() made it private */
    umask(mask);
    chmod(staging, 0777 & ~mask);
    ok = ok && check_is_free(target, error) &&
         (!rename(staging, target->path.text) ||
          fail(error, INTERNAL_ERROR, "cannot make %s: %s", target->path.text, strerror(errno)));
    if (!ok)
        nftw(staging, remove_one, 16, FTW_DEPTH | FTW_PHYS);
    return ok;
}
