#include "api/model/sources/model_config.h"

#include "api/base/file.h"
#include "api/model/sources/json_file.h"

/* The second is what older versions of compressed-tensors wrote. */
static const char *const quantization_keys[] = {"quantization_config", "compression_config"};

static enum member_fate drop_quantization(struct json_item member)
{
    for (size_t i = 0; i < COUNT_OF(quantization_keys); i++)
        if (same_bytes(member.key, bytes_of(quantization_keys[i])))
            return DROPPED;
    return bytes_end_with(member.key, "_config") ? SIFTED : KEPT;
}

bool model_config_read(struct model_config *config, struct account *account, const char *folder)
{
    struct file_path path = path_in(folder, CONFIG_FILE);
    struct buffer *text = &config->text_storage;
    if (!read_text_file(account, path.text, text))
        return false;
    config->tree = parse_members(account, &config->tree_storage, path.text, buffer_bytes(text),
                                 keep_settings, MAX_SETTINGS_BYTES);
    if (!config->tree)
        return false;
    char *end = filter_members(buffer_bytes(text), drop_quantization, text->data, account->error);
    config->text = (struct bytes){text->data, (size_t)(end - text->data)};
    return true;
}

const cJSON *model_config_member(const struct model_config *config, const char *name)
{
    const cJSON *member = json_member(config->tree, name);
    return member ? member : json_member(json_member(config->tree, "text_config"), name);
}

const cJSON *model_config_quantization(const struct model_config *config)
{
    const cJSON *member = model_config_member(config, quantization_keys[0]);
    return member ? member : model_config_member(config, quantization_keys[1]);
}
