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

/* Null if the file is absent, or on failure. */
static struct buffer *read_file_of_folder(struct description *description, const char *name)
{
    struct account *account = description->scratch;
    const char *folder = description->facts->folder;
    struct buffer *buffer =
        file_exists(folder, name) && !account->error->code ? new_buffer(description) : NULL;
    if (!buffer)
        return NULL;
    struct file_path path = path_in(folder, name);
    if (!file_read(account, path.text, buffer) ||
        !check_not_foreign(account->error, buffer_bytes(buffer))) {
        error_prefix(account->error, "%s", path.text);
        return NULL;
    }
    return buffer;
}

static struct bytes without_bom(const struct buffer *file)
{
    struct bytes text = buffer_bytes(file);
    bytes_drop_prefix(&text, UTF8_BOM);
    return text;
}

struct bytes read_folder_text(struct description *description, const char *name)
{
    const struct buffer *file = read_file_of_folder(description, name);
    return file ? without_bom(file) : (struct bytes){0};
}

const cJSON *parse_for_description(struct description *description, struct bytes text)
{
    struct buffer *arena = new_buffer(description);
    return arena ? json_parse(description->scratch, arena, text, "it") : NULL;
}

const cJSON *read_folder_json(struct description *description, const char *name)
{
    struct buffer *file = read_file_of_folder(description, name);
    if (!file)
        return NULL;
    json_zero_non_finite(file);
    const cJSON *tree = parse_for_description(description, without_bom(file));
    if (!tree)
        error_prefix(description->scratch->error, "%s",
                     path_in(description->facts->folder, name).text);
    return tree;
}
