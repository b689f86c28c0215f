/* Reading and writing files. An error's message does not name the file. */
#pragma once

#include <limits.h>

#include "api/base/buffer.h"

/* A path that would be too long is empty, and so names no file. */
struct file_path {
    char text[PATH_MAX];
};
struct file_path path_in(const char *folder, const char *name);
bool file_exists(const char *folder, const char *name);
/* Unlike that, this is true of a broken link, so that reading the link can refuse it. */
bool path_is_there(const char *path);

/* Opens a regular file, never a pipe that would block. On failure, -1 and an error. */
int file_open_regular(const char *path, size_t *size, struct error *);
/* Appends such a file's bytes. */
bool file_read(struct account *, const char *path, struct buffer *contents);
/* The same for a file that may also be a pipe. It waits until the pipe's writer closes it. */
bool file_read_waiting(struct account *, const char *path, struct buffer *contents);

/* These read or write every byte that is asked for, or fail. */
bool file_read_at(int file, size_t offset, void *out, size_t size, struct error *);
bool file_write_at(int file, size_t offset, struct bytes, struct error *);
/* Sets the error from errno, and returns false. */
bool fail_by_errno(struct error *);
