#include "api/model/gguf/rules.h"

#include "api/model/families/gguf_facts.h"

/* From the largest down. */
const struct scheme gguf_schemes[] = {
    {"Q8_0", .number = 7},
    {"Q6_K", .number = 18},
    {"Q5_1", .number = 9},
    {"Q5_K_M", "Q5_K", "Q5_K", .number = 17},
    {"Q5_K_S", "Q5_K", .number = 16},
    {"Q5_0", .number = 8},
    {"Q4_1", .number = 3},
    {"Q4_K_M", "Q4_K", "Q4_K", .number = 15},
    {"Q4_K_S", "Q4_K", .number = 14},
    {"Q4_0", .number = 2},
    {"IQ4_NL", .number = 25},
    {"IQ4_XS", .number = 30},
    {"Q3_K_L", "Q3_K", .number = 13},
    {"Q3_K_M", "Q3_K", "Q3_K", .number = 12},
    {"IQ3_M", "IQ3_S", .number = 27},
    {"IQ3_S", .number = 26},
    {"Q3_K_S", "Q3_K", .number = 11},
    {"IQ3_XS", "IQ3_S", .number = 22, .needs_importance = true},
    {"IQ3_XXS", .number = 23, .needs_importance = true},
    {"Q2_K", .number = 10},
    {"Q2_K_S", "Q2_K", .number = 21, .needs_importance = true},
    {"IQ2_M", "IQ2_S", .number = 29, .needs_importance = true},
    {"IQ2_S", "IQ2_XS", .number = 28, .needs_importance = true},
    {"IQ2_XS", .number = 20, .needs_importance = true},
    {"IQ2_XXS", .number = 19, .needs_importance = true},
    {"MXFP4_MOE", "MXFP4", .number = 38},
    {"F16", .number = 1},
    {"BF16", .number = 32},
    {0},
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
        [ROLE_EMBEDDING] = "^token_embd.weight ^per_layer_token_embd.weight",
        [ROLE_VALUES] = "attn_v.weight attn_qkv.weight attn_qkv_gate.weight attn_kv_b.weight",
        [ROLE_KEYS] = "attn_k.weight",
        [ROLE_ATTENTION_OUTPUT] = "attn_output.weight",
        [ROLE_QUERIES] = "attn_q.weight",
        [ROLE_UP] = "ffn_up",
        [ROLE_GATE] = "ffn_gate",
        [ROLE_DOWN] = "ffn_down",
    };
    if (gguf_is_beside_text(model->architecture, name))
        return ROLE_OTHER;
    if (model->has_tied_output && has_any_word(name, words[ROLE_EMBEDDING]))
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
    FIRST_TWO = 1 << 9,
    MIDDLE = 1 << 10,    /* neither in the first eighth nor in the last */
    MET_EARLY = 1 << 11, /* in the first eighth by its order, where a layer has several of a role */
    FOUR_EXPERTS = 1 << 12, /* or more */
    ODD_ROWS = 1 << 13,     /* which the blocks of the scheme's main type do not divide */
    OF_EXPERTS = 1 << 14,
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
           model->has_importance * IMPORTANCE | (place < 2) * FIRST_TWO |
           (place >= eighth && place < 7 * tensor->places / 8) * MIDDLE |
           (tensor->order < eighth) * MET_EARLY | (model->experts >= 4) * FOUR_EXPERTS |
           (tensor->columns % codec_of_type(model->main_type)->block_values != 0) * ODD_ROWS |
           has_any_word(tensor->name, "_exps.") * OF_EXPERTS;
}

#define SMALL_IQ2 "IQ2_XXS IQ2_XS "
#define LARGE_IQ2 "IQ2_S IQ2_M "
#define IQ2 SMALL_IQ2 LARGE_IQ2
#define IQ3 "IQ3_XXS IQ3_XS IQ3_S IQ3_M "
#define IQ4 "IQ4_NL IQ4_XS "

