/* Reading a small file whole. */
#pragma once

#include "api/base/buffer.h"

/* Opens a regular file, never a pipe that would block. On failure, -1 and the reason in the error.
 */
int file_open_regular(const char *path, size_t *size, struct error *);
/* Appends such a file's bytes. An error's message does not name the file. */
bool file_read(struct account *, const char *path, struct buffer *contents);
