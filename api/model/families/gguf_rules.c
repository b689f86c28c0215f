#include "api/model/families/gguf_rules.h"

/* A word with ^ must start the name. Any other may stand anywhere in it. */
static bool has_any_word(const char *name, const char *words)
{
    for (struct bytes rest = bytes_of(words); rest.size;) {
        struct bytes word = bytes_split(&rest, ' ');
        bool must_start = bytes_drop_prefix(&word, "^");
        const char *found = memmem(name, strlen(name), word.data, word.size);
        if (found && (!must_start || found == name))
            return true;
    }
    return false;
}

/* Null architectures stand for all. */
static const struct {
    const char *architectures, *words;
} left_as_floats[] = {
    {NULL, "_norm.weight ffn_gate_inp.weight ffn_gate_tid2eid.weight engram_gate.weight altup "
           "laurel per_layer_model_proj "
           "^position_embd.weight ^token_types.weight attn_rel_b.weight indexer.k_proj.weight "
           "indexer.q_proj.weight"},
    /* Convolutions, and RWKV's small matrices */
    {NULL, "ssm_conv1d shortconv.conv.weight conv2d_spatial.weight conv_dw ^a.conv1d. "
           "time_mix_first. time_mix_w0. time_mix_w1. "
           "time_mix_w2. time_mix_v0. time_mix_v1. time_mix_v2. time_mix_a0. time_mix_a1. "
           "time_mix_a2. time_mix_g1. time_mix_g2. "
           "time_mix_decay_w1. time_mix_decay_w2. time_mix_lerp_fused."},
    /* Images and sound */
    {NULL, ".position_embd sam.pos_embd sam.neck. sam.net_ .rel_pos .patch_embd .patch_merger "
           "a.rvq.codebook mm.a.code_embd ^a.gen.wav.quant."},
    {"limite", "attn_gate.weight attn_ve_gate.weight mudd_"},
    {"inkling2 inkling2_loop",
     "_conv.weight _clip.weight _res_query.weight attn_rel_bias.weight .loop_"},
    {"zaya1", "ffn_router_ cca_conv_grp"},
    {"metis16", "^depth_mem_ ^cont_ stream_embd attn_pass_lora ffn_exp_embd"},
    {"metis16 glm5-next xing4_0", "hc_"},
    {"kimi-k31 glm5-next", "indexer.attn_q_b indexer.attn_k indexer.proj"},
    {"glm5-next", "indexer_compressor_gate indexer_compressor_ape ssm_f_a. ssm_f_b. ssm_g_a. "
                  "ssm_g_b. ssm_beta. attn_kv_a_mqa. attn_k_b. attn_v_b."},
    {"vllm-decision2", "^decision."},
};

/* llama.cpp runs projectors with operations that take only floats, and Ollama whole towers. */
bool gguf_is_beside_text(struct bytes architecture, const char *name)
{
    if (bytes_is(architecture, "clip"))
        return !has_any_word(name, "^v.blk. ^a.blk.");
    return has_any_word(name, "^v. ^a. ^mm.");
}

bool gguf_leaves(struct bytes architecture, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(left_as_floats); i++) {
        const char *architectures = left_as_floats[i].architectures;
        if ((!architectures || is_one_of_words(architecture, architectures)) &&
            has_any_word(name, left_as_floats[i].words))
            return true;
    }
    return false;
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

static bool has_seventy_billion(const struct gguf_model *model)
{
    if (bytes_is(model->architecture, "llama"))
        return model->layers == 80 && model->heads != model->key_value_heads;
    if (is_one_of_words(model->architecture, "qwen2 deci olmo"))
        return model->layers == 80;
    return bytes_is(model->architecture, "jais2") && model->layers == 68;
}

static unsigned traits_of(const struct gguf_model *model, const struct gguf_tensor *tensor)
{
    size_t place = tensor->place, eighth = tensor->places / 8;
    bool is_sensitive =
        place < eighth || place >= 7 * tensor->places / 8 || (place - eighth) % 3 == 2;
    bool has_few_key_heads = model->key_value_heads && model->heads / model->key_value_heads >= 4;
    return (place < 4) * FIRST_FOUR | (place < eighth) * FIRST_EIGHTH |
           (place < tensor->places / 16) * FIRST_SIXTEENTH | is_sensitive * SENSITIVE |
           has_few_key_heads * FEW_KEY_HEADS | (model->experts == 8) * EIGHT_EXPERTS |
           has_seventy_billion(model) * SEVENTY_BILLION |
           bytes_is(model->architecture, "falcon") * FALCON | model->has_importance * IMPORTANCE;
}

