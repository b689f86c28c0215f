/* The facts are those of transformers 5.21, and of llama.cpp from build 9222 on. */
#include "api/model/families/architecture.h"

const char harmless_settings[] =
    "model_type architectures transformers_version transformers_weights transformers.js_config "
    "dtype torch_dtype _name_or_path _commit_hash _attn_implementation use_cache return_dict "
    "_attn_implementation_autoset output_attentions output_hidden_states initializer_range "
    "attention_dropout pretraining_tp gradient_checkpointing chunk_size_feed_forward id2label "
    "is_encoder_decoder label2id problem_type bos_token_id eos_token_id pad_token_id rope_scaling "
    "quantization_config compression_config rope_parameters is_llama_config unsloth_version "
    "unsloth_fixed";

static const struct setting decoder[] = {
    {"num_hidden_layers", COUNT, .key = "block_count", .must = "num_hidden_layers <= 512"},
    {"max_position_embeddings", COUNT, .absent = "32768"},
    {"context", COUNT, "context_length", .is = "max_position_embeddings"},
    {"hidden_size", COUNT, .key = "embedding_length"},
    {"intermediate_size", COUNT, .key = "feed_forward_length"},
    {"num_attention_heads", COUNT, .key = "attention.head_count"},
    {"num_key_value_heads", COUNT, "attention.head_count_kv", .absent = "num_attention_heads",
     .must = "num_attention_heads % num_key_value_heads == 0"},
    {"rms_norm_eps", NUMBER, "attention.layer_norm_rms_epsilon", .absent = "1e-6"},
    {"head_dim", COUNT, "attention.key_length attention.value_length",
     .absent = "hidden_size // num_attention_heads", .must = "head_dim % 2 == 0"},
    {"vocab_size", COUNT, .must = "vocab_size <= 4194304"},
    {"rotated", COUNT, .is = "head_dim"},
    {"queries", COUNT, .is = "num_attention_heads * head_dim"},
    {"keys", COUNT, .is = "num_key_value_heads * head_dim"},
    {"tie_word_embeddings", FLAG, .absent = "0"},
    {"attention_bias", FLAG, .absent = "0"},
    {"mlp_bias", FLAG, .is = "0"},
    {"hidden_act", WORD, .absent = "'silu'", .words = "silu swish"},
    {"is_causal", FLAG, .absent = "1", .must = "is_causal"},
    {"use_bidirectional_attention", FLAG, .absent = "0",
     .must = "use_bidirectional_attention == 0"},
    {"rope_interleaved", FLAG, .absent = "0", .must = "rope_interleaved == 0"},
    {0},
};

/* The dimension at which a rotary frequency turns this many times within the original context. */
#define TURNING(times)                                              \
    "(rotated * ln(rope.original_max_position_embeddings / (" times \
    " * 6.283185307179586)) / (2 * ln(rope.rope_theta)))"

/* A dynamic one changes nothing within the model's own context. */
#define ROPE_TYPE(more)                                                     \
    {                                                                       \
        "rope.rope_type", WORD, .absent = "'default'", .old_name = "type",  \
                                .words = "default dynamic linear yarn" more \
    }

static const struct setting rope[] = {
    {"rope.full_attention", .kind = UNSET},
    ROPE_TYPE(),
    {"yarn", FLAG, .is = "rope.rope_type == 'yarn'"},
    {"llama3", FLAG, .is = "rope.rope_type == 'llama3'"},
    {"scaled", FLAG, .is = "yarn || rope.rope_type == 'linear'"},
    {"scaling_type", WORD, "rope.scaling.type", .is = "rope.rope_type", .when = "scaled",
     .words = "linear yarn"},
    {"rope.factor", POSITIVE, .when = "scaled || llama3", .must = "rope.factor >= 1"},
    {"scaling_factor", POSITIVE, "rope.scaling.factor", .is = "rope.factor", .when = "scaled"},
    {"rope.original_max_position_embeddings", COUNT, .absent = "max_position_embeddings",
     .when = "yarn || llama3"},
    {"original_context", COUNT, "rope.scaling.original_context_length",
     .is = "rope.original_max_position_embeddings", .when = "yarn"},
    /* llama.cpp reads the betas in few families, and elsewhere takes 32 and 1. */
    {"rope.beta_fast", POSITIVE, "rope.scaling.yarn_beta_fast", .absent = "32", .when = "yarn",
     .has_key_if_given = true, .must = "floor" TURNING("rope.beta_fast") " == floor" TURNING("32")},
    {"rope.beta_slow", POSITIVE, "rope.scaling.yarn_beta_slow", .absent = "1", .when = "yarn",
     .has_key_if_given = true, .must = "ceil" TURNING("rope.beta_slow") " == ceil" TURNING("1")},
    {"rope.truncate", FLAG, .absent = "1", .when = "yarn", .must = "rope.truncate"},
    {"rope.mscale", NUMBER, .absent = "0", .when = "yarn"},
    {"rope.mscale_all_dim", NUMBER, .absent = "0", .when = "yarn"},
    {"growth", NUMBER, .is = "0.1 * ln(rope.factor)", .when = "yarn"},
    {"rope.attention_factor", POSITIVE, .when = "yarn",
     .absent = "rope.mscale && rope.mscale_all_dim ? (1 + rope.mscale * growth) / (1 + "
               "rope.mscale_all_dim * growth) : 1 + growth"},
    /* llama.cpp multiplies this by YaRN's usual factor. */
    {"further_factor", POSITIVE, "rope.scaling.attn_factor",
     .is = "rope.attention_factor / (1 + growth)",
     .when = "yarn && rope.attention_factor != 1 + growth"},
    {"rope.low_freq_factor", POSITIVE, .when = "llama3"},
    {"rope.high_freq_factor", POSITIVE, .when = "llama3",
     .must = "rope.high_freq_factor >= rope.low_freq_factor"},
    {"rope.partial_rotary_factor", POSITIVE, .absent = "1",
     .must = "rope.partial_rotary_factor == 1"},
    {"rope.rope_theta", POSITIVE, "rope.freq_base", .absent = "10000"},
    {0},
};

