"""Records tests/oracle/gguf/logits.jsonl: python record_logits.py FILE. It needs torch and transformers.

Each line has a config.json as a publisher would write it, the shapes of that model's tensors, and what transformers
computes with tiny_models.py's weights. A line with `refused` has the setting that llama.cpp cannot follow instead.
"""

import copy
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from safetensors.torch import load_file

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "support"))
from tiny_models import JUDGED, TOKENS, WORDS, write_folder

Settings = dict[str, Any]
BASE = {"vocab_size": 304, "hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "pad_token_id": 0}
BASE |= {"num_attention_heads": 4, "num_key_value_heads": 2, "max_position_embeddings": 64}
BASE |= {"bos_token_id": 1, "eos_token_id": 2}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 16}
SCALED = YARN | {"mscale": 1.0, "mscale_all_dim": 1.0}
LLAMA3 = YARN | {"rope_type": "llama3", "low_freq_factor": 1.0, "high_freq_factor": 4.0}
LONG = {"type": "longrope", "long_factor": [1, 2, 4, 6, 8, 9], "short_factor": [1, 1, 1.1, 1.2, 2, 2]}
ROUTER = {"num_experts_per_tok": 2, "moe_intermediate_size": 32}
MULTIPLIERS = {
    "embedding_multiplier": 12,
    "attention_multiplier": 0.1,
    "residual_multiplier": 0.22,
    "logits_scaling": 6,
}
SLIDING, FULL, LINEAR = "sliding_attention", "full_attention", "linear_attention"
GEMMA = {"head_dim": 32, "sliding_window": 8}
GEMMA3 = GEMMA | {"num_hidden_layers": 6, "query_pre_attn_scalar": 32}
GEMMA4 = GEMMA | {"num_hidden_layers": 4, "layer_types": [SLIDING, FULL] * 2, "global_head_dim": 64}
GEMMA4 |= {"hidden_size_per_layer_input": 32, "vocab_size_per_layer_input": 304, "final_logit_softcapping": 30.0}
GEMMA4_LARGE = GEMMA4 | {"hidden_size_per_layer_input": 0, "attention_k_eq_v": True, "num_global_key_value_heads": 1}
GEMMA4_EXPERTS = {"enable_moe_block": True, "num_experts": 4, "top_k_experts": 2, "moe_intermediate_size": 32}
SECTIONS = {"rope_type": "default", "rope_theta": 1e4, "partial_rotary_factor": 0.25, "mrope_section": [3, 3, 2]}
QWEN3_5 = {"num_hidden_layers": 4, "head_dim": 64, "rope_parameters": SECTIONS, "linear_num_key_heads": 2}
QWEN3_5 |= {"linear_num_value_heads": 6, "linear_key_head_dim": 32, "linear_value_head_dim": 32}
QWEN_EXPERTS = ROUTER | {"num_experts": 4, "norm_topk_prob": True}
GLM = ROUTER | {"n_routed_experts": 8, "head_dim": 32, "attention_bias": True, "routed_scaling_factor": 2.5}
DEEPSEEK = ROUTER | {"n_routed_experts": 8, "n_group": 4, "topk_group": 2, "first_k_dense_replace": 1}
DEEPSEEK |= {"num_key_value_heads": 4, "kv_lora_rank": 32, "q_lora_rank": 32, "rope_scaling": SCALED}
DEEPSEEK |= {"qk_rope_head_dim": 16, "qk_nope_head_dim": 32, "v_head_dim": 64}
GPT_OSS = {"num_local_experts": 4, "num_experts_per_tok": 2, "head_dim": 32, "sliding_window": 8, "rope_scaling": YARN}
PHI4 = {"partial_rotary_factor": 0.75, "original_max_position_embeddings": 16, "rope_scaling": LONG}

