/* A file with one JSON object that is too large for a tree, such as an index or a tokenizer. */
#pragma once

#include "api/base/json_members.h"

/* Feeds all of it to a reader of members, and ends that. An error does not name the file. */
bool read_json_file(struct json_members *, const char *path, size_t most_bytes);
