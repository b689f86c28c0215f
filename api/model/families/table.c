/*
 * The families. The facts are those of transformers 5.21 and vLLM 0.32. After a change here, run
 * tests/models/families.py. The suite then prints the new table for docs/families.md.
 */
#include "api/model/families/family.h"

/* The packed schemes store no tensor named `weight`, which some models' code reads. */
#define PACKED "W8A16 W4A16 W4A16_ASYM NVFP4A16 MXFP4A16"

#define BERT_LAYERS "self.query self.key self.value output.dense intermediate.dense"
#define NEOX_LAYERS "query_key_value dense dense_h_to_4h dense_4h_to_h"
#define OPT_LAYERS "out_proj fc1 fc2"
#define LATENT_ATTENTION "q_a_proj q_b_proj kv_a_proj_with_mqa kv_b_proj"
#define MAMBA_LAYERS "mamba.in_proj mamba.out_proj mixer.in_proj mixer.out_proj"

#define GATED "gate_proj.weight up_proj.weight"
static const struct stack_pair usual_stacks = {
    {{"experts.gate_up_proj", GATED}, {"experts.down_proj", "down_proj.weight"}}};
static const struct stack_pair granite_stacks = {
    {{"input_linear.weight", GATED}, {"output_linear.weight", "down_proj.weight"}}};
/* In gpt-oss the rows of gate and up alternate, and vLLM wants that order kept. */
static const struct stack_pair gpt_oss_stacks = {
    {{"experts.gate_up_proj", "w13_weight"}, {"experts.down_proj", "w2_weight"}}};

/* transformers takes such experts only as stacks of floats. */
#define EXPERTS_FOR_VLLM_ALONE \
    .has_experts = true, .needs_stacks = true, .in[TRANSFORMERS].unloadable_experts = "all"
#define SHARED_MLP "shared_mlp.input_linear shared_mlp.output_linear"

const char *const runtime_titles[RUNTIMES] = {[VLLM] = "vLLM", [TRANSFORMERS] = "transformers"};

const struct common_facts common_facts = {
    .linear = "q_proj k_proj v_proj o_proj qkv_proj gate_proj up_proj down_proj gate_up_proj",
    .tower_words = "vision visual image video audio speech projector connector merger resampler "
                   "qformer aligner mlp1 vpm mtp talker 2wav",
    .head_words = "embed head score classifier pooler cls qa_outputs",
    .embeddings = "embed_tokens embed_in embed_positions embeddings word_embeddings tok_embeddings "
                  "position_embeddings token_type_embeddings wte wpe shared",
    .stacked_experts = "expert moe",
    .wrappers = "model language_model text_model llm thinker transformer backbone gpt_neox biogpt "
                "bert roberta distilbert electra ernie deberta mpnet albert longformer rembert "
                "roformer data2vec_text layoutlm led vit deit beit dinov2",
    /* Those of compressed-tensors, FP8 checkpoints, GPTQ and AWQ, bitsandbytes, and gpt-oss. */
    .quantized_marks =
        "weight_packed weight_scale weight_zero_point weight_shape "
        "weight_global_scale weight_scale_inv weight_scale_2 weight_g_idx qweight weight.absmax "
        "SCB "
        "gate_up_proj_blocks down_proj_blocks gate_up_proj_scales down_proj_scales "
        "gate_up_proj_scale down_proj_scale gate_up_proj_scale_inv down_proj_scale_inv "
        "w13_weight_scale w2_weight_scale",
    .dropped_in_towers = "vision_model",
    .siglip_towers = "siglip_vision_model siglip2_vision_model",
    .unloadable_in_siglip = PACKED,
    .loaders_wrappers = "model.  model.language_model. language_model.model. language_model. "
                        "backbone. transformer.",
    .load_beside_float_experts = "FP8_DYNAMIC FP8_BLOCK",
    /* transformers merges a layer's experts as it loads them, and gets these schemes wrong. */
    .unloadable_experts = {[TRANSFORMERS] = "W8A8 W4A16_ASYM FP8_BLOCK NVFP4A16"},
};

const struct fused_set fused_sets[] = {
    {"q_proj k_proj v_proj", "qkv_proj"},
    {"gate_proj up_proj", "gate_up_proj"},
    {"w1 w3", "gate_up_proj"},
    {"c_fc_0 c_fc_1", "gate_up_proj"},
    {"query key value", "qkv_proj"},
    {"q_a_proj kv_a_proj_with_mqa", "fused_qkv_a_proj"},
    {"in_proj_qkv in_proj_z", "in_proj_qkvz"},
    {"in_proj_b in_proj_a", "in_proj_ba"},
    {0},
};

