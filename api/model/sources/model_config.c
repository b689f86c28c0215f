#include "api/model/sources/model_config.h"

#include "api/base/file.h"
#include "api/formats/foreign.h"
#include "engine/dtype.h"

/* The second is what older versions of compressed-tensors wrote. */
static const char *const quantization_keys[] = {"quantization_config", "compression_config"};

static bool is_quantization_key(const char *key)
{
    return !strcmp(key, quantization_keys[0]) || !strcmp(key, quantization_keys[1]);
}

/* Valid JSON, and the text that it stands for, which has its characters in the same places. */
struct cutting {
    struct buffer *json, *original;
};

static size_t after_spaces(const struct buffer *json, size_t at)
{
    while (at < json->size && (unsigned char)json->data[at] <= ' ')
        at++;
    return at;
}

/* Where the value that starts at or after `at` ends; or NO_INDEX, if cJSON has no memory. */
static size_t after_value(const struct buffer *json, size_t at)
{
    const char *end = NULL;
    cJSON *value = cJSON_ParseWithLengthOpts(json->data + at, json->size - at, &end, false);
    bool is_parsed = value;
    cJSON_Delete(value);
    return is_parsed ? (size_t)(end - json->data) : NO_INDEX;
}

static void cut(struct buffer *text, size_t start, size_t end)
{
    if (start == end)
        return;
    memmove(text->data + start, text->data + end, text->size - end);
    text->size -= end - start;
}

/* Cuts the quantization_config from the object at `at`, and from the configurations within it. */
// NOLINTNEXTLINE(misc-no-recursion): as deep as the tree, which cJSON limits
static bool cut_quantization(struct cutting text, const cJSON *object, size_t at)
{
    at = after_spaces(text.json, at) + strlen("{");
    for (const cJSON *member = object->child; member; member = member->next) {
        size_t start = at, key_start = after_spaces(text.json, at);
        bool has_comma = text.json->data[key_start] == ',';
        size_t key_end = after_value(text.json, key_start + has_comma);
        if (key_end == NO_INDEX)
            return false;
        size_t value_start = after_spaces(text.json, key_end) + strlen(":");
        if (cJSON_IsObject(member) && ends_with(member->string, "_config") &&
            !cut_quantization(text, member, value_start))
            return false;
        at = after_value(text.json, value_start);
        if (at == NO_INDEX)
            return false;
        if (!is_quantization_key(member->string))
            continue;
        if (!has_comma && member->next) /* the next member becomes the first */
            at = after_spaces(text.json, at) + strlen(",");
        cut(text.json, start, at);
        cut(text.original, start, at);
        at = start;
    }
    return true;
}

static bool parse(struct model_config *config, struct account *account, struct buffer *json)
{
    struct buffer *original = &config->text_storage;
    cut(original, 0, original->size - config->text.size); /* any BOM */
    if (!buffer_append(account, json, buffer_bytes(original)))
        return false;
    json_zero_non_finite(json);
    config->tree = json_parse(account, &config->tree_storage, buffer_bytes(json), "it");
    if (!cJSON_IsObject(config->tree))
        return fail(account->error, MALFORMED_BODY, "it must be a JSON object");
    if (!cut_quantization((struct cutting){json, original}, config->tree, 0))
        return refuse_out_of_memory(account->error);
    config->text = buffer_bytes(original);
    return true;
}

bool model_config_read(struct model_config *config, struct account *account, const char *folder)
{
    struct file_path path = path_in(folder, CONFIG_FILE);
    bool was_read = file_read(account, path.text, &config->text_storage);
    config->text = buffer_bytes(&config->text_storage);
    bytes_drop_prefix(&config->text, UTF8_BOM);
    struct buffer json = {0};
    bool ok = was_read && check_not_foreign(account->error, config->text) &&
              parse(config, account, &json);
    buffer_free(account, &json);
    if (!ok)
        return error_prefix(account->error, "%s", path.text);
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
