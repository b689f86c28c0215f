#include "api/model/as_gguf/settings.h"

#include <ctype.h>
#include <stdlib.h>

#include "api/base/file.h"

enum { LARGEST_SIZE = 1 << 22 };

/* `absent` is 0 for a size that must be given. */
static size_t read_size(const struct description *description, const char *name, size_t absent)
{
    double size = json_number_or(description->facts->config, name, (double)absent);
    if (size >= 1 && size <= LARGEST_SIZE && size == floor(size))
        return (size_t)size;
    error_set(description->scratch->error, MALFORMED_BODY, NULL,
              "config.json must have %s, as a whole number from 1 to %d", name, LARGEST_SIZE);
    return 1;
}

static const cJSON *rope_settings(const struct description *description)
{
    const cJSON *config = description->facts->config, *rope = json_member(config, "rope_scaling");
    return cJSON_GetArraySize(rope) ? rope : json_member(config, "rope_parameters");
}

static struct bytes rope_type(const struct description *description)
{
    const cJSON *rope = rope_settings(description);
    return json_text_of(rope, json_member(rope, "rope_type") ? "rope_type" : "type");
}

/* A rotary setting. Older files have these at the top of config.json. */
static double rope_number(const struct description *description, const char *name, double absent)
{
    const cJSON *config = description->facts->config;
    absent = json_number_or(json_member(config, "rope_parameters"), name,
                            json_number_or(config, name, absent));
    return json_number_or(rope_settings(description), name, absent);
}

bool has_rope_factors(const struct description *description)
{
    return bytes_is(rope_type(description), "llama3");
}

/* This rounds as PyTorch does: each step is in float32, and x / tensor is x * (1 / tensor). */
void compute_rope_factors(const struct description *description, float *factors)
{
    double factor = rope_number(description, "factor", 8),
           low = rope_number(description, "low_freq_factor", 1),
           high = rope_number(description, "high_freq_factor", 4),
           context = rope_number(description, "original_max_position_embeddings", 8192);
    size_t size = description->sides[HEAD];
    for (size_t i = 0; i < size / 2; i++) {
        float frequency = 1 / (float)pow(rope_number(description, "rope_theta", 10000),
                                         (double)((float)(2 * i) / (float)size));
        float wavelength = 1 / frequency * (float)(2 * M_PI);
        float smooth = (1 / wavelength * (float)context - (float)low) / (float)(high - low);
        factors[i] = 1 / ((1 - smooth) / (float)factor + smooth);
        if (wavelength > (float)(context / low))
            factors[i] = (float)factor;
        if (wavelength < (float)(context / high))
            factors[i] = 1;
    }
}

struct setting {
    const char *member, *key;
    enum gguf_value_type type;
};

/* Of the rows for one key, which stand together, the first that is given counts. */
static void add_settings(struct description *description, const cJSON *object,
                         const struct setting *settings, size_t count)
{
    const char *added = "";
    for (const struct setting *setting = settings; setting < settings + count; setting++) {
        const cJSON *value = json_member(object, setting->member);
        if (!strcmp(setting->key, added) || !(cJSON_IsNumber(value) || cJSON_IsBool(value)))
            continue;
        gguf_add_number(&description->keys, setting->key, setting->type,
                        cJSON_IsTrue(value) ? 1 : value->valuedouble);
        added = setting->key;
    }
}

