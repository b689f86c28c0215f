/* The facts are those of transformers 5.21, and of llama.cpp from build 9222 on. */
#include "api/model/families/architecture.h"

const char harmless_settings[] =
    "model_type architectures transformers_version transformers_weights transformers.js_config "
    "dtype torch_dtype _name_or_path _commit_hash _attn_implementation use_cache return_dict "
    "_attn_implementation_autoset output_attentions output_hidden_states initializer_range "
    "attention_dropout pretraining_tp gradient_checkpointing chunk_size_feed_forward id2label "
    "is_encoder_decoder label2id problem_type bos_token_id eos_token_id pad_token_id rope_scaling "
    "quantization_config compression_config rope_parameters is_llama_config unsloth_version "
    "unsloth_fixed output_router_logits router_aux_loss_coef router_jitter_noise resid_pdrop "
    "embd_pdrop";

#define BY_LAYER .length = "num_hidden_layers"
#define HEAD_SIZES "attention.key_length attention.value_length"
/* A setting with one value that llama.cpp can follow, which is also its default. */
#define ONLY(name, kind, value)                                  \
    {                                                            \
        name, kind, .absent = #value, .must = name " == " #value \
    }

#define WEIGHT(name, gguf_name) name ".weight", gguf_name ".weight"
#define BIAS(name, gguf_name) name ".bias", gguf_name ".bias"
/* A weight and its bias, with members that both have. */
#define LINEAR(name, gguf_name, rows, columns, has_bias, ...)        \
    {WEIGHT(name, gguf_name), rows ", " columns, NULL, __VA_ARGS__}, \
    {                                                                \
        BIAS(name, gguf_name), rows, has_bias, __VA_ARGS__           \
    }
#define PLAIN .transform = AS_IT_IS
#define NORM(name, gguf_name, ...)                          \
    {                                                       \
        WEIGHT(name, gguf_name), "hidden_size", __VA_ARGS__ \
    }
#define ADDS_ONE .change = PLUS_ONE

/* The plain decoder */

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
    {"head_dim", COUNT, HEAD_SIZES, .absent = "hidden_size // num_attention_heads",
     .must = "head_dim % 2 == 0 && head_dim <= 65536"},
    {"vocab_size", COUNT, .must = "vocab_size <= 4194304"},
    {"rotated", COUNT, .is = "head_dim"},
    {"queries", COUNT, .is = "num_attention_heads * head_dim"},
    {"keys", COUNT, .is = "num_key_value_heads * head_dim"},
    {"dense_layers", WHOLE, .is = "num_hidden_layers"},
    {"drafts", WHOLE, .is = "0"},
    {"tie_word_embeddings", FLAG, .absent = "0"},
    {"attention_bias", FLAG, .absent = "0"},
    {"mlp_bias", FLAG, .is = "0"},
    {"hidden_act", WORD, .absent = "'silu'", .words = "silu swish"},
    ONLY("is_causal", FLAG, 1),
    ONLY("use_bidirectional_attention", FLAG, 0),
    ONLY("rope_interleaved", FLAG, 0),
    {0},
};

static const struct setting without_biases[] = {ONLY("attention_bias", FLAG, 0), {0}};

static const struct tensor_spec ends[] = {
    {WEIGHT("embed_tokens", "token_embd"), .shape = "vocab_size, hidden_size"},
    NORM("norm", "output_norm", PLAIN),
    {WEIGHT("lm_head", "output"), .shape = "vocab_size, hidden_size"},
    {0},
};

static const struct tensor_spec norms[] = {
    NORM("input_layernorm", "attn_norm", PLAIN),
    NORM("post_attention_layernorm", "ffn_norm", PLAIN),
    {0},
};

/* In these families, llama.cpp has another name for the second norm. */
static const struct tensor_spec post_attention_norms[] = {
    NORM("input_layernorm", "attn_norm", PLAIN),
    NORM("post_attention_layernorm", "post_attention_norm", PLAIN),
    {0},
};

static const struct tensor_spec attention[] = {
    LINEAR("self_attn.q_proj", "attn_q", "queries", "hidden_size", "attention_bias", PLAIN),
    LINEAR("self_attn.k_proj", "attn_k", "keys", "hidden_size", "attention_bias", PLAIN),
    LINEAR("self_attn.v_proj", "attn_v", "keys", "hidden_size", "attention_bias", PLAIN),
    {WEIGHT("self_attn.o_proj", "attn_output"), .shape = "hidden_size, queries"},
    {0},
};

static const struct tensor_spec output_bias[] = {
    {BIAS("self_attn.o_proj", "attn_output"), "hidden_size", .when = "attention_bias"},
    {0},
};

static const struct tensor_spec head_norms[] = {
    {WEIGHT("self_attn.q_norm", "attn_q_norm"), .shape = "head_dim"},
    {WEIGHT("self_attn.k_norm", "attn_k_norm"), .shape = "head_dim"},
    {0},
};

#define DENSE(name, gguf_name, rows, columns)                                     \
    {WEIGHT(name, gguf_name), rows ", " columns, .when = "layer < dense_layers"}, \
    {                                                                             \
        BIAS(name, gguf_name), rows, .when = "mlp_bias && layer < dense_layers"   \
    }

static const struct tensor_spec mlp[] = {
    DENSE("mlp.gate_proj", "ffn_gate", "intermediate_size", "hidden_size"),
    DENSE("mlp.up_proj", "ffn_up", "intermediate_size", "hidden_size"),
    DENSE("mlp.down_proj", "ffn_down", "hidden_size", "intermediate_size"),
    {0},
};

/* Rotary positions */

/* The dimension at which a rotary frequency turns this many times within the original context. */
#define TURNING(times)                                              \
    "(rotated * ln(rope.original_max_position_embeddings / (" times \
    " * 6.283185307179586)) / (2 * ln(rope.rope_theta)))"

#define ROPE_TYPES(types)                                                                   \
    {                                                                                       \
        "rope.rope_type", WORD, .absent = "'default'", .old_name = "type", .words = (types) \
    }
/* The dynamic type changes nothing within the model's own context. */
#define USUAL_ROPE_TYPES "default dynamic linear yarn"

