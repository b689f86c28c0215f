/* The JSON files of a model's folder. A tree is many times its text, so none is made of junk. */
#pragma once

#include "api/base/json_members.h"
#include "api/base/json_tree.h"
#include "api/base/json_walk.h"

/* Feeds a file of any size to a reader of members. An error does not name the file. */
bool read_json_file(struct json_members *, const char *path, size_t most_bytes);

enum { MAX_FOLDER_TEXT = 32 << 20 };
/* Fills an empty buffer with a file's text, less any BOM. An error names the file. */
bool read_text_file(struct account *, const char *path, struct buffer *text);

/* Which members of an object stay. Of a member that is SIFTED, the same is asked for its own. */
enum member_fate { DROPPED, KEPT, SIFTED };
typedef enum member_fate member_filter(struct json_item);

/* Copies an object's text to `out`, in place if need be, less some members. Returns the end. */
char *filter_members(struct bytes object, member_filter *, char *out, struct error *);
/* A tree of the members that stay, in the arena. Null on failure; the error names the file. */
const cJSON *parse_members(struct account *, struct buffer *arena, const char *path,
                           struct bytes text, member_filter *, size_t most_bytes);
/* A filter and its limit for a file of settings. No setting is long, as lists of labels are. */
member_filter keep_settings, keep_all;
enum { MAX_SETTINGS_BYTES = 512 << 10 };