#define QUANTIZED                                                                    \
    (SCHEME_BIT(Q8_0) | SCHEME_BIT(Q6_K) | SCHEME_BIT(Q5_K_M) | SCHEME_BIT(Q4_K_M) | \
     SCHEME_BIT(Q4_K_S) | SCHEME_BIT(IQ4_XS) | SCHEME_BIT(Q4_0))

/* The first row that holds gives the codec. If none does, it is the scheme's own. */
static const struct rule {
    enum gguf_role role;
    unsigned schemes, with, without;
    const struct codec *codec;
} rules[] = {
    {ROLE_OUTPUT, QUANTIZED, FALCON, 0, &q8_0_codec},
    {ROLE_OUTPUT, QUANTIZED & ~SCHEME_BIT(Q8_0), 0, 0, &q6_k_codec},
    {ROLE_VALUES, QUANTIZED, EIGHT_EXPERTS, 0, &q8_0_codec},
    {ROLE_VALUES, SCHEME_BIT(Q4_K_M) | SCHEME_BIT(Q5_K_M), SENSITIVE, 0, &q6_k_codec},
    {ROLE_VALUES, SCHEME_BIT(Q4_K_M) | SCHEME_BIT(Q4_K_S), SEVENTY_BILLION, 0, &q5_k_codec},
    {ROLE_VALUES, SCHEME_BIT(Q4_K_S), FIRST_FOUR, 0, &q5_k_codec},
    {ROLE_VALUES, SCHEME_BIT(IQ4_XS), FEW_KEY_HEADS, 0, &q5_k_codec},
    {ROLE_KEYS, QUANTIZED, EIGHT_EXPERTS, 0, &q8_0_codec},
    {ROLE_ATTENTION_OUTPUT, SCHEME_BIT(Q4_K_M) | SCHEME_BIT(Q4_K_S) | SCHEME_BIT(IQ4_XS),
     EIGHT_EXPERTS, FALCON, &q5_k_codec},
    {ROLE_DOWN, SCHEME_BIT(Q4_K_M), FALCON | FIRST_SIXTEENTH, 0, &q6_k_codec},
    {ROLE_DOWN, SCHEME_BIT(Q4_K_M), FALCON | SENSITIVE, 0, &q5_k_codec},
    {ROLE_DOWN, SCHEME_BIT(Q4_K_M) | SCHEME_BIT(Q5_K_M), SENSITIVE, 0, &q6_k_codec},
    {ROLE_DOWN, SCHEME_BIT(Q4_K_S), FIRST_EIGHTH, FALCON, &q5_k_codec},
    {ROLE_DOWN, SCHEME_BIT(IQ4_XS), FIRST_EIGHTH, IMPORTANCE, &q5_k_codec},
    {ROLE_DOWN, SCHEME_BIT(Q4_0), FIRST_EIGHTH | IMPORTANCE, 0, &q4_1_codec},
};

static const struct {
    const char *architecture, *words;
} kept_in_8_bits[] = {{"glm5-next", "attn_q_a attn_q_b nextn.eh_proj"},
                      {"muse-spark", "ffn_latent attn_gate.weight"}};

const struct codec *gguf_codec_by_rules(const struct gguf_model *model, const struct scheme *scheme,
                                        const struct gguf_tensor *tensor)
{
    if (!(scheme_bit(scheme) & QUANTIZED))
        return scheme->codec;
    for (size_t i = 0; i < COUNT_OF(kept_in_8_bits); i++)
        if (bytes_is(model->architecture, kept_in_8_bits[i].architecture) &&
            has_any_word(tensor->name, kept_in_8_bits[i].words))
            return &q8_0_codec;
    unsigned traits = traits_of(model, tensor);
    for (const struct rule *rule = rules; rule < rules + COUNT_OF(rules); rule++)
        if (rule->role == tensor->role && (rule->schemes & scheme_bit(scheme)) &&
            (traits & rule->with) == rule->with && !(traits & rule->without))
            return rule->codec;
    return scheme->codec;
}

const struct codec *gguf_codec_that_fits(const struct codec *codec, size_t columns)
{
    static const struct codec *const fallbacks[][2] = {{&q4_k_codec, &q5_0_codec},
                                                       {&q5_k_codec, &q5_1_codec},
                                                       {&q6_k_codec, &q8_0_codec},
                                                       {&iq4_xs_codec, &iq4_nl_codec}};
    for (size_t i = 0; i < COUNT_OF(fallbacks); i++)
        if (codec == fallbacks[i][0] && columns % codec->block_values)
            codec = fallbacks[i][1];
    return columns % codec->block_values ? &f16_codec : codec;
}