static const struct setting rope[] = {
    {"rope.full_attention", .kind = UNSET},
    ROPE_TYPES(USUAL_ROPE_TYPES),
    {"yarn", FLAG, .is = "rope.rope_type == 'yarn'"},
    {"llama3", FLAG, .is = "rope.rope_type == 'llama3'"},
    {"scaled", FLAG, .is = "yarn || rope.rope_type == 'linear'"},
    {"scaling_type", WORD, "rope.scaling.type", .is = "rope.rope_type", .when = "scaled",
     .words = "linear yarn"},
    {"rope.factor", POSITIVE, .when = "scaled || llama3", .must = "rope.factor >= 1"},
    {"scaling_factor", POSITIVE, "rope.scaling.factor", .is = "rope.factor", .when = "scaled"},
    {"rope.original_max_position_embeddings", COUNT, .absent = "max_position_embeddings",
     .when = "yarn || llama3", .prefers_top = true},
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
    ONLY("rope.partial_rotary_factor", POSITIVE, 1),
    {"rope.rope_theta", POSITIVE, "rope.freq_base", .absent = "10000"},
    {0},
};

static const struct setting partial_rope[] = {
    {"rope.partial_rotary_factor", POSITIVE, .absent = "1",
     .must = "rope.partial_rotary_factor <= 1 && rotated % 2 == 0"},
    {"rotated", COUNT, "rope.dimension_count",
     .is = "floor(head_dim * rope.partial_rotary_factor)"},
    {0},
};

/* Windows */

#define LAYER_TYPES(other, default_rule, ...)                                                      \
    {                                                                                              \
        "layer_types", WORD, BY_LAYER, .words = "full_attention " other,                           \
                                       .absent = default_rule " ? '" other "' : 'full_attention'", \
                                       __VA_ARGS__                                                 \
    }
#define IS_FULL "layer_types == 'full_attention'"
/* llama.cpp wants layers of both kinds, and the last of every so many to be the full one. */
#define IN_PERIODS                                                   \
    .must = "period > 1 && period <= num_hidden_layers && (" IS_FULL \
            ") == ((layer + 1) % period == 0)"

/* For a family in which llama.cpp has no sliding window. Within the window, none is needed. */
static const struct setting without_window[] = {
    {"slides", FLAG, .is = "sliding_window > 0"},
    {"sliding_window", WHOLE, .absent = "0",
     .must = "slides == 0 || sliding_window >= min(2000, max_position_embeddings)"},
    {"context", COUNT, "context_length",
     .is = "slides ? min(sliding_window, max_position_embeddings) : max_position_embeddings"},
    {"cap", WHOLE, .is = "context", .when = "context < max_position_embeddings",
     .note = "The context length is capped at #, the model's sliding_window, as llama.cpp has no "
             "window in this family"},
    {0},
};

/* Experts */

#define EXPERTS(member, ...)                                                \
    {member, COUNT, "expert_count", .must = member " <= 512", __VA_ARGS__}, \
    {                                                                       \
        "experts", COUNT, .is = (member)                                    \
    }

static const struct setting mixture[] = {
    EXPERTS("num_local_experts", .old_name = "num_experts"),
    {"num_experts_per_tok", COUNT, "expert_used_count", .old_name = "experts_per_token",
     .must = "num_experts_per_tok <= experts"},
    {"expert_size", COUNT, .is = "intermediate_size"},
    {"dense_layers", WHOLE, .is = "0"},
    {0},
};

static const struct setting narrow_experts[] = {
    {"moe_intermediate_size", COUNT, .key = "expert_feed_forward_length"},
    {"expert_size", COUNT, .is = "moe_intermediate_size"},
    {0},
};

#define ROUTED .when = "layer >= dense_layers"
#define GATE_AND_UP                                                   \
    "mlp.experts.gate_up_proj block_sparse_moe.experts.gate_up_proj " \
    "block_sparse_moe.input_linear.weight"
#define EXPERTS_IN "experts, expert_size, hidden_size"
#define EXPERTS_OUT "experts, hidden_size, expert_size"

/* A folder has a matrix for each expert, or stacks in which gate and up are joined. */
static const struct tensor_spec experts[] = {
    {"mlp.gate.weight mlp.router.weight block_sparse_moe.gate.weight "
     "block_sparse_moe.router.weight block_sparse_moe.router.layer.weight",
     "ffn_gate_inp.weight", "experts, hidden_size", ROUTED, .change = IN_FLOAT32},
    {"experts.gate_proj.weight experts.w1.weight", "ffn_gate_exps.weight", EXPERTS_IN, ROUTED},
    {"experts.up_proj.weight experts.w3.weight", "ffn_up_exps.weight", EXPERTS_IN, ROUTED},
    {"experts.down_proj.weight experts.w2.weight", "ffn_down_exps.weight", EXPERTS_OUT, ROUTED},
    {GATE_AND_UP, "ffn_gate_exps.weight", "experts, 2 * expert_size, hidden_size", ROUTED,
     PICK_ROWS, .by = "2 * expert_size, 0, expert_size"},
    {GATE_AND_UP, "ffn_up_exps.weight", "experts, 2 * expert_size, hidden_size", ROUTED, PICK_ROWS,
     .by = "2 * expert_size, expert_size, expert_size"},
    {"mlp.experts.down_proj block_sparse_moe.experts.down_proj "
     "block_sparse_moe.output_linear.weight",
     "ffn_down_exps.weight", EXPERTS_OUT, ROUTED},
    {0},
};

#define SHARED_EXPERT(name)                                                             \
    {WEIGHT(name ".gate_proj", "ffn_gate_shexp"), "shared_size, hidden_size", ROUTED},  \
        {WEIGHT(name ".up_proj", "ffn_up_shexp"), "shared_size, hidden_size", ROUTED},  \
    {                                                                                   \
        WEIGHT(name ".down_proj", "ffn_down_shexp"), "hidden_size, shared_size", ROUTED \
    }

/* Llama, and its like */

static const struct setting llama[] = {
    {"vocab_size", COUNT, "vocab_size", .must = "vocab_size <= 4194304"},
    {"rotated", COUNT, "rope.dimension_count", .is = "head_dim"},
    {"mlp_bias", FLAG, .absent = "0"},
    ROPE_TYPES(USUAL_ROPE_TYPES " llama3"),
    {0},
};

/* Rows that rotate together lie half a head apart, and llama.cpp wants them as neighbours. */
#define PAIR_ROWS REGROUP_ROWS, .by = "0, 2, head_dim / 2, 1"

