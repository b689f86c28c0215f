#include "api/model/as_gguf/description.h"

#include "api/base/file.h"
#include "api/formats/foreign.h"

static struct buffer *new_buffer(struct description *description)
{
    if (description->buffers_used == COUNT_OF(description->buffers)) {
        error_set(description->scratch->error, MALFORMED_BODY, NULL,
                  "the folder has too many chat templates, or parts of a tokenizer");
        return NULL;
    }
    return &description->buffers[description->buffers_used++];
}

struct bytes read_folder_text(struct description *description, const char *name)
{
    struct account *account = description->scratch;
    const char *folder = description->facts->folder;
    struct buffer *buffer =
        file_exists(folder, name) && !account->error->code ? new_buffer(description) : NULL;
    if (!buffer)
        return (struct bytes){0};
    struct file_path path = path_in(folder, name);
    if (!file_read(account, path.text, buffer) ||
        !check_not_foreign(account->error, buffer_bytes(buffer))) {
        error_prefix(account->error, "%s", path.text);
        return (struct bytes){0};
    }
    struct bytes text = buffer_bytes(buffer);
    bytes_drop_prefix(&text, UTF8_BOM);
    return text;
}

const cJSON *parse_for_description(struct description *description, struct bytes text)
{
    struct buffer *arena = new_buffer(description);
    return arena ? json_parse(description->scratch, arena, text, "it") : NULL;
}

const cJSON *read_folder_json(struct description *description, const char *name)
{
    struct bytes text = read_folder_text(description, name);
    if (!text.data)
        return NULL;
    const cJSON *tree = parse_for_description(description, text);
    if (!tree)
        error_prefix(description->scratch->error, "%s",
                     path_in(description->facts->folder, name).text);
    return tree;
}
