#include "api/model/gguf/rules.h"

#include "api/model/families/gguf_facts.h"

const struct scheme gguf_schemes[] = {
    {"Q8_0", NULL, NULL, 7},        {"Q6_K", NULL, NULL, 18},
    {"Q5_K_M", "Q5_K", "Q5_K", 17}, {"Q4_K_M", "Q4_K", "Q4_K", 15},
    {"Q4_K_S", "Q4_K", NULL, 14},   {"IQ4_XS", NULL, NULL, 30},
    {"Q4_0", NULL, NULL, 2},        {"F16", NULL, NULL, 1},
    {"BF16", NULL, NULL, 32},       {0},
};

/* A word with ^ must start the name. Any other may stand anywhere in it. */
static bool has_any_word(const char *name, const char *words)
{
    FOR_EACH_WORD (word, words) {
        bool must_start = bytes_drop_prefix(&word, "^");
        const char *found = memmem(name, strlen(name), word.data, word.size);
        if (found && (!must_start || found == name))
            return true;
    }
    return false;
}

static bool is_excepted(const struct gguf_exception *row, struct bytes architecture,
                        const char *name)
{
    for (; row->tensors; row++)
        if ((!row->architectures || is_one_of_words(architecture, row->architectures)) &&
            has_any_word(name, row->tensors))
            return true;
    return false;
}

static const struct gguf_trait *traits_of_architecture(struct bytes architecture)
{
    const struct gguf_trait *row = gguf_traits;
    while (row->architectures && !is_one_of_words(architecture, row->architectures))
        row++;
    return row;
}

/* llama.cpp runs projectors with operations that take only floats, and Ollama whole towers. */
bool gguf_is_beside_text(struct bytes architecture, const char *name)
{
    if (traits_of_architecture(architecture)->is_tower)
        return !has_any_word(name, "^v.blk. ^a.blk.");
    return has_any_word(name, "^v. ^a. ^mm.");
}

bool gguf_keeps_as_float(struct bytes architecture, const char *name)
{
    return is_excepted(left_as_floats, architecture, name);
}

enum gguf_role gguf_role_of(const struct gguf_model *model, const char *name)
{
    static const char *const words[ROLES] = {
        [ROLE_OUTPUT] = "^output.weight",
        [ROLE_VALUES] = "attn_v.weight attn_qkv.weight attn_qkv_gate.weight attn_kv_b.weight",
        [ROLE_KEYS] = "attn_k.weight",
        [ROLE_ATTENTION_OUTPUT] = "attn_output.weight",
        [ROLE_DOWN] = "ffn_down",
    };
    if (gguf_is_beside_text(model->architecture, name))
        return ROLE_OTHER;
    if (model->has_tied_output &&
        has_any_word(name, "^token_embd.weight ^per_layer_token_embd.weight"))
        return ROLE_OUTPUT;
    for (enum gguf_role role = 0; role < ROLES; role++)
        if (has_any_word(name, words[role]))
            return role;
    return ROLE_OTHER;
}

/* What may be true of a tensor, with a bit for each. */
enum trait {
    FIRST_FOUR = 1 << 0,
    FIRST_EIGHTH = 1 << 1,
    FIRST_SIXTEENTH = 1 << 2,
    SENSITIVE = 1 << 3, /* the first and the last eighth, and every third layer between them */
    FEW_KEY_HEADS = 1 << 4,
    EIGHT_EXPERTS = 1 << 5,
    SEVENTY_BILLION = 1 << 6,
    FALCON = 1 << 7,
    IMPORTANCE = 1 << 8,
};

static unsigned traits_of(const struct gguf_model *model, const struct gguf_tensor *tensor)
{
    size_t place = tensor->place, eighth = tensor->places / 8;
    bool is_sensitive =
        place < eighth || place >= 7 * tensor->places / 8 || (place - eighth) % 3 == 2;
    const struct gguf_trait *own = traits_of_architecture(model->architecture);
    bool has_seventy_billion =
        model->layers && model->layers == own->layers_of_70_billion &&
        !(own->needs_shared_key_heads && model->heads == model->key_value_heads);
    bool has_few_key_heads = model->key_value_heads && model->heads / model->key_value_heads >= 4;
    return (place < 4) * FIRST_FOUR | (place < eighth) * FIRST_EIGHTH |
           (place < tensor->places / 16) * FIRST_SIXTEENTH | is_sensitive * SENSITIVE |
           has_few_key_heads * FEW_KEY_HEADS | (model->experts == 8) * EIGHT_EXPERTS |
           has_seventy_billion * SEVENTY_BILLION | own->has_falcons_mix * FALCON |
           model->has_importance * IMPORTANCE;
}

/* The first row that holds gives the type. If none does, it is the scheme's main one. */
static const struct rule {
    enum gguf_role role;
    const char *schemes; /* null for all that quantize */
    unsigned with, without;
    const char *type;
} rules[] = {
    {ROLE_OUTPUT, NULL, FALCON, 0, "Q8_0"},
    {ROLE_OUTPUT, "Q8_0", 0, 0, "Q8_0"},
    {ROLE_OUTPUT, NULL, 0, 0, "Q6_K"},
    {ROLE_VALUES, NULL, EIGHT_EXPERTS, 0, "Q8_0"},
    {ROLE_VALUES, "Q4_K_M Q5_K_M", SENSITIVE, 0, "Q6_K"},
    {ROLE_VALUES, "Q4_K_M Q4_K_S", SEVENTY_BILLION, 0, "Q5_K"},
    {ROLE_VALUES, "Q4_K_S", FIRST_FOUR, 0, "Q5_K"},
    {ROLE_VALUES, "IQ4_XS", FEW_KEY_HEADS, 0, "Q5_K"},
    {ROLE_KEYS, NULL, EIGHT_EXPERTS, 0, "Q8_0"},
    {ROLE_ATTENTION_OUTPUT, "Q4_K_M Q4_K_S IQ4_XS", EIGHT_EXPERTS, FALCON, "Q5_K"},
    {ROLE_DOWN, "Q4_K_M", FALCON | FIRST_SIXTEENTH, 0, "Q6_K"},
    {ROLE_DOWN, "Q4_K_M", FALCON | SENSITIVE, 0, "Q5_K"},
    {ROLE_DOWN, "Q4_K_M Q5_K_M", SENSITIVE, 0, "Q6_K"},
    {ROLE_DOWN, "Q4_K_S", FIRST_EIGHTH, FALCON, "Q5_K"},
    {ROLE_DOWN, "IQ4_XS", FIRST_EIGHTH, IMPORTANCE, "Q5_K"},
    {ROLE_DOWN, "Q4_0", FIRST_EIGHTH | IMPORTANCE, 0, "Q4_1"},
};

const struct gguf_type *gguf_type_by_rules(const struct gguf_model *model,
                                           const struct gguf_tensor *tensor)
{
    if (model->main_type->dtype != DTYPE_COUNT)
        return model->main_type;
    if (is_excepted(kept_in_8_bits, model->architecture, tensor->name))
        return gguf_type_named("Q8_0");
    unsigned traits = traits_of(model, tensor);
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        if (rule->role == tensor->role && (traits & rule->with) == rule->with &&
            !(traits & rule->without) &&
            (!rule->schemes || is_one_of_words(bytes_of(model->scheme), rule->schemes)))
            return gguf_type_named(rule->type);
    return model->main_type;
}

const struct gguf_type *gguf_type_that_fits(const struct gguf_type *type, size_t columns)
{
    while (columns % codec_of_type(type)->block_values)
        type = gguf_type_named(type->fallback ? type->fallback : "F16");
    return type;
}
