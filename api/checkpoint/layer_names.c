#include "api/checkpoint/layer_names.h"

#include <assert.h>

/*
 * The endings of modules that are a torch.nn.Linear in every model that we know. GPT-2's c_attn,
 * c_fc and c_proj are missing on purpose, as are routers and heads: converted, they give garbage.
 */
static const char *const linear_layers[] = {
    /* Llama, and most decoders since */
    "q_proj",
    "k_proj",
    "v_proj",
    "o_proj",
    "qkv_proj",
    "gate_proj",
    "up_proj",
    "down_proj",
    "gate_up_proj",
    /* DeepSeek */
    "q_a_proj",
    "q_b_proj",
    "kv_a_proj_with_mqa",
    "kv_b_proj",
    "wq_a",
    "wq_b",
    "wkv_a_with_mqa",
    "wkv_b",
    /* Mistral, Mixtral and InternLM */
    "wq",
    "wk",
    "wv",
    "wqkv",
    "attention.wo",
    "w1",
    "w2",
    "w3",
    /* OPT, BART, Whisper, CLIP, Phi, GPT-J and MPT */
    "out_proj",
    "fc1",
    "fc2",
    "fc_in",
    "fc_out",
    "Wqkv",
    /* GPT-NeoX, Falcon and BLOOM */
    "query_key_value",
    "dense_h_to_4h",
    "dense_4h_to_h",
    /* BERT, ViT and DistilBERT */
    "self.query",
    "self.key",
    "self.value",
    "attention.query",
    "attention.key",
    "attention.value",
    "dense",
    "q_lin",
    "k_lin",
    "v_lin",
    "out_lin",
    "ffn.lin1",
    "ffn.lin2",
};

/* All but wo, whose weight the model reads directly. */
static const char *const t5_layers[] = {
    "SelfAttention.q",   "SelfAttention.k",     "SelfAttention.v",     "SelfAttention.o",
    "EncDecAttention.q", "EncDecAttention.k",   "EncDecAttention.v",   "EncDecAttention.o",
    "DenseReluDense.wi", "DenseReluDense.wi_0", "DenseReluDense.wi_1",
};

/* Modules with such an ending whose weight goes to a fused function, past any loader. */
static const char *const read_directly[] = {"mixer.out_proj", "mamba.out_proj",
                                            "head.attention.out_proj"};

static const char *const fused_sets[][MAX_FUSED + 1] = {{"q_proj", "k_proj", "v_proj"},
                                                        {"gate_proj", "up_proj"},
                                                        {"wq_a", "wkv_a_with_mqa"},
                                                        {"w1", "w3"}};

struct bytes module_of(const char *weight_name)
{
    assert(ends_with(weight_name, WEIGHT_SUFFIX));
    return (struct bytes){weight_name, strlen(weight_name) - strlen(WEIGHT_SUFFIX)};
}

struct bytes parent_of(const char *weight_name)
{
    struct bytes parent = module_of(weight_name);
    while (parent.size && parent.data[parent.size - 1] != '.')
        parent.size--;
    return parent;
}

/* By whole parts of the name, so that `dense` is not the ending of `condense`. */
static bool has_ending(struct bytes module, const char *const *endings, size_t count)
{
    for (size_t i = 0; i < count && endings[i]; i++) {
        size_t length = strlen(endings[i]), start = module.size - length;
        if (length <= module.size && !memcmp(module.data + start, endings[i], length) &&
            (!start || module.data[start - 1] == '.'))
            return true;
    }
    return false;
}

bool is_t5_layer(const char *weight_name)
{
    return has_ending(module_of(weight_name), t5_layers, COUNT_OF(t5_layers));
}

bool is_linear_layer(const char *weight_name)
{
    struct bytes module = module_of(weight_name);
    return (has_ending(module, linear_layers, COUNT_OF(linear_layers)) ||
            is_t5_layer(weight_name)) &&
           !has_ending(module, read_directly, COUNT_OF(read_directly));
}

const char *const *fused_with(const char *weight_name)
{
    for (size_t i = 0; i < COUNT_OF(fused_sets); i++)
        if (has_ending(module_of(weight_name), fused_sets[i], MAX_FUSED))
            return fused_sets[i];
    return NULL;
}

bool marks_quantized(const char *name)
{
    /* Those of compressed-tensors, FP8 checkpoints, GPTQ and AWQ, bitsandbytes, and gpt-oss. */
    static const char *const suffixes[] = {
        ".weight_packed", ".weight_scale",        ".weight_zero_point",
        ".weight_shape",  ".weight_global_scale", ".weight_scale_inv",
        ".qweight",       ".weight.absmax",       ".SCB",
        "_proj_blocks"};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        if (ends_with(name, suffixes[i]))
            return true;
    return false;
}

const char *head_implied_by(const char *name)
{
    static const char *const heads[][2] = {
        {"cls.predictions.", "cls.predictions.decoder"}, /* BERT */
        {"lm_head.dense.", "lm_head.decoder"},           /* RoBERTa */
        {"vocab_transform.", "vocab_projector"},         /* DistilBERT */
        {"generator_predictions.", "generator_lm_head"}, /* ELECTRA */
        {"model.encoder.conv1.", "proj_out"},            /* Whisper */
        {"gpt_neox.embed_in.", "embed_out"},
        {"biogpt.embed_tokens.", "output_projection"},
        {"model.embeddings.tok_embeddings.", "decoder"}, /* ModernBERT */
        {"language_model.model.embed_tokens.", "language_model.lm_head"},
    };
    for (size_t i = 0; i < COUNT_OF(heads); i++)
        if (!strncmp(name, heads[i][0], strlen(heads[i][0])))
            return heads[i][1];
    return NULL;
}
