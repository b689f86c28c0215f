#include "api/model/families/gguf_facts.h"

const struct gguf_exception left_as_floats[] = {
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
    {0},
};

const struct gguf_exception kept_in_8_bits[] = {{"glm5-next", "attn_q_a attn_q_b nextn.eh_proj"},
                                                {"muse-spark", "ffn_latent attn_gate.weight"},
                                                {0}};

const struct gguf_trait gguf_traits[] = {
    {"llama", 80, .needs_shared_key_heads = true},
    {"qwen2 deci olmo", .layers_of_70_billion = 80},
    {"jais2", .layers_of_70_billion = 68},
    {"falcon", .has_falcons_mix = true},
    {"clip", .is_tower = true},
    {0},
};