static bool describe_rope(struct description *description, size_t context)
{
    static const struct setting yarn[] = {
        {"truncate", "rope.scaling.yarn_truncate", GGUF_BOOL},
        {"extrapolation_factor", "rope.scaling.yarn_ext_factor", GGUF_FLOAT32},
        {"attention_factor", "rope.scaling.yarn_attn_factor", GGUF_FLOAT32},
        {"attn_factor", "rope.scaling.yarn_attn_factor", GGUF_FLOAT32},
        {"beta_fast", "rope.scaling.yarn_beta_fast", GGUF_FLOAT32},
        {"beta_slow", "rope.scaling.yarn_beta_slow", GGUF_FLOAT32},
    };
    struct gguf_writer *keys = &description->keys;
    struct bytes type = rope_type(description);
    bool is_yarn = bytes_is(type, "yarn"), is_scaled = is_yarn || bytes_is(type, "linear");
    /* A dynamic one changes nothing within the model's own context. */
    bool is_plain = !type.size || bytes_is(type, "default") || bytes_is(type, "dynamic") ||
                    (has_rope_factors(description) && description->architecture->pairs_rows);
    if (is_scaled ? rope_number(description, "factor", 0) <= 0 : !is_plain)
        return refuse_folder(
            description, "quantd does not know the rope_type %s as this model has it" BY_LLAMA_CPP,
            quoted(type).text);
    if (json_member(rope_settings(description), "full_attention"))
        return refuse_folder(description, "quantd does not know rope_parameters for each kind of "
                                          "layer in this family" BY_LLAMA_CPP);
    if (rope_number(description, "partial_rotary_factor", 1) != 1)
        return refuse_folder(
            description,
            "quantd does not know a partial_rotary_factor in this family" BY_LLAMA_CPP);
    if (is_scaled) {
        gguf_add_text(keys, "rope.scaling.type", bytes_of(is_yarn ? "yarn" : "linear"));
        gguf_add_number(keys, "rope.scaling.factor", GGUF_FLOAT32,
                        rope_number(description, "factor", 1));
    }
    if (is_yarn) {
        gguf_add_number(
            keys, "rope.scaling.original_context_length", GGUF_UINT32,
            rope_number(description, "original_max_position_embeddings", (double)context));
        add_settings(description, rope_settings(description), yarn, COUNT_OF(yarn));
    }
    gguf_add_number(keys, "rope.freq_base", GGUF_FLOAT32,
                    rope_number(description, "rope_theta", 10000));
    return true;
}

static bool describe_sizes(struct description *description)
{
    const struct gguf_architecture *architecture = description->architecture;
    const cJSON *config = description->facts->config;
    size_t *sides = description->sides, heads = read_size(description, "num_attention_heads", 0);
    description->layers = read_size(description, "num_hidden_layers", 0);
    sides[WIDTH] = read_size(description, "hidden_size", 0);
    sides[VOCABULARY] = read_size(description, "vocab_size", 0);
    sides[FEED_FORWARD] = read_size(description, "intermediate_size", 0);
    sides[HEAD] =
        read_size(description, "head_dim",
                  architecture->head_size ? architecture->head_size : sides[WIDTH] / heads);
    /* transformers reads null as one for each head, even in a family that has a default. */
    bool is_null = cJSON_IsNull(cJSON_GetObjectItemCaseSensitive(config, "num_key_value_heads"));
    bool has_default = architecture->key_value_heads && !is_null;
    size_t key_heads = read_size(description, "num_key_value_heads",
                                 has_default ? architecture->key_value_heads : heads);
    sides[QUERIES] = heads * sides[HEAD];
    sides[KEYS] = key_heads * sides[HEAD];
    double context =
        json_number_or(config, "max_position_embeddings", (double)architecture->context);
    if (sides[HEAD] % 2 || !(context >= 1 && context <= UINT32_MAX))
        return refuse_folder(
            description,
            "config.json must have an even head_dim, and a max_position_embeddings above 0");

    struct gguf_writer *keys = &description->keys;
    gguf_add_number(keys, "block_count", GGUF_UINT32, (double)description->layers);
    gguf_add_number(keys, "context_length", GGUF_UINT32, context);
    gguf_add_number(keys, "embedding_length", GGUF_UINT32, (double)sides[WIDTH]);
    gguf_add_number(keys, "feed_forward_length", GGUF_UINT32, (double)sides[FEED_FORWARD]);
    gguf_add_number(keys, "attention.head_count", GGUF_UINT32, (double)heads);
    gguf_add_number(keys, "attention.head_count_kv", GGUF_UINT32, (double)key_heads);
    gguf_add_number(keys, "attention.layer_norm_rms_epsilon", GGUF_FLOAT32,
                    json_number_or(config, "rms_norm_eps", 1e-6));
    if (architecture->states_head_size || json_member(config, "head_dim")) {
        gguf_add_number(keys, "attention.key_length", GGUF_UINT32, (double)sides[HEAD]);
        gguf_add_number(keys, "attention.value_length", GGUF_UINT32, (double)sides[HEAD]);
    }
    if (architecture->pairs_rows) {
        gguf_add_number(keys, "vocab_size", GGUF_UINT32, (double)sides[VOCABULARY]);
        gguf_add_number(keys, "rope.dimension_count", GGUF_UINT32, (double)sides[HEAD]);
    }
    return describe_rope(description, (size_t)context);
}

