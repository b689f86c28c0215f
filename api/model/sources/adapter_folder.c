#include "api/model/sources/adapter_folder.h"

#include "api/model/module_names.h"
#include "api/model/sources/json_file.h"

#define ADAPTER_CONFIG "adapter_config.json"
#define ADAPTER_TENSORS "adapter_model.safetensors"
#define BY_PEFT "; merge it with PEFT's merge_and_unload and save_pretrained, and convert that"

/* The merge follows these settings, or finds their outcome among the tensors, or needs none. */
static const char known_settings[] =
    "peft_type r lora_alpha use_rslora rank_pattern alpha_pattern ensure_weight_tying "
    "init_lora_weights "
    "target_modules exclude_modules modules_to_save layers_to_transform layers_pattern bias "
    "task_type auto_mapping peft_version base_model_name_or_path revision inference_mode "
    "lora_dropout megatron_core qalora_group_size eva_config runtime_config";

static bool is_off(const cJSON *value)
{
    return cJSON_IsNull(value) || cJSON_IsFalse(value) ||
           ((cJSON_IsArray(value) || cJSON_IsObject(value)) && !value->child);
}

static bool check_is_plain_lora(const cJSON *config, struct error *error)
{
    if (!bytes_is(json_text_of(config, "peft_type"), "LORA"))
        return fail(error, MALFORMED_BODY,
                    "the adapter's peft_type is %s, and quantd merges only LORA" BY_PEFT,
                    quoted(json_text_of(config, "peft_type")).text);
    for (const cJSON *member = config->child; member; member = member->next)
        if (!is_off(member) && !is_one_of_words(bytes_of(member->string), known_settings))
            return fail(
                error, MALFORMED_BODY,
                "the adapter has the setting %s, and quantd merges only a plain LoRA" BY_PEFT,
                quoted(bytes_of(member->string)).text);
    struct bytes start = json_text_of(config, "init_lora_weights");
    if (start.size && !is_one_of_words(start, "gaussian eva orthogonal"))
        return fail(error, MALFORMED_BODY,
                    "the adapter has init_lora_weights %s, which changes the model's own weights "
                    "too" BY_PEFT,
                    quoted(start).text);
    return true;
}

static bool read_config(struct adapter_folder *adapter, struct account *account,
                        struct buffer *text)
{
    struct file_path path = path_in(adapter->path, ADAPTER_CONFIG);
    if (!read_text_file(account, path.text, text))
        return false;
    adapter->config = parse_members(account, &adapter->config_storage, path.text,
                                    buffer_bytes(text), keep_all, MAX_SETTINGS_BYTES);
    if (!adapter->config || !check_is_plain_lora(adapter->config, account->error))
        return false;
    path = path_in(adapter->path, "tokenizer_config.json");
    text->size = 0;
    if (path_is_there(path.text) && !read_text_file(account, path.text, text))
        return false;
    adapter->has_chat_template = file_exists(adapter->path, "chat_template.jinja") ||
                                 bytes_contain(buffer_bytes(text), "\"chat_template\"");
    return true;
}

bool adapter_folder_open(struct adapter_folder *adapter, struct account *account, const char *path)
{
    adapter->path = path;
    adapter->tensors_path = path_in(path, ADAPTER_TENSORS);
    adapter->has_vocabulary =
        file_exists(path, "tokenizer.json") || file_exists(path, "tokenizer.model");
    if (!file_exists(path, ADAPTER_CONFIG) || !file_exists(path, ADAPTER_TENSORS))
        return fail(account->error, NOT_FOUND,
                    "%s is no folder with " ADAPTER_CONFIG " and " ADAPTER_TENSORS
                    "; --adapter takes the folder that PEFT's save_pretrained writes",
                    path);
    struct buffer text = {0};
    bool ok = read_config(adapter, account, &text);
    buffer_free(account, &text);
    return ok && model_file_open(&adapter->tensors, account, adapter->tensors_path.text,
                                 SAFETENSORS_SHARD);
}

bool adapter_replaces(const struct adapter_folder *adapter, const char *name)
{
    struct bytes rest = bytes_of(name), top = bytes_split(&rest, '/');
    if (!adapter || !is_one_of_words(top, TOKENIZER_FILES))
        return false;
    return file_exists(adapter->path, name) ||
           (adapter->has_vocabulary && is_one_of_words(top, VOCABULARY_FILES)) ||
           (adapter->has_chat_template && is_one_of_words(top, TEMPLATE_FILES));
}

struct file_path path_of_model_file(const struct model_facts *facts, const char *name)
{
    return path_in(adapter_replaces(facts->adapter, name) ? facts->adapter->path : facts->folder,
                   name);
}