static const struct tensor_spec paired_rows[] = {
    LINEAR("self_attn.q_proj", "attn_q", "queries", "hidden_size", "attention_bias", PAIR_ROWS),
    LINEAR("self_attn.k_proj", "attn_k", "keys", "hidden_size", "attention_bias", PAIR_ROWS),
    {0},
};

static const struct tensor_spec llama_factors[] = {
    {"", "rope_freqs.weight", "head_dim / 2", "llama3", .transform = LLAMA3_FACTORS},
    {0},
};

#define LLAMA_TENSORS(feed_forward)                             \
    {norms, attention, paired_rows, output_bias, feed_forward}, \
    {                                                           \
        ends, llama_factors                                     \
    }

static const struct setting mistral[] = {
    {"attention_bias", FLAG, .is = "0"},
    {"mlp_bias", FLAG, .is = "0"},
    {0},
};

static const struct setting ministral3[] = {
    {"rope.llama_4_scaling_beta", NUMBER, "attention.temperature_scale",
     .must = "yarn || rope.llama_4_scaling_beta == 0"},
    {0},
};

#define ANY_SLIDES "first(layer_types == 'sliding_attention') < num_hidden_layers"

static const struct setting smollm3[] = {
    ROPE_TYPES(USUAL_ROPE_TYPES),
    ONLY("mlp_bias", FLAG, 0),
    {"no_rope_layer_interval", COUNT, .absent = "4"},
    {"no_rope_layers", WHOLE, BY_LAYER, .absent = "(layer + 1) % no_rope_layer_interval != 0",
     .must = "(no_rope_layers != 0) == ((layer + 1) % 4 != 0)"},
    {"use_sliding_window", FLAG, .absent = "0"},
    LAYER_TYPES("sliding_attention",
                "use_sliding_window && sliding_window && no_rope_layers == 0", ),
    {"slides", FLAG, .is = ANY_SLIDES},
    {0},
};

static const struct setting granite[] = {
    {"attention_multiplier", POSITIVE, "attention.scale", .absent = "1"},
    {"embedding_multiplier", POSITIVE, "embedding_scale", .absent = "1"},
    {"residual_multiplier", POSITIVE, "residual_scale", .absent = "1"},
    {"logits_scaling", POSITIVE, "logit_scale", .absent = "1"},
    {0},
};

/* Phi */

static const struct setting phi3[] = {
    {"rope.full_attention", .kind = UNSET},
    ROPE_TYPES("default longrope su yarn"), /* the last two are older names of longrope here */
    {"long", FLAG, .is = "rope.rope_type != 'default'",
     .note = "llama.cpp takes the long rotary factors whenever its context is longer than "
             "original_max_position_embeddings, and transformers only once the text is"},
    {"original_max_position_embeddings", COUNT, "rope.scaling.original_context_length",
     .absent = "4096"},
    {"rope.factor", POSITIVE, .when = "long",
     .absent = "max_position_embeddings / original_max_position_embeddings"},
    {"rope.attention_factor", POSITIVE, "rope.scaling.attn_factor", .when = "long",
     .absent =
         "rope.factor > 1 ? sqrt(1 + ln(rope.factor) / ln(original_max_position_embeddings)) : 1"},
    {"rope.long_factor", POSITIVE, .when = "long", .length = "rotated / 2"},
    {"rope.short_factor", POSITIVE, .when = "long", .length = "rotated / 2"},
    {"rope.rope_theta", POSITIVE, "rope.freq_base", .absent = "10000"},
    {"head_dim", COUNT, .absent = "hidden_size // num_attention_heads",
     .must = "queries == hidden_size && head_dim <= 65536"},
    {0},
};

static const struct tensor_spec phi3_layer[] = {
    {WEIGHT("self_attn.qkv_proj", "attn_qkv"), .shape = "queries + 2 * keys, hidden_size"},
    {WEIGHT("self_attn.o_proj", "attn_output"), .shape = "hidden_size, queries"},
    {WEIGHT("mlp.gate_up_proj", "ffn_up"), .shape = "2 * intermediate_size, hidden_size"},
    {WEIGHT("mlp.down_proj", "ffn_down"), .shape = "hidden_size, intermediate_size"},
    {0},
};

static const struct tensor_spec phi3_factors[] = {
    {"", "rope_factors_long.weight", "rotated / 2", "long", COMPUTED, .by = "rope.long_factor"},
    {"", "rope_factors_short.weight", "rotated / 2", "long", COMPUTED, .by = "rope.short_factor"},
    {0},
};

/* Gemma */

static const struct setting gemma[] = {
    {"hidden_act", WORD, .is = "'unused'"},
    {"hidden_activation", WORD, .absent = "'gelu_pytorch_tanh'",
     .words = "gelu_pytorch_tanh gelu_new gelu_fast"},
    {"final_logit_softcapping", POSITIVE, "final_logit_softcapping", .absent = "1",
     .has_key_if_given = true},
    {"sliding_window", COUNT, .key = "attention.sliding_window"},
    {"rope.rope_theta", POSITIVE, "rope.freq_base", .absent = "1e6"},
    {"local.rope_theta", POSITIVE, "rope.freq_base_swa", .absent = "1e4",
     .old_name = "rope_local_base_freq"},
    {"local.rope_type", WORD, .absent = "'default'", .words = "default"},
    ONLY("local.partial_rotary_factor", POSITIVE, 1),
    {0},
};

static const struct setting gemma3[] = {
    ROPE_TYPES("default linear"),
    {"scaling_type", WORD, "rope.scaling.type", .is = "'linear'",
     .when = "rope.rope_type == 'linear'", .words = "linear"},
    {"rope.factor", POSITIVE, "rope.scaling.factor", .when = "scaling_type"},
    ONLY("rope.partial_rotary_factor", POSITIVE, 1),
    {"attn_logit_softcapping", .kind = UNSET},
    {"sliding_window_pattern", COUNT, .absent = "6"},
    {"period", COUNT, .is = "first(" IS_FULL ") + 1"},
    {"odd_period", COUNT, "attention.sliding_window_pattern", .is = "period",
     .when = "period != 6"},
    LAYER_TYPES("sliding_attention", "(layer + 1) % sliding_window_pattern", IN_PERIODS),
    {"query_pre_attn_scalar", POSITIVE, .absent = "256"},
    /* llama.cpp takes 62 layers for the 27B model, which has another scalar than the others. */
    {"assumed_scalar", COUNT,
     .is = "num_hidden_layers == 62 ? hidden_size // num_attention_heads : head_dim"},
    {0},
};