/* The first row that holds gives the type. If none does, it is the scheme's main one. */
static const struct rule {
    enum gguf_role role; /* ROLES for any */
    const char *schemes; /* null for all that quantize */
    unsigned with, without;
    const char *type;
} rules[] = {
    {ROLES, "MXFP4_MOE", 0, OF_EXPERTS, "Q8_0"},
    {ROLE_OUTPUT, NULL, FALCON, 0, "Q8_0"},
    {ROLE_OUTPUT, NULL, ODD_ROWS, 0, "Q8_0"},
    {ROLE_OUTPUT, "Q8_0", 0, 0, "Q8_0"},
    {ROLE_OUTPUT, IQ2 "IQ3_XXS", 0, 0, "Q5_K"},
    {ROLE_OUTPUT, NULL, 0, 0, "Q6_K"},

    {ROLE_EMBEDDING, SMALL_IQ2, 0, 0, "Q2_K"},
    {ROLE_EMBEDDING, LARGE_IQ2 "IQ3_XXS", 0, 0, "IQ3_S"},

    {ROLE_VALUES, IQ2, FEW_KEY_HEADS, 0, "Q4_K"},
    {ROLE_VALUES, IQ2, FOUR_EXPERTS, 0, "Q4_K"},
    {ROLE_VALUES, LARGE_IQ2, 0, 0, "IQ3_S"},
    {ROLE_VALUES, SMALL_IQ2, 0, 0, "Q2_K"},
    {ROLE_VALUES, NULL, EIGHT_EXPERTS, 0, "Q8_0"},
    {ROLE_VALUES, "Q4_K_M Q5_K_M", SENSITIVE, 0, "Q6_K"},
    {ROLE_VALUES, "Q4_K_M Q4_K_S Q3_K_M Q3_K_S Q2_K IQ3_M", SEVENTY_BILLION, 0, "Q5_K"},
    {ROLE_VALUES, IQ3 "Q2_K_S", SEVENTY_BILLION | FEW_KEY_HEADS, 0, "Q5_K"},
    {ROLE_VALUES, "Q4_K_S", FIRST_FOUR, 0, "Q5_K"},
    {ROLE_VALUES, IQ4, FEW_KEY_HEADS, 0, "Q5_K"},
    {ROLE_VALUES, "Q3_K_L", 0, 0, "Q5_K"},
    {ROLE_VALUES, "Q3_K_M", FIRST_TWO, 0, "Q5_K"},
    {ROLE_VALUES, "Q3_K_M IQ3_M", 0, 0, "Q4_K"},
    {ROLE_VALUES, IQ3 "Q2_K Q2_K_S", FEW_KEY_HEADS, 0, "Q4_K"},
    {ROLE_VALUES, "Q2_K", 0, 0, "Q3_K"},

    {ROLE_KEYS, IQ2, EIGHT_EXPERTS, 0, "Q4_K"},
    {ROLE_KEYS, NULL, EIGHT_EXPERTS, 0, "Q8_0"},
    {ROLE_KEYS, "IQ3_XS", 0, 0, "IQ3_XXS"},
    {ROLE_KEYS, "IQ3_XXS", 0, 0, "IQ2_S"},
    {ROLE_QUERIES, "IQ3_XS", 0, 0, "IQ3_XXS"},
    {ROLE_QUERIES, "IQ3_XXS", 0, 0, "IQ2_S"},

    {ROLE_ATTENTION_OUTPUT, IQ2, EIGHT_EXPERTS, 0, "Q5_K"},
    {ROLE_ATTENTION_OUTPUT, LARGE_IQ2, 0, 0, "IQ3_S"},
    {ROLE_ATTENTION_OUTPUT, "Q3_K_L", FALCON, 0, "Q4_K"},
    {ROLE_ATTENTION_OUTPUT, IQ3 IQ4 "Q4_K_M Q4_K_S Q3_K_M Q3_K_S Q2_K", EIGHT_EXPERTS, FALCON,
     "Q5_K"},
    {ROLE_ATTENTION_OUTPUT, "Q3_K_L", 0, EIGHT_EXPERTS, "Q5_K"},
    {ROLE_ATTENTION_OUTPUT, "Q3_K_M IQ3_M", 0, FALCON, "Q4_K"},
    {ROLE_ATTENTION_OUTPUT, "IQ3_XXS", 0, FALCON, "IQ3_S"},
    {ROLE_ATTENTION_OUTPUT, "Q2_K", 0, FALCON, "Q3_K"},

    {ROLE_UP, "IQ3_XS", MIDDLE, 0, "IQ3_XXS"},
    {ROLE_GATE, "IQ3_XS", MIDDLE, 0, "IQ3_XXS"},

    {ROLE_DOWN, "Q4_K_M", FALCON | FIRST_SIXTEENTH, 0, "Q6_K"},
    {ROLE_DOWN, "Q4_K_M", FALCON | SENSITIVE, 0, "Q5_K"},
    {ROLE_DOWN, "Q4_K_M Q5_K_M", SENSITIVE, 0, "Q6_K"},
    {ROLE_DOWN, "Q4_K_S", FIRST_EIGHTH, FALCON, "Q5_K"},
    {ROLE_DOWN, IQ4, FIRST_EIGHTH, IMPORTANCE, "Q5_K"},
    {ROLE_DOWN, "Q5_0", FIRST_EIGHTH | IMPORTANCE, 0, "Q5_1"},
    {ROLE_DOWN, "Q4_0", FIRST_EIGHTH | IMPORTANCE, 0, "Q4_1"},
    {ROLE_DOWN, "Q3_K_L", 0, FALCON, "Q5_K"},
    {ROLE_DOWN, "Q3_K_M", FIRST_SIXTEENTH, 0, "Q5_K"},
    {ROLE_DOWN, "Q3_K_M", FALCON, SENSITIVE, "Q3_K"},
    {ROLE_DOWN, "Q3_K_L Q3_K_M", 0, 0, "Q4_K"},
    {ROLE_DOWN, "IQ3_M Q2_K_S", FIRST_EIGHTH, 0, "Q4_K"},
    {ROLE_DOWN, "IQ3_M", EIGHT_EXPERTS | SENSITIVE, 0, "Q4_K"},
    {ROLE_DOWN, "Q2_K", 0, 0, "Q3_K"},
    {ROLE_DOWN, LARGE_IQ2, MET_EARLY, 0, "IQ3_S"},
    {ROLE_DOWN, SMALL_IQ2, MET_EARLY, 0, "Q2_K"},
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
        if ((rule->role == tensor->role || rule->role == ROLES) &&
            (traits & rule->with) == rule->with && !(traits & rule->without) &&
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