# The model's type, its settings, and for one that must be refused the setting to blame.
CASES: list[tuple] = [
    ("llama", {"rope_scaling": LLAMA3, "tie_word_embeddings": True}),
    ("llama", {"attention_bias": True, "mlp_bias": True, "head_dim": 32,
               "rope_scaling": {"type": "linear", "factor": 2}}),
    ("llama", {"rope_scaling": YARN | {"attention_factor": 1.5}, "original_max_position_embeddings": 32}),
    ("qwen2", {"rope_scaling": YARN}),
    ("qwen3", {"head_dim": 32}),
    ("mistral", {"sliding_window": None, "rope_theta": 1e6, "head_dim": 32}),
    ("mistral", {"sliding_window": 8}, "sliding_window"),
    ("ministral3", {"head_dim": 32, "rope_parameters": SCALED | {"rope_theta": 1e6, "llama_4_scaling_beta": 0.5}}),
    ("mixtral", {"num_local_experts": 4}),
    ("mixtral", {"num_local_experts": 4, "hidden_act": "gelu"}, "hidden_act"),
    ("smollm3", {"num_hidden_layers": 5, "rope_scaling": YARN}),
    ("smollm3", {"num_hidden_layers": 4, "no_rope_layer_interval": 2}, "no_rope_layers"),
    ("smollm3", {"attention_bias": True}, "attention_bias"),
    ("granite", MULTIPLIERS | {"attention_bias": True, "mlp_bias": True}),
    ("granitemoe", MULTIPLIERS | {"num_local_experts": 4, "tie_word_embeddings": True}),
    ("phi3", {"sliding_window": 2047}),
    ("phi3", PHI4 | {"tie_word_embeddings": True}),
    ("phi3", PHI4 | {"rope_scaling": LONG | {"attention_factor": 2.0}}),
    ("phi3", {"head_dim": 32}, "head_dim"),
    ("gemma3_text", GEMMA3 | {"rope_scaling": {"rope_type": "linear", "factor": 8.0}, "rope_local_base_freq": 100.0}),
    ("gemma3_text", GEMMA3 | {"sliding_window_pattern": 3, "query_pre_attn_scalar": 8, "final_logit_softcapping": 3.0}),
    ("gemma3_text", GEMMA3 | {"num_hidden_layers": 2}, "layer_types"),
    ("gemma3_text", GEMMA3 | {"layer_types": [SLIDING, FULL, FULL] * 2}, "layer_types"),
    ("gemma3_text", GEMMA3 | {"rope_scaling": YARN}, "rope_type"),
    ("gemma4_text", GEMMA4 | {"num_kv_shared_layers": 2, "use_double_wide_mlp": True}),
    ("gemma4_text", GEMMA4_LARGE | {"use_bidirectional_attention": "vision"}),
    ("gemma4_text", GEMMA4_LARGE | GEMMA4_EXPERTS),
    ("gemma4_text", GEMMA4 | {"per_layer_config": {"1": {"head_dim": 16}, "3": {"head_dim": 16}}}),
    ("gemma4_text", GEMMA4 | {"num_kv_shared_layers": 1}, "num_kv_shared_layers"),
    ("qwen3_moe", QWEN_EXPERTS | {"head_dim": 32, "mlp_only_layers": [], "rope_scaling": YARN}),
    ("qwen3_moe", QWEN_EXPERTS | {"mlp_only_layers": [0]}, "mlp_only_layers"),
    ("qwen3_moe", QWEN_EXPERTS | {"decoder_sparse_step": 2}, "decoder_sparse_step"),
    ("qwen3_5_text", QWEN3_5 | {"tie_word_embeddings": True}),
    ("qwen3_5_text", QWEN3_5 | {"layer_types": [LINEAR, FULL] * 2, "rope_parameters": SECTIONS | YARN}),
    ("qwen3_5_text", QWEN3_5 | {"rope_parameters": SECTIONS | {"mrope_section": [2, 3, 3]}}, "mrope_section"),
    ("qwen3_5_text", QWEN3_5 | {"linear_value_head_dim": 64}, "linear_value_head_dim"),
    ("qwen3_5_moe_text", QWEN3_5 | QWEN_EXPERTS | {"shared_expert_intermediate_size": 64}),
    ("glm4_moe", GLM | {"use_qk_norm": True}),
    ("glm4_moe", GLM | {"n_group": 2, "n_shared_experts": 2, "norm_topk_prob": False, "first_k_dense_replace": 0}),
    ("deepseek_v3", DEEPSEEK),
    ("deepseek_v3", DEEPSEEK | {"q_lora_rank": None, "rope_scaling": None, "n_group": 1, "topk_group": 1}),
    ("deepseek_v3", DEEPSEEK | {"rope_scaling": YARN}),
    ("deepseek_v3", DEEPSEEK | {"rope_scaling": YARN | {"mscale": 2.0, "mscale_all_dim": 0.707}}),
    ("deepseek_v3", DEEPSEEK | {"rope_interleave": False}, "rope_interleave"),
    ("gpt_oss", GPT_OSS),
    ("gpt_oss", GPT_OSS | {"num_hidden_layers": 3, "layer_types": [SLIDING, SLIDING, FULL]}),
    ("gpt_oss", GPT_OSS | {"swiglu_limit": 3.0}, "swiglu_limit"),
]  # fmt: skip


@torch.no_grad()
def record(folder: Path, model_type: str, settings: Settings, refused: str = "") -> Settings:
    config = {"model_type": model_type} | BASE | settings
    loader = transformers.AutoModelForCausalLM
    loader.from_config(transformers.AutoConfig.for_model(**copy.deepcopy(config))).save_pretrained(folder / "saved")
    shapes = {name: list(tensor.shape) for name, tensor in load_file(folder / "saved/model.safetensors").items()}
    if refused:
        return {"config": config, "shapes": shapes, "refused": refused}
    write_folder(folder / "model", config, shapes)
    logits = loader.from_pretrained(folder / "model", dtype=torch.float32)(torch.tensor([TOKENS])).logits[0]
    return {"config": config, "shapes": shapes, "logits": logits[JUDGED, :WORDS].double().round(decimals=4).tolist()}


if __name__ == "__main__":
    with Path(sys.argv[1]).open("w") as file:
        for case in CASES:
            with tempfile.TemporaryDirectory() as work:
                print(json.dumps(record(Path(work), *case), separators=(",", ":")), file=file)
