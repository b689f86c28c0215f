#include "api/model/sources/model_config.h"

#include "api/base/file.h"
#include "api/formats/foreign.h"

/* Python writes NaN and Infinity, which cJSON does not read. They become 0 in this copy. */
static void blank_out(struct buffer *text, const char *word)
{
    size_t length = strlen(word);
    char *end = text->data + text->size;
    for (char *at = text->data; (at = memmem(at, (size_t)(end - at), word, length));) {
        memset(at, ' ', length);
        *at = '0';
    }
}

static bool parse(struct model_config *config, struct account *account)
{
    struct buffer copy = {0};
    if (!buffer_append(account, &copy, config->text))
        return false;
    blank_out(&copy, "Infinity");
    blank_out(&copy, "NaN");
    config->tree = json_parse(account, &config->tree_storage, buffer_bytes(&copy), "it");
    buffer_free(account, &copy);
    if (!cJSON_IsObject(config->tree))
        return fail(account->error, MALFORMED_BODY, "it must be a JSON object");
    return true;
}

bool model_config_read(struct model_config *config, struct account *account, const char *folder)
{
    struct file_path path = path_in(folder, CONFIG_FILE);
    bool was_read = file_read(account, path.text, &config->text_storage);
    config->text = buffer_bytes(&config->text_storage);
    bytes_drop_prefix(&config->text, UTF8_BOM);
    if (!was_read || !check_not_foreign(account->error, config->text) || !parse(config, account))
        return error_prefix(account->error, "%s", path.text);
    return true;
}

const cJSON *model_config_member(const struct model_config *config, const char *name)
{
    const cJSON *member = cJSON_GetObjectItemCaseSensitive(config->tree, name);
    if (member && !cJSON_IsNull(member))
        return member;
    member = cJSON_GetObjectItemCaseSensitive(
        cJSON_GetObjectItemCaseSensitive(config->tree, "text_config"), name);
    return cJSON_IsNull(member) ? NULL : member;
}