static const struct tensor_spec gemma3_norms[] = {
    NORM("input_layernorm", "attn_norm", ADDS_ONE),
    NORM("post_attention_layernorm", "post_attention_norm", ADDS_ONE),
    NORM("pre_feedforward_layernorm", "ffn_norm", ADDS_ONE),
    NORM("post_feedforward_layernorm", "post_ffw_norm", ADDS_ONE),
    {WEIGHT("self_attn.q_norm", "attn_q_norm"), "head_dim", ADDS_ONE,
     .times = "sqrt(assumed_scalar / query_pre_attn_scalar)"},
    {WEIGHT("self_attn.k_norm", "attn_k_norm"), "head_dim", ADDS_ONE},
    {0},
};

static const struct tensor_spec last_norm_adds_one[] = {NORM("norm", "output_norm", ADDS_ONE), {0}};

#define LAST_LAYER "num_hidden_layers - 1"

static const struct setting gemma4[] = {
    {"use_bidirectional_attention", WORD, .absent = "'vision'", .words = "vision"},
    LAYER_TYPES("sliding_attention", "(layer + 1) % 6 && layer < " LAST_LAYER,
                .must = ANY_SLIDES " && at(" LAST_LAYER ", " IS_FULL ")"),
    {"slides", FLAG, "attention.sliding_window_pattern", BY_LAYER,
     .is = "layer_types == 'sliding_attention'"},
    {"attention_k_eq_v", FLAG, .absent = "0"},
    /* Newer files have the sizes of full layers in per_layer_config, and older ones at the top. */
    {"per_layer_config", .kind = PRESENT},
    {"global_head_dim", COUNT, .absent = "512"},
    {"num_key_value_heads", COUNT, .absent = "4"},
    {"num_global_key_value_heads", COUNT, .absent = "num_key_value_heads"},
    {"head_dim", COUNT,
     "attention.key_length_swa attention.value_length_swa rope.dimension_count_swa",
     .absent = "256", .must = "head_dim % 2 == 0"},
    {"layer.head_dim", COUNT, BY_LAYER,
     .absent = "per_layer_config || slides ? head_dim : global_head_dim",
     .must = "layer.head_dim == (slides ? head_dim : rotated)"},
    {"rotated", COUNT, HEAD_SIZES " rope.dimension_count",
     .is = "at(" LAST_LAYER ", layer.head_dim)", .must = "rotated % 2 == 0 && rotated <= 65536"},
    {"layer.num_key_value_heads", COUNT, "attention.head_count_kv", BY_LAYER,
     .absent = "per_layer_config || slides || attention_k_eq_v == 0 ? num_key_value_heads : "
               "num_global_key_value_heads",
     .must = "num_attention_heads % layer.num_key_value_heads == 0"},
    {"queries", COUNT, BY_LAYER, .is = "num_attention_heads * layer.head_dim"},
    {"keys", COUNT, BY_LAYER, .is = "layer.num_key_value_heads * layer.head_dim"},
    ROPE_TYPES("default proportional"),
    {"rope.partial_rotary_factor", POSITIVE, .absent = "rope_parameters ? 1 : 0.25",
     .must = "rope.partial_rotary_factor == 1 || rope.rope_type == 'proportional'"},
    {"rope_parameters", .kind = PRESENT},
    {"rope.factor", POSITIVE, .absent = "1", .when = "rope.rope_type == 'proportional'"},
    /* Later layers share the keys of the last two that have their own: a sliding and a full one. */
    {"num_kv_shared_layers", WHOLE, "attention.shared_kv_layers", .absent = "0",
     .must = "num_kv_shared_layers + 2 <= num_hidden_layers && (num_kv_shared_layers == 0 || "
             "at(with_keys - 2, slides) && at(with_keys - 1, " IS_FULL "))"},
    {"with_keys", SIGNED, .is = "num_hidden_layers - num_kv_shared_layers"},
    {"use_double_wide_mlp", FLAG, .absent = "0"},
    {"intermediate_size", .kind = COUNT},
    {"width", COUNT, "feed_forward_length", BY_LAYER,
     .is = "intermediate_size * (use_double_wide_mlp && layer >= with_keys ? 2 : 1)"},
    {"hidden_size_per_layer_input", WHOLE, "embedding_length_per_layer_input", .absent = "0"},
    {"per_layer", WHOLE, .is = "hidden_size_per_layer_input"},
    {"vocab_size_per_layer_input", WHOLE, .absent = "262144", .when = "per_layer",
     .must = "vocab_size_per_layer_input == vocab_size"},
    {"enable_moe_block", FLAG, .absent = "0"},
    EXPERTS("num_experts", .when = "enable_moe_block"),
    {"experts", WHOLE, .is = "num_experts"},
    {"top_k_experts", COUNT, "expert_used_count", .when = "experts",
     .must = "top_k_experts <= experts"},
    {"moe_intermediate_size", COUNT, "expert_feed_forward_length", .when = "experts"},
    {0},
};

#define OWN_KEYS .when = "layer < with_keys", .may_be_idle = true