/* For a family in which llama.cpp has no sliding window. Within the window, none is needed. */
static const struct setting without_window[] = {
    {"slides", FLAG, .is = "any(layer_types == 'sliding_attention')"},
    {"sliding_window", WHOLE, .absent = "4096", .if_null = "0",
     .must = "slides == 0 || sliding_window >= min(2000, max_position_embeddings)"},
    {"context", COUNT, "context_length",
     .is = "slides ? min(sliding_window, max_position_embeddings) : max_position_embeddings"},
    {0},
};

static const struct setting llama[] = {
    {"max_position_embeddings", COUNT, .absent = "2048"},
    {"vocab_size", COUNT, "vocab_size", .must = "vocab_size <= 4194304"},
    {"rotated", COUNT, "rope.dimension_count", .is = "head_dim"},
    {"mlp_bias", FLAG, .absent = "0"},
    ROPE_TYPE(" llama3"),
    {0},
};

static const struct setting qwen[] = {
    {"num_key_value_heads", COUNT, "attention.head_count_kv", .absent = "32",
     .if_null = "num_attention_heads", .must = "num_attention_heads % num_key_value_heads == 0"},
    {"use_sliding_window", FLAG, .absent = "0"},
    {"max_window_layers", WHOLE, .absent = "28"},
    {"layer_types", WORD, .is_by_layer = true, .words = "full_attention sliding_attention",
     .absent = "use_sliding_window && sliding_window && layer >= max_window_layers ? "
               "'sliding_attention' : 'full_attention'"},
    {0},
};

static const struct setting qwen2[] = {
    {"head_dim", COUNT, "attention.key_length attention.value_length", .has_key_if_given = true,
     .absent = "hidden_size // num_attention_heads",
     .must = "head_dim % 2 == 0 && queries == hidden_size"},
    {"attention_bias", FLAG, .is = "1"},
    {0},
};

static const struct setting qwen3[] = {
    {"head_dim", COUNT, "attention.key_length attention.value_length", .absent = "128",
     .must = "head_dim % 2 == 0"},
    {"attention_bias", FLAG, .absent = "0", .must = "attention_bias == 0"},
    {0},
};

const struct module_spec outer_modules[] = {
    {"embed_tokens", "token_embd", .shape = "vocab_size, hidden_size"},
    {"norm", "output_norm", .shape = "hidden_size"},
    {"lm_head", "output", .shape = "vocab_size, hidden_size"},
    {0},
};

static const struct module_spec decoder_layer[] = {
    {"input_layernorm", "attn_norm", .shape = "hidden_size"},
    {"post_attention_layernorm", "ffn_norm", .shape = "hidden_size"},
    {"self_attn.q_proj", "attn_q", "queries, hidden_size", .bias = "attention_bias"},
    {"self_attn.k_proj", "attn_k", "keys, hidden_size", .bias = "attention_bias"},
    {"self_attn.v_proj", "attn_v", "keys, hidden_size", .bias = "attention_bias"},
    {"self_attn.o_proj", "attn_output", .shape = "hidden_size, queries"},
    {"mlp.gate_proj", "ffn_gate", "intermediate_size, hidden_size", .bias = "mlp_bias"},
    {"mlp.up_proj", "ffn_up", "intermediate_size, hidden_size", .bias = "mlp_bias"},
    {"mlp.down_proj", "ffn_down", "hidden_size, intermediate_size", .bias = "mlp_bias"},
    {0},
};

static const struct module_spec llama_attention[] = {
    {"self_attn.q_proj", "attn_q", "queries, hidden_size", "attention_bias", PAIR_ROWS},
    {"self_attn.k_proj", "attn_k", "keys, hidden_size", "attention_bias", PAIR_ROWS},
    {"self_attn.o_proj", "attn_output", "hidden_size, queries", .bias = "attention_bias"},
    {0},
};

static const struct module_spec head_norms[] = {
    {"self_attn.q_norm", "attn_q_norm", .shape = "head_dim"},
    {"self_attn.k_norm", "attn_k_norm", .shape = "head_dim"},
    {0},
};

const struct architecture architectures[] = {
    {"llama",
     "llama",
     "LlamaForCausalLM LLaMAForCausalLM",
     {decoder, rope, llama},
     {decoder_layer, llama_attention},
     .states_space_prefix = true},
    {"qwen2",
     "qwen2",
     "Qwen2ForCausalLM",
     {decoder, rope, without_window, qwen, qwen2},
     .layer_modules = {decoder_layer}},
    {"qwen3",
     "qwen3",
     "Qwen3ForCausalLM",
     {decoder, rope, without_window, qwen, qwen3},
     {decoder_layer, head_norms},
     .other_uses = "reranker text-ranking"},
    {0},
};
