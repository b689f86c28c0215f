#include "api/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

struct file_path path_in(const char *folder, const char *name)
{
    struct file_path path;
    if ((size_t)snprintf(path.text, sizeof path.text, "%s/%s", folder, name) >= sizeof path.text)
        path.text[0] = '\0';
    return path;
}

bool file_exists(const char *folder, const char *name)
{
    return !access(path_in(folder, name).text, F_OK);
}

bool fail_by_errno(struct error *error)
{
    return fail(error, INTERNAL_ERROR, "%s", strerror(errno));
}

int file_open_regular(const char *path, size_t *size, struct error *error)
{
    struct stat status;
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_known = file >= 0 && !fstat(file, &status);
    if (is_known && S_ISREG(status.st_mode)) {
        *size = (size_t)status.st_size;
        return file;
    }
    error_set(error, INTERNAL_ERROR, NULL, "%s",
              is_known ? "it is not a regular file" : strerror(errno));
    if (file >= 0)
        close(file);
    return -1;
}

static bool read_to_end(struct account *account, int file, struct buffer *contents)
{
    for (;;) {
        char piece[4096];
        ssize_t got = read(file, piece, sizeof piece);
        if (got == 0)
            return true;
        if (got < 0)
            return fail_by_errno(account->error);
        if (!buffer_append(account, contents, (struct bytes){piece, (size_t)got}))
            return false;
    }
}

bool file_read(struct account *account, const char *path, struct buffer *contents)
{
    size_t size;
    int file = file_open_regular(path, &size, account->error);
    if (file < 0)
        return false;
    bool ok = buffer_reserve(account, contents, contents->size + size) &&
              read_to_end(account, file, contents);
    close(file);
    return ok;
}

bool file_read_waiting(struct account *account, const char *path, struct buffer *contents)
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return fail_by_errno(account->error);
    bool ok = read_to_end(account, file, contents);
    close(file);
    return ok;
}

bool file_read_at(int file, size_t offset, void *out, size_t size, struct error *error)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(file, (char *)out + done, size - done, (off_t)(offset + done));
        if (got < 0)
            return fail_by_errno(error);
        if (got == 0)
            return fail(error, MALFORMED_BODY, "it is cut off; fetch it again");
        done += (size_t)got;
    }
    return true;
}

bool file_write_at(int file, size_t offset, struct bytes bytes, struct error *error)
{
    while (bytes.size) {
        ssize_t written = pwrite(file, bytes.data, bytes.size, (off_t)offset);
        if (written < 0)
            return fail_by_errno(error);
        offset += bytes_take(&bytes, (size_t)written).size;
    }
    return true;
}

bool path_is_there(const char *path)
{
    return !lstat(path, &(struct stat){0});
}