static const struct tensor_spec gemma4_layer[] = {
    NORM("pre_feedforward_layernorm", "ffn_norm", PLAIN),
    NORM("post_feedforward_layernorm", "post_ffw_norm", PLAIN),
    {"layer_scalar", "layer_output_scale.weight", .shape = "1"},
    {WEIGHT("self_attn.q_norm", "attn_q_norm"), .shape = "layer.head_dim"},
    {WEIGHT("self_attn.k_norm", "attn_k_norm"), "layer.head_dim", OWN_KEYS},
    {WEIGHT("self_attn.k_proj", "attn_k"), "keys, hidden_size", OWN_KEYS},
    {WEIGHT("self_attn.v_proj", "attn_v"), "keys, hidden_size",
     "layer < with_keys && (slides || attention_k_eq_v == 0)", .may_be_idle = true},
    {WEIGHT("mlp.gate_proj", "ffn_gate"), .shape = "width, hidden_size"},
    {WEIGHT("mlp.up_proj", "ffn_up"), .shape = "width, hidden_size"},
    {WEIGHT("mlp.down_proj", "ffn_down"), .shape = "hidden_size, width"},
    {WEIGHT("per_layer_input_gate", "inp_gate"), "per_layer, hidden_size", .when = "per_layer"},
    {WEIGHT("per_layer_projection", "proj"), "hidden_size, per_layer", .when = "per_layer"},
    NORM("post_per_layer_input_norm", "post_norm", .when = "per_layer"),
    {WEIGHT("router.proj", "ffn_gate_inp"), "experts, hidden_size", "experts",
     .change = IN_FLOAT32},
    {"router.scale", "ffn_gate_inp.scale", "hidden_size", .when = "experts"},
    {"router.per_expert_scale", "ffn_down_exps.scale", "experts", .when = "experts"},
    {"experts.gate_up_proj", "ffn_gate_up_exps.weight",
     "experts, 2 * moe_intermediate_size, hidden_size", .when = "experts"},
    {"experts.down_proj", "ffn_down_exps.weight", "experts, hidden_size, moe_intermediate_size",
     .when = "experts"},
    NORM("pre_feedforward_layernorm_2", "pre_ffw_norm_2", .when = "experts"),
    NORM("post_feedforward_layernorm_1", "post_ffw_norm_1", .when = "experts"),
    NORM("post_feedforward_layernorm_2", "post_ffw_norm_2", .when = "experts"),
    {0},
};

static const struct tensor_spec gemma4_ends[] = {
    {WEIGHT("embed_tokens_per_layer", "per_layer_token_embd"),
     "vocab_size, num_hidden_layers * per_layer", .when = "per_layer"},
    {WEIGHT("per_layer_model_projection", "per_layer_model_proj"),
     "num_hidden_layers * per_layer, hidden_size", .when = "per_layer"},
    {WEIGHT("per_layer_projection_norm", "per_layer_proj_norm"), "per_layer", .when = "per_layer"},
    /* llama.cpp divides each frequency by its factor, so a huge factor stops the rotation. */
    {"", "rope_freqs.weight", "rotated / 2", .transform = COMPUTED,
     .by = "layer >= rope.partial_rotary_factor * rotated // 2 ? 1e30 : rope.factor ? rope.factor "
           ": 1"},
    {0},
};

/* Qwen */

static const struct setting qwen[] = {
    {"use_sliding_window", FLAG, .absent = "0"},
    {"max_window_layers", WHOLE, .absent = "28"},
    LAYER_TYPES("sliding_attention",
                "use_sliding_window && sliding_window && layer >= max_window_layers", ),
    {"slides", FLAG, .is = ANY_SLIDES},
    {0},
};

static const struct setting qwen2[] = {
    {"head_dim", COUNT, HEAD_SIZES, .has_key_if_given = true,
     .absent = "hidden_size // num_attention_heads",
     .must = "head_dim % 2 == 0 && queries == hidden_size"},
    {"attention_bias", FLAG, .is = "1"},
    {0},
};

static const struct setting qwen3_moe[] = {
    {"use_sliding_window", FLAG, .absent = "0"},
    {"slides", FLAG, .is = "use_sliding_window && sliding_window"},
    {"norm_topk_prob", FLAG, .absent = "0", .must = "norm_topk_prob"},
    ONLY("decoder_sparse_step", COUNT, 1),
    {"mlp_only_layers", .kind = UNSET},
    {0},
};

static const struct setting qwen3_5[] = {
    {"full_attention_interval", COUNT, .absent = "4"},
    {"period", COUNT, "full_attention_interval", .is = "first(" IS_FULL ") + 1"},
    LAYER_TYPES("linear_attention", "(layer + 1) % full_attention_interval", IN_PERIODS),
    {"linear_conv_kernel_dim", COUNT, "ssm.conv_kernel", .absent = "4"},
    {"linear_key_head_dim", COUNT, "ssm.state_size", .absent = "128"},
    {"linear_value_head_dim", COUNT, .absent = "128",
     .must = "linear_value_head_dim == linear_key_head_dim"},
    {"linear_num_key_heads", COUNT, "ssm.group_count", .absent = "16"},
    {"linear_num_value_heads", COUNT, "ssm.time_step_rank", .absent = "32",
     .must = "linear_num_value_heads % linear_num_key_heads == 0"},
    {"linear_values", COUNT, "ssm.inner_size",
     .is = "linear_num_value_heads * linear_value_head_dim"},
    {"linear_keys", COUNT, .is = "linear_num_key_heads * linear_key_head_dim"},
    /* llama.cpp deals the frequencies to three axes in turn, and does not rotate any left over. */
    {"rope.mrope_section", WHOLE, "rope.dimension_sections", .length = "4", .when = "layer < 3",
     .absent = "layer < 2 ? 11 : 10",
     .must = "sections > 0 && sections <= head_dim && 3 * rope.mrope_section + layer >= "
             "min(sections, rotated / 2)"},
    {"sections", WHOLE,
     .is = "at(0, rope.mrope_section) + at(1, rope.mrope_section) + at(2, rope.mrope_section)"},
    {0},
};

static const struct setting qwen3_5_moe[] = {
    {"intermediate_size", WHOLE, .is = "0"},
    {"shared_expert_intermediate_size", COUNT, "expert_shared_feed_forward_length",
     .absent = "512"},
    {"shared_size", COUNT, .is = "shared_expert_intermediate_size"},
    {0},
};

#define IN_LINEAR_LAYERS .when = "layer_types == 'linear_attention'"
/* The heads of values lie grouped by their head of keys, and llama.cpp wants the groups dealt out.
 */
#define DEAL_HEADS(transform, first, unit) \
    IN_LINEAR_LAYERS, transform,           \
        .by = first ", linear_num_key_heads, linear_num_value_heads / linear_num_key_heads, " unit