/* The folder's own name, with spaces for hyphens and a capital for each word that has none. */
static struct file_path name_of_model(const char *folder)
{
    struct file_path real = {""}, name;
    struct writer writer = WRITER_ON(name.text);
    struct bytes rest = bytes_of(realpath(folder, real.text) ? strrchr(real.text, '/') + 1 : "");
    if (!is_utf8(rest))
        return name;
    while (rest.size) {
        struct bytes word = bytes_split(&rest, '-');
        char *start = name.text + writer.size;
        write_bytes(&writer, word);
        if (!strpbrk(start, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") && !is_digit(start[word.size > 1]))
            *start = (char)toupper((unsigned char)*start);
        write_text(&writer, rest.size ? " " : "");
    }
    return name;
}

/* Classifiers, embedders and rerankers need keys or tensors that quantd does not write. */
static bool check_is_plain(const struct description *description, const char *name)
{
    const cJSON *config = description->facts->config;
    const char *class =
        cJSON_GetStringValue(cJSON_GetArrayItem(json_member(config, "architectures"), 0));
    struct bytes activation = json_text_of(config, "hidden_act");
    if (class && !ends_with(class, "ForCausalLM"))
        return refuse_folder(
            description,
            "the model is a %s, and quantd writes GGUF only of language models" BY_LLAMA_CPP,
            quoted(bytes_of(class)).text);
    bool sees_ahead = cJSON_IsFalse(json_member(config, "is_causal")) ||
                      cJSON_IsTrue(json_member(config, "use_bidirectional_attention"));
    if (sees_ahead || file_exists(description->facts->folder, "modules.json"))
        return refuse_folder(description,
                             "the model %s, so it embeds, and quantd writes GGUF "
                             "only of language models" BY_LLAMA_CPP,
                             sees_ahead ? "is not causal" : "has a modules.json");
    /* Nothing but its name tells Qwen3's reranker from its language model. */
    if (description->architecture->has_head_norms && bytes_contain(bytes_of(name), "reranker"))
        return refuse_folder(description,
                             "by the folder's name, the model is a reranker, and quantd "
                             "writes GGUF only of language models" BY_LLAMA_CPP);
    if (activation.size && !bytes_is(activation, "silu") && !bytes_is(activation, "swish"))
        return refuse_folder(
            description,
            "the model's hidden_act is %s, but llama.cpp would run this family with silu",
            quoted(activation).text);
    return true;
}

static void describe_sampling(struct description *description)
{
    static const struct setting sampling[] = {
        {"top_k", "top_k", GGUF_INT32},
        {"top_p", "top_p", GGUF_FLOAT32},
        {"min_p", "min_p", GGUF_FLOAT32},
        {"temperature", "temp", GGUF_FLOAT32},
        {"penalty_repeat", "penalty_repeat", GGUF_FLOAT32},
        {"repetition_penalty", "penalty_repeat", GGUF_FLOAT32},
        {"penalty_last_n", "penalty_last_n", GGUF_INT32},
        {"xtc_probability", "xtc_probability", GGUF_FLOAT32},
        {"xtc_threshold", "xtc_threshold", GGUF_FLOAT32},
        {"mirostat", "mirostat", GGUF_INT32},
        {"mirostat_tau", "mirostat_tau", GGUF_FLOAT32},
        {"mirostat_eta", "mirostat_eta", GGUF_FLOAT32},
    };
    const cJSON *config = read_folder_json(description, "generation_config.json");
    description->keys.prefix = "general.sampling.";
    if (json_text_of(config, "sequence").size)
        gguf_add_text(&description->keys, "sequence", json_text_of(config, "sequence"));
    add_settings(description, config, sampling, COUNT_OF(sampling));
}

bool describe_settings(struct description *description)
{
    struct gguf_writer *keys = &description->keys;
    struct file_path name = name_of_model(description->facts->folder);
    if (!check_is_plain(description, name.text))
        return false;
    keys->prefix = "general.";
    gguf_add_text(keys, "architecture", bytes_of(description->architecture->name));
    gguf_add_text(keys, "type", bytes_of("model"));
    gguf_add_text(keys, "name", bytes_of(name.text));
    describe_sampling(description);
    char prefix[32];
    stpcpy(stpcpy(prefix, description->architecture->name), ".");
    keys->prefix = prefix;
    describe_sizes(description);
    keys->prefix = NULL;
    return !description->scratch->error->code;
}