const struct family unknown_family = {"the plain decoder", .refuses_unknown_tensors = true};
const struct family unknown_text_family = {"the plain decoder", .is_multimodal = true,
                                           .refuses_unknown_tensors = true};
const struct family untyped_family = {"the plain decoder or encoder", .linear = BERT_LAYERS,
                                      .refuses_unknown_tensors = true};

const struct family families[] = {
    /* Decoders */
    {"Plain decoder",
     "llama mistral ministral ministral3 qwen2 qwen3 gemma gemma2 gemma3_text gemma3n_text phi3 "
     "olmo olmo2 olmo3 granite cohere cohere2 glm glm4 smollm3 stablelm exaone4 ernie4_5 seed_oss "
     "apertus arcee helium hunyuan_v1_dense nemotron minicpm internlm3 eurobert mllama_text_model "
     "qwen2_vl_text qwen2_5_vl_text qwen3_vl_text glm4v_text",
     .linear = NULL},
    {"OPT and Phi", "opt phi xglm biogpt", .linear = OPT_LAYERS " self_attn.dense"},
    {"GPT-NeoX", "gpt_neox bloom persimmon chatglm", .linear = NEOX_LAYERS},
    {"Falcon", "falcon", .linear = NEOX_LAYERS, .in[TRANSFORMERS].unloadable = PACKED},
    {"GPT-J and MPT", "gptj codegen mpt", .linear = "out_proj fc_in fc_out Wqkv"},
    {"StarCoder", "gpt_bigcode", .linear = "c_attn c_fc c_proj",
     .in[TRANSFORMERS].unloadable = PACKED},
    {"StarCoder2", "starcoder2 gpt_neo exaone",
     .linear = "c_attn c_fc c_fc_0 c_fc_1 c_proj out_proj"},
    {"InternLM2", "internlm2", .linear = "wqkv wo w1 w2 w3"},
    /* GPT-2's layers are Conv1D modules, which hold the transpose, and no loader quantizes. */
    {"GPT-2", "gpt2 gpt-sw3 openai-gpt", .in = {{.unloadable = "all"}, {.unloadable = "all"}}},

    /* Mixtures of experts */
    {"Qwen3-MoE",
     "qwen2_moe qwen3_moe olmoe flex_olmo glm4_moe glm4v_moe ernie4_5_moe "
     "hunyuan_v1_moe dots1 exaone_moe cohere2_moe solar_open mimo_v2_flash afmoe mellum hy_v3 "
     "laguna",
     .stacks = {&usual_stacks}, .has_experts = true},
    {"Mixtral", "mixtral phimoe minimax_m2", .linear = "w1 w2 w3",
     .renames = "block_sparse_moe=mlp gate=router", .has_experts = true},
    /* The sparse attention's indexer stays as floats, as vLLM builds its `wk` so. */
    {"DeepSeek",
     "deepseek deepseek_v2 deepseek_v3 deepseek_v32 kimi_k2 kimi_k25 kimi_vl glm4_moe_lite "
     "glm_moe_dsa minicpm3",
     .linear = LATENT_ATTENTION, .stacks = {&usual_stacks}, .has_experts = true,
     .in[VLLM].short_blocks = "kv_a_proj_with_mqa"},
    /* vLLM has room for its experts' biases, and reads their codes, only in two schemes. */
    {"gpt-oss", "gpt_oss", .linear = "w13_weight w2_weight", .renames = "self_attn=attn",
     .stacks = {&gpt_oss_stacks}, .stack_order = INPUTS_FIRST, EXPERTS_FOR_VLLM_ALONE,
     .in[VLLM].unloadable_experts = "FP8_DYNAMIC FP8_BLOCK W8A8 W4A16_ASYM NVFP4A16 MXFP4A16"},
    {"Granite-MoE", "granitemoe granitemoeshared", .linear = SHARED_MLP,
     .stacks = {&granite_stacks, &usual_stacks}, EXPERTS_FOR_VLLM_ALONE},
    {"Gemma 4", "gemma4 gemma4_text gemma4_unified gemma4_unified_text", .stacks = {&usual_stacks},
     EXPERTS_FOR_VLLM_ALONE},
    {"Qwen3-VL-MoE", "qwen3_vl_moe qwen3_vl_moe_text", .stacks = {&usual_stacks},
     .stack_order = EITHER_FIRST, EXPERTS_FOR_VLLM_ALONE},
    {"Llama 4", "llama4 llama4_text", .stacks = {&usual_stacks}, .stack_order = INPUTS_FIRST,
     .needs_stacks = true, .has_experts = true, .in[TRANSFORMERS].keeps_experts_apart = true},

    /* Hybrids */
    {"Qwen3-Next and Qwen3.5", "qwen3_next qwen3_5 qwen3_5_moe qwen3_5_text qwen3_5_moe_text",
     .linear = "in_proj_qkvz in_proj_qkv in_proj_z out_proj", .stacks = {&usual_stacks},
     .has_experts = true},
    {"Granite hybrid", "granitemoehybrid", .linear = MAMBA_LAYERS " " SHARED_MLP,
     .renames = "mamba=mixer", .stacks = {&granite_stacks}, EXPERTS_FOR_VLLM_ALONE},
    {"Mamba 2 hybrids", "falcon_h1 bamba nemotron_h", .linear = MAMBA_LAYERS,
     .renames = "mamba=mixer", .has_experts = true},
    {"Jamba", "jamba", .linear = MAMBA_LAYERS, .renames = "mamba=mixer", .has_experts = true,
     .in[VLLM].floats = MAMBA_LAYERS},
    {"LFM2", "lfm2 lfm2_moe lfm2_vl", .linear = "in_proj out_proj w1 w2 w3",
     .renames = "conv=short_conv", .has_experts = true},

    /* A language model with towers. Its text_config gives its family, if it has a type. */
    {"Text with images or sound",
     "llava llava_next llava_next_video llava_onevision vipllava video_llava paligemma gemma3 "
     "gemma3n mistral3 mllama idefics2 idefics3 smolvlm internvl "
     "aya_vision cohere2_vision qwen2_vl qwen2_5_vl qwen3_vl "
     "glm4v glm_ocr got_ocr2 qwen2_audio voxtral phi3_v exaone4_5 lighton_ocr glmasr "
     "audioflamingo3",
     .is_multimodal = true},

    /* Encoders, and encoders with decoders */
    {"BERT", "bert roberta xlm-roberta camembert", .linear = BERT_LAYERS,
     .renames = "attention.self=attention.output"},
    {"Other text encoders",
     "distilbert electra ernie megatron-bert xlm-roberta-xl deberta-v2 mpnet esm big_bird "
     "longformer rembert roformer data2vec-text layoutlm",
     .linear = BERT_LAYERS " q_lin k_lin v_lin out_lin lin1 lin2 query_proj key_proj value_proj "
                           "attn.q attn.k attn.v attn.o",
     .in[VLLM].lacks_family = true},
    {"ModernBERT", "modernbert", .linear = "Wqkv Wi Wo", .in[TRANSFORMERS].unloadable = PACKED},
    {"ViT", "vit deit", .linear = "attention.query attention.key attention.value dense fc1 fc2",
     .renames =
         "encoder.layer=layers attention.attention.query=attention.q_proj "
         "attention.attention.key=attention.k_proj attention.attention.value=attention.v_proj "
         "attention.output.dense=attention.o_proj intermediate.dense=mlp.fc1 output.dense=mlp.fc2",
     .in[VLLM].lacks_family = true},
    {"DINOv2", "dinov2", .linear = "query key value dense fc1 fc2",
     .in = {[VLLM].lacks_family = true, [TRANSFORMERS].unloadable = "all"}},
    {"CLIP and SigLIP", "clip clip_text_model clip_vision_model siglip siglip2 siglip_vision_model",
     .linear = OPT_LAYERS, .converts_towers = true, .in[TRANSFORMERS].unloadable = PACKED},
    {"Whisper", "whisper", .linear = OPT_LAYERS, .renames = "fc1=mlp.fc1 fc2=mlp.fc2"},
    {"BART", "bart mbart marian m2m_100 pegasus blenderbot plbart led trocr", .linear = OPT_LAYERS,
     .in[VLLM].lacks_family = true},
    /* The model reads the weight of `wo` directly, so that stays as floats. */
    {"T5", "t5 mt5 umt5", .linear = "q k v o wi wi_0 wi_1",
     .in = {[VLLM].lacks_family = true, [TRANSFORMERS].unloadable = PACKED}},
    {0},
};