static const struct tensor_spec qwen3_5_layer[] = {
    NORM("input_layernorm", "attn_norm", ADDS_ONE),
    NORM("post_attention_layernorm", "post_attention_norm", ADDS_ONE),
    {WEIGHT("self_attn.q_proj", "attn_q"), "2 * queries, hidden_size", .when = IS_FULL},
    {WEIGHT("self_attn.k_proj", "attn_k"), "keys, hidden_size", .when = IS_FULL},
    {WEIGHT("self_attn.v_proj", "attn_v"), "keys, hidden_size", .when = IS_FULL},
    {WEIGHT("self_attn.o_proj", "attn_output"), "hidden_size, queries", .when = IS_FULL},
    {WEIGHT("self_attn.q_norm", "attn_q_norm"), "head_dim", IS_FULL, ADDS_ONE},
    {WEIGHT("self_attn.k_norm", "attn_k_norm"), "head_dim", IS_FULL, ADDS_ONE},
    {WEIGHT("linear_attn.in_proj_qkv", "attn_qkv"), "2 * linear_keys + linear_values, hidden_size",
     DEAL_HEADS(REGROUP_ROWS, "2 * linear_keys", "linear_value_head_dim")},
    {WEIGHT("linear_attn.conv1d", "ssm_conv1d"),
     "2 * linear_keys + linear_values, 1, linear_conv_kernel_dim",
     DEAL_HEADS(REGROUP_ROWS, "2 * linear_keys", "linear_value_head_dim"), IN_FLOAT32},
    {WEIGHT("linear_attn.in_proj_z", "attn_gate"), "linear_values, hidden_size",
     DEAL_HEADS(REGROUP_ROWS, "0", "linear_value_head_dim")},
    {WEIGHT("linear_attn.in_proj_a", "ssm_alpha"), "linear_num_value_heads, hidden_size",
     DEAL_HEADS(REGROUP_ROWS, "0", "1")},
    {WEIGHT("linear_attn.in_proj_b", "ssm_beta"), "linear_num_value_heads, hidden_size",
     DEAL_HEADS(REGROUP_ROWS, "0", "1")},
    {"linear_attn.dt_bias", "ssm_dt.bias", "linear_num_value_heads",
     DEAL_HEADS(REGROUP_ROWS, "0", "1")},
    {"linear_attn.A_log", "ssm_a", "linear_num_value_heads", DEAL_HEADS(REGROUP_ROWS, "0", "1"),
     NEGATED_EXPONENTIAL},
    {WEIGHT("linear_attn.norm", "ssm_norm"), "linear_value_head_dim", IN_LINEAR_LAYERS},
    {WEIGHT("linear_attn.out_proj", "ssm_out"), "hidden_size, linear_values",
     DEAL_HEADS(REGROUP_COLUMNS, "0", "linear_value_head_dim")},
    {0},
};

static const struct tensor_spec qwen3_5_shared[] = {
    SHARED_EXPERT("mlp.shared_expert"),
    {WEIGHT("mlp.shared_expert_gate", "ffn_gate_inp_shexp"), "1, hidden_size",
     .change = IN_FLOAT32},
    {0},
};

/* GLM and DeepSeek */

static const struct setting sigmoid_router[] = {
    EXPERTS("n_routed_experts", .old_name = "num_local_experts"),
    {"num_local_experts", WHOLE, .is = "0"},
    {"first_k_dense_replace", WHOLE, .key = "leading_dense_block_count"},
    {"dense_layers", WHOLE, .is = "first_k_dense_replace"},
    ONLY("moe_layer_freq", COUNT, 1),
    {"n_shared_experts", COUNT, "expert_shared_count", .absent = "1"},
    {"shared_size", COUNT, .is = "n_shared_experts * expert_size"},
    {"routed_scaling_factor", POSITIVE, "expert_weights_scale", .absent = "1"},
    {"norm_topk_prob", FLAG, "expert_weights_norm", .absent = "0"},
    {"scoring_func", WORD, .absent = "'sigmoid'", .words = "sigmoid"},
    {"topk_method", WORD, .absent = "'noaux_tc'", .words = "noaux_tc"},
    {"sigmoid", WHOLE, "expert_gating_func", .is = "2"},
    {"n_group", COUNT, .absent = "1",
     .must = "experts % n_group == 0 && (groups == 0 || n_group < experts)"},
    {"topk_group", COUNT, .absent = "1",
     .must = "topk_group <= n_group && num_experts_per_tok <= topk_group * experts / n_group"},
    {"groups", COUNT, "expert_group_count", .is = "n_group", .when = "topk_group < n_group"},
    {"groups_used", COUNT, "expert_group_used_count", .is = "topk_group", .when = "groups"},
    {"num_nextn_predict_layers", WHOLE, .absent = "1", .old_name = "num_mtp_layers"},
    {"drafts", WHOLE, .is = "num_nextn_predict_layers"},
    {0},
};

static const struct tensor_spec shared_experts[] = {
    {"mlp.gate.e_score_correction_bias", "exp_probs_b.bias", "experts", ROUTED},
    SHARED_EXPERT("mlp.shared_experts"),
    {0},
};

static const struct setting glm4[] = {{"use_qk_norm", FLAG, .absent = "0"}, {0}};

static const struct tensor_spec glm4_norms[] = {
    {WEIGHT("self_attn.q_norm", "attn_q_norm"), "head_dim", .when = "use_qk_norm"},
    {WEIGHT("self_attn.k_norm", "attn_k_norm"), "head_dim", .when = "use_qk_norm"},
    {0},
};

static const struct setting deepseek[] = {
    ROPE_TYPES("default yarn"),
    ONLY("rope_interleave", FLAG, 1),
    {"vocab_size", COUNT, "vocab_size", .must = "vocab_size <= 4194304"},
    {"num_key_value_heads", COUNT, .absent = "num_attention_heads",
     .must = "num_key_value_heads == num_attention_heads"},
    {"latent_heads", COUNT, "attention.head_count_kv", .is = "1"},
    /* llama.cpp takes these sizes for small models that have no such rank. */
    {"q_lora_rank", WHOLE, "attention.q_lora_rank", .absent = "0",
     .must = "q_lora_rank == 0 || num_hidden_layers != 26 && num_hidden_layers != 27 && "
             "(num_hidden_layers != 48 || vocab_size != 128256)"},
    {"kv_lora_rank", COUNT, "attention.kv_lora_rank attention.value_length", .absent = "512"},
    {"qk_rope_head_dim", COUNT, "rope.dimension_count", .absent = "64",
     .must = "qk_rope_head_dim % 2 == 0"},
    {"qk_nope_head_dim", COUNT, .absent = "128"},
    {"v_head_dim", COUNT, "attention.value_length_mla", .absent = "128"},
    {"rotated", COUNT, .is = "qk_rope_head_dim"},
    {"head_dim", COUNT, "attention.key_length_mla", .is = "qk_nope_head_dim + rotated"},
    {"latent", COUNT, "attention.key_length", .is = "kv_lora_rank + rotated"},
    {"expanded", COUNT, .is = "qk_nope_head_dim + v_head_dim"},
    /* llama.cpp scales the rotated part by the first key, and all scores by both keys squared. */
    {"further_factor", POSITIVE, "rope.scaling.attn_factor", .is = "rope.attention_factor",
     .when = "yarn && rope.attention_factor != 1"},
    {"score_growth", SIGNED, "rope.scaling.yarn_log_multiplier", .when = "growth",
     .is = "0.1 * ((1 + rope.mscale_all_dim * growth) / rope.attention_factor - 1) / growth"},
    {"rope.mscale_all_dim", NUMBER, .absent = "0", .when = "yarn",
     .must = "growth == 0 || score_growth != 0"},
    {0},
};

