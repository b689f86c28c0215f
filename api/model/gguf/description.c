#include "api/model/gguf/description.h"

#include "api/base/file.h"

static struct buffer *new_buffer(struct description *description)
{
    if (description->buffers_used == COUNT_OF(description->buffers)) {
        error_set(description->scratch->error, MALFORMED_BODY, NULL,
                  "the folder has too many chat templates, or parts of a tokenizer");
        return NULL;
    }
    return &description->buffers[description->buffers_used++];
}

/* Null if the file is absent, or on failure. A broken link is not absent. */
static struct buffer *read_file_of_folder(struct description *description, const char *path)
{
    struct account *account = description->scratch;
    struct buffer *text =
        path_is_there(path) && !account->error->code ? new_buffer(description) : NULL;
    return text && read_text_file(account, path, text) ? text : NULL;
}

struct bytes read_folder_text(struct description *description, const char *name)
{
    const struct buffer *text =
        read_file_of_folder(description, path_of_model_file(description->facts, name).text);
    return text ? buffer_bytes(text) : (struct bytes){0};
}

const cJSON *parse_for_description(struct description *description, struct bytes text)
{
    struct buffer *arena = new_buffer(description);
    return arena ? json_parse(description->scratch, arena, text, "it") : NULL;
}

const cJSON *read_json_at(struct description *description, const char *path, member_filter *filter)
{
    struct buffer *text = read_file_of_folder(description, path);
    struct buffer *arena = text ? new_buffer(description) : NULL;
    if (!arena)
        return NULL;
    const cJSON *tree =
        parse_members(description->scratch, arena, path, buffer_bytes(text), filter,
                      filter == keep_settings ? MAX_SETTINGS_BYTES : MAX_FOLDER_TEXT);
    buffer_free(description->scratch, text);
    return tree;
}

const cJSON *read_folder_json(struct description *description, const char *name,
                              member_filter *filter)
{
    return read_json_at(description, path_of_model_file(description->facts, name).text, filter);
}
