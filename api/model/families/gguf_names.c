#include "api/model/families/gguf_names.h"

static const struct gguf_architecture architectures[] = {
    {"llama", .pairs_rows = true, .states_head_size = true, .context = 2048},
    {"qwen2", .key_value_heads = 32, .context = 32768},
    {"qwen3", .has_head_norms = true, .states_head_size = true, .head_size = 128,
     .key_value_heads = 32, .context = 32768},
};

const struct gguf_architecture *gguf_architecture_of(struct bytes model_type)
{
    for (size_t i = 0; i < COUNT_OF(architectures); i++)
        if (bytes_is(bytes_trim(model_type), architectures[i].name))
            return &architectures[i];
    return NULL;
}

const struct gguf_name gguf_outer_names[] = {
    {"embed_tokens", "token_embd", VOCABULARY, WIDTH},
    {"norm", "output_norm", WIDTH, NO_SIDE},
    {"lm_head", "output", VOCABULARY, WIDTH},
    {0},
};

const struct gguf_name gguf_layer_names[] = {
    {"input_layernorm", "attn_norm", WIDTH, NO_SIDE},
    {"post_attention_layernorm", "ffn_norm", WIDTH, NO_SIDE},
    {"self_attn.q_norm", "attn_q_norm", HEAD, NO_SIDE},
    {"self_attn.k_norm", "attn_k_norm", HEAD, NO_SIDE},
    {"self_attn.q_proj", "attn_q", QUERIES, WIDTH},
    {"self_attn.k_proj", "attn_k", KEYS, WIDTH},
    {"self_attn.v_proj", "attn_v", KEYS, WIDTH},
    {"self_attn.o_proj", "attn_output", WIDTH, QUERIES},
    {"mlp.gate_proj", "ffn_gate", FEED_FORWARD, WIDTH},
    {"mlp.up_proj", "ffn_up", FEED_FORWARD, WIDTH},
    {"mlp.down_proj", "ffn_down", WIDTH, FEED_FORWARD},
    /* The rest serve to find a module's importance, so any matrix with the same input will do. */
    {"self_attn.qkv_proj", .name = "attn_qkv"},
    {"self_attn.q_a_proj", .name = "attn_q_a"},
    {"self_attn.q_b_proj", .name = "attn_q_b"},
    {"self_attn.kv_a_proj_with_mqa", .name = "attn_kv_a_mqa"},
    {"self_attn.kv_b_proj", .name = "attn_kv_b"},
    {"self_attn.dense", .name = "attn_output"},
    {"self_attn.out_proj", .name = "attn_output"},
    {"query_key_value", .name = "attn_qkv"},
    {"attention.dense", .name = "attn_output"},
    {"linear_attn.in_proj_qkv", .name = "attn_qkv"},
    {"linear_attn.in_proj_qkvz", .name = "attn_qkv"},
    {"linear_attn.in_proj_z", .name = "attn_gate"},
    {"mamba.in_proj", .name = "ssm_in"},
    {"mamba.out_proj", .name = "ssm_out"},
    {"mixer.in_proj", .name = "ssm_in"},
    {"mixer.out_proj", .name = "ssm_out"},
    {"mixer.q_proj", .name = "attn_q"},
    {"mixer.k_proj", .name = "attn_k"},
    {"mixer.v_proj", .name = "attn_v"},
    {"mixer.o_proj", .name = "attn_output"},
    {"mixer.up_proj", .name = "ffn_up"},
    {"mixer.down_proj", .name = "ffn_down"},
    {"conv.in_proj", .name = "shortconv.in_proj"},
    {"conv.out_proj", .name = "shortconv.out_proj"},
    {"mlp.gate_up_proj", .name = "ffn_up"},
    {"mlp.c_fc", .name = "ffn_up"},
    {"mlp.c_proj", .name = "ffn_down"},
    {"mlp.fc1", .name = "ffn_up"},
    {"mlp.fc2", .name = "ffn_down"},
    {"mlp.dense_h_to_4h", .name = "ffn_up"},
    {"mlp.dense_4h_to_h", .name = "ffn_down"},
    {"feed_forward.gate_proj", .name = "ffn_gate"},
    {"feed_forward.up_proj", .name = "ffn_up"},
    {"feed_forward.down_proj", .name = "ffn_down"},
    {"feed_forward.w1", .name = "ffn_gate"},
    {"feed_forward.w3", .name = "ffn_up"},
    {"feed_forward.w2", .name = "ffn_down"},
    {"experts.gate_proj", .name = "ffn_gate_exps"},
    {"experts.up_proj", .name = "ffn_up_exps"},
    {"experts.gate_proj", .name = "ffn_gate_up_exps"},
    {"experts.up_proj", .name = "ffn_gate_up_exps"},
    {"experts.down_proj", .name = "ffn_down_exps"},
    {"experts.w1", .name = "ffn_gate_exps"},
    {"experts.w3", .name = "ffn_up_exps"},
    {"experts.w2", .name = "ffn_down_exps"},
    {"experts.w13_weight", .name = "ffn_up_exps"},
    {"experts.w2_weight", .name = "ffn_down_exps"},
    {"shared_expert.gate_proj", .name = "ffn_gate_shexp"},
    {"shared_expert.up_proj", .name = "ffn_up_shexp"},
    {"shared_expert.down_proj", .name = "ffn_down_shexp"},
    {"shared_experts.gate_proj", .name = "ffn_gate_shexp"},
    {"shared_experts.up_proj", .name = "ffn_up_shexp"},
    {"shared_experts.down_proj", .name = "ffn_down_shexp"},
    {"shared_mlp.input_linear", .name = "ffn_up_shexp"},
    {"shared_mlp.output_linear", .name = "ffn_down_shexp"},
    {0},
};