#define KV_B "self_attn.kv_b_proj.weight"

static const struct tensor_spec latent_attention[] = {
    {WEIGHT("self_attn.q_proj", "attn_q"), "queries, hidden_size", .when = "q_lora_rank == 0"},
    {WEIGHT("self_attn.q_a_proj", "attn_q_a"), "q_lora_rank, hidden_size", .when = "q_lora_rank"},
    {WEIGHT("self_attn.q_a_layernorm", "attn_q_a_norm"), "q_lora_rank", .when = "q_lora_rank"},
    {WEIGHT("self_attn.q_b_proj", "attn_q_b"), "queries, q_lora_rank", .when = "q_lora_rank"},
    {WEIGHT("self_attn.kv_a_proj_with_mqa", "attn_kv_a_mqa"), .shape = "latent, hidden_size"},
    {WEIGHT("self_attn.kv_a_layernorm", "attn_kv_a_norm"), .shape = "kv_lora_rank"},
    {KV_B, "attn_k_b.weight", "num_attention_heads * expanded, kv_lora_rank",
     .transform = PICK_TRANSPOSED, .by = "expanded, 0, qk_nope_head_dim"},
    {KV_B, "attn_v_b.weight", "num_attention_heads * expanded, kv_lora_rank",
     .transform = PICK_MATRICES, .by = "expanded, qk_nope_head_dim, v_head_dim"},
    {WEIGHT("self_attn.o_proj", "attn_output"),
     .shape = "hidden_size, num_attention_heads * v_head_dim"},
    {0},
};

/* gpt-oss */

static const struct setting gpt_oss[] = {
    {"expert_size", COUNT, "expert_feed_forward_length", .is = "intermediate_size"},
    {"sliding_window", COUNT, .key = "attention.sliding_window"},
    {"period", COUNT, .is = "first(" IS_FULL ") + 1"},
    {"odd_period", COUNT, "attention.sliding_window_pattern", .is = "period",
     .when = "period != 2"},
    LAYER_TYPES("sliding_attention", "(layer + 1) % 2", IN_PERIODS),
    ONLY("attention_bias", FLAG, 1),
    ONLY("tie_word_embeddings", FLAG, 0),
    ONLY("swiglu_limit", POSITIVE, 7),
    ONLY("swiglu_alpha", POSITIVE, 1.702),
    {"rope.truncate", FLAG, .absent = "1", .when = "yarn"},
    {"untruncated", FLAG, .is = "yarn && rope.truncate == 0",
     .note = "llama.cpp blends YaRN's frequencies between whole dimensions, as if truncate were "
             "true, as it does for every gpt-oss"},
    {0},
};

/* The rows of gate and up alternate. */
#define ALTERNATE(suffix, gguf_suffix, shape)                                                 \
    {"mlp.experts.gate_up_proj" suffix,                                                       \
     "ffn_gate_exps" gguf_suffix,                                                             \
     shape,                                                                                   \
     NULL,                                                                                    \
     PICK_ROWS,                                                                               \
     .by = "2, 0, 1"},                                                                        \
    {                                                                                         \
        "mlp.experts.gate_up_proj" suffix, "ffn_up_exps" gguf_suffix, shape, NULL, PICK_ROWS, \
            .by = "2, 1, 1"                                                                   \
    }

static const struct tensor_spec gpt_oss_layer[] = {
    {"self_attn.sinks", "attn_sinks.weight", .shape = "num_attention_heads"},
    LINEAR("mlp.router", "ffn_gate_inp", "experts", "hidden_size", NULL, .change = IN_FLOAT32),
    ALTERNATE("", ".weight", "experts, 2 * expert_size, hidden_size"),
    ALTERNATE("_bias", ".bias", "experts, 2 * expert_size"),
    {"mlp.experts.down_proj", "ffn_down_exps.weight", .shape = EXPERTS_OUT},
    {"mlp.experts.down_proj_bias", "ffn_down_exps.bias", .shape = "experts, hidden_size"},
    {0},
};

#define GEMMA_DEFAULTS                                                            \
    "tie_word_embeddings=1 max_position_embeddings=131072 num_attention_heads=8 " \
    "num_key_value_heads=4 head_dim=256 hidden_size=2304 intermediate_size=9216 "
#define QWEN3_5_DEFAULTS "head_dim=256 rope.partial_rotary_factor=0.25 num_attention_heads=16 "

const struct architecture architectures[] = {
    {"Llama",
     "llama",
     "llama",
     "LlamaForCausalLM LLaMAForCausalLM",
     {decoder, rope, llama},
     LLAMA_TENSORS(mlp),
     "max_position_embeddings=2048",
     .states_space_prefix = true},
    {"Mistral",
     "llama",
     "mistral mistral3",
     "MistralForCausalLM Mistral3ForConditionalGeneration",
     {decoder, rope, llama, mistral, without_window},
     LLAMA_TENSORS(mlp),
     .defaults = "max_position_embeddings=131072 num_key_value_heads=8 sliding_window=4096"},
    {"Ministral 3",
     "mistral3",
     "ministral3",
     "Ministral3ForCausalLM Mistral3ForConditionalGeneration",
     {decoder, rope, llama, mistral, ministral3, without_window},
     LLAMA_TENSORS(mlp),
     .defaults =
         "max_position_embeddings=262144 num_key_value_heads=8 head_dim=128 rms_norm_eps=1e-5"},
    {"Mixtral",
     "llama",
     "mixtral",
     "MixtralForCausalLM",
     {decoder, rope, llama, mistral, without_window, mixture},
     LLAMA_TENSORS(experts),
     .defaults = "max_position_embeddings=131072 num_key_value_heads=8 rms_norm_eps=1e-5 "
                 "rope.rope_theta=1e6 num_local_experts=8 num_experts_per_tok=2"},
    {"SmolLM3",
     "smollm3",
     "smollm3",
     "SmolLM3ForCausalLM",
     {decoder, rope, llama, without_biases, without_window, smollm3},
     LLAMA_TENSORS(mlp),
     .defaults = "num_key_value_heads=4 rope.rope_theta=2e6 tie_word_embeddings=1"},
    {"Granite",
     "granite",
     "granite",
     "GraniteForCausalLM",
     {decoder, rope, llama, granite},
     LLAMA_TENSORS(mlp),
     .defaults = "max_position_embeddings=2048"},
    {"Granite with experts",
     "granitemoe",
     "granitemoe",
     "GraniteMoeForCausalLM",
     {decoder, rope, llama, granite, mixture},
     LLAMA_TENSORS(experts),
     .defaults = "max_position_embeddings=2048 num_local_experts=8 num_experts_per_tok=2"},
    {"Phi-3 and Phi-4",
     "phi3",
     "phi3",
     "Phi3ForCausalLM",
     {decoder, partial_rope, without_window, phi3},
     {norms, phi3_layer},
     {ends, phi3_factors},
     .defaults = "max_position_embeddings=4096 rms_norm_eps=1e-5"},
    {"Gemma 3",
     "gemma3",
     "gemma3_text gemma3",
     "Gemma3ForCausalLM Gemma3ForConditionalGeneration",
     {decoder, without_biases, gemma, gemma3},
     {gemma3_norms, attention, mlp},
     {ends, last_norm_adds_one},
     GEMMA_DEFAULTS "num_hidden_layers=26 vocab_size=262208 sliding_window=4096",
     .idle_tokens = "<image_soft_token>"},
    {"Gemma 4",
     "gemma4",
     "gemma4_text gemma4",
     "Gemma4ForCausalLM Gemma4ForConditionalGeneration",
     {decoder, without_biases, gemma, gemma4},
     {post_attention_norms, attention, gemma4_layer},
     {ends, gemma4_ends},
     GEMMA_DEFAULTS "num_hidden_layers=30 vocab_size=262144 sliding_window=512 "
                    "hidden_size_per_layer_input=256 rope.rope_type='proportional'",
     .shown_tokens = "<|channel> <channel|> <|tool_call> <tool_call|> <|tool_response> "
                     "<tool_response|> <|\"|>"},
    {"Qwen2 and Qwen2.5",
     "qwen2",
     "qwen2",
     "Qwen2ForCausalLM",
     {decoder, rope, without_window, qwen, qwen2},
     {norms, attention, mlp},
     {ends},
     .defaults = "num_key_value_heads=32 sliding_window=4096"},
    {"Qwen3",
     "qwen3",
     "qwen3",
     "Qwen3ForCausalLM",
     {decoder, rope, without_window, without_biases, qwen},
     {norms, attention, head_norms, mlp},
     {ends},
     "num_key_value_heads=32 sliding_window=4096 head_dim=128",
     .other_uses = "reranker text-ranking"},
    {"Qwen3 with experts",
     "qwen3moe",
     "qwen3_moe",
     "Qwen3MoeForCausalLM",
     {decoder, rope, without_window, without_biases, mixture, narrow_experts, qwen3_moe},
     {norms, attention, head_norms, experts},
     {ends},
     .defaults = "num_key_value_heads=4 sliding_window=4096 num_local_experts=128 "
                 "num_experts_per_tok=8 moe_intermediate_size=768"},
    {"Qwen3.5",
     "qwen35",
     "qwen3_5_text qwen3_5",
     "Qwen3_5ForCausalLM Qwen3_5ForConditionalGeneration",
     {decoder, rope, partial_rope, without_biases, qwen3_5},
     {qwen3_5_layer, mlp},
     {ends, last_norm_adds_one},
     .defaults = QWEN3_5_DEFAULTS "num_key_value_heads=4"},
    {"Qwen3.5 with experts",
     "qwen35moe",
     "qwen3_5_moe_text qwen3_5_moe",
     "Qwen3_5MoeForCausalLM Qwen3_5MoeForConditionalGeneration",
     {decoder, rope, partial_rope, without_biases, qwen3_5, mixture, narrow_experts, qwen3_5_moe},
     {qwen3_5_layer, experts, qwen3_5_shared},
     {ends, last_norm_adds_one},
     .defaults = QWEN3_5_DEFAULTS
     "num_key_value_heads=2 num_local_experts=256 num_experts_per_tok=8 moe_intermediate_size=512"},
    {"GLM-4.5",
     "glm4moe",
     "glm4_moe",
     "Glm4MoeForCausalLM",
     {decoder, rope, partial_rope, mixture, narrow_experts, sigmoid_router, glm4},
     {post_attention_norms, attention, glm4_norms, mlp, experts, shared_experts},
     {ends},
     .defaults = "max_position_embeddings=131072 num_key_value_heads=8 rms_norm_eps=1e-5 "
                 "rope.partial_rotary_factor=0.5 n_routed_experts=128 num_experts_per_tok=8 "
                 "first_k_dense_replace=1 norm_topk_prob=1"},
    {"DeepSeek V3 and Kimi K2",
     "deepseek2",
     "deepseek_v3 kimi_k2",
     "DeepseekV3ForCausalLM",
     {decoder, rope, without_biases, mixture, narrow_experts, sigmoid_router, deepseek},
     {norms, latent_attention, mlp, experts, shared_experts},
     {ends},
     .defaults = "max_position_embeddings=4096 q_lora_rank=1536 n_routed_experts=256 "
                 "num_experts_per_tok=8 first_k_dense_replace=3 norm_topk_prob=1 "
                 "routed_scaling_factor=2.5 n_group=8 topk_group=4"},
    {"gpt-oss",
     "gpt-oss",
     "gpt_oss",
     "GptOssForCausalLM",
     {decoder, rope, mixture, gpt_oss},
     {post_attention_norms, attention, output_bias, gpt_oss_layer},
     {ends},
     "max_position_embeddings=131072 num_key_value_heads=8 head_dim=64 rms_norm_eps=1e-5 "
     "rope.rope_theta=150000 rope.rope_type= sliding_window=128 num_experts_per_tok=4",
     .stacks_inputs_first = true},
    {0},
};
