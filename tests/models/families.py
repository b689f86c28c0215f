"""Converts a tiny random model of every type that transformers has, and loads the result there.

families.py QUANTD SCHEME[,SCHEME] [MODEL_TYPE...]. It needs torch, transformers and compressed-tensors.
Each model must come out right or be refused. A type whose tiny model does not run even as floats is passed over.
"""

import contextlib
import io
import shutil
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers.models.auto import modeling_auto

SMALL = {
    128: "hidden_size d_model n_embd dim embedding_size embed_dim kv_lora_rank q_lora_rank word_embed_proj_dim "
    "moe_intermediate_size shared_expert_intermediate_size moe_shared_expert_intermediate_size pooler_hidden_size",
    256: "intermediate_size ffn_dim d_ff hidden_dim n_inner ffn_hidden_size encoder_ffn_dim decoder_ffn_dim "
    "intermediate_size_mlp shared_intermediate_size",
    512: "vocab_size vocab_size_per_layer_input decoder_vocab_size",
    32: "head_dim d_kv",
    4: "num_attention_heads num_key_value_heads n_head n_heads num_heads encoder_attention_heads "
    "decoder_attention_heads num_hidden_layers n_layer n_layers num_layers encoder_layers decoder_layers depth "
    "num_decoder_layers",
    8: "num_experts num_local_experts n_routed_experts moe_num_experts rotary_dim",
    2: "num_experts_per_tok moe_k moe_topk",
    1: "n_group topk_group first_k_dense_replace pad_token_id bos_token_id eos_token_id decoder_start_token_id",
}
SIZES = {name: size for size, names in SMALL.items() for name in names.split()}
MOST_PARAMETERS = 40e6
LEAST_DB = 14  # of each weight against its source; 4 bits give about 19
CLASSES = {  # a later one wins
    **modeling_auto.MODEL_FOR_SEQUENCE_CLASSIFICATION_MAPPING_NAMES,
    **modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    **modeling_auto.MODEL_FOR_MASKED_LM_MAPPING_NAMES,
    **modeling_auto.MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
    **modeling_auto.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING_NAMES,
}


def shrunk(settings: dict[str, Any]) -> dict[str, Any]:
    small = {}
    for name, value in settings.items():
        if isinstance(value, dict):
            value = shrunk(value)
        elif name in SIZES and type(value) is int:
            value = SIZES[name]
        elif isinstance(value, list) and len(value) == settings.get("num_hidden_layers"):
            value = value[: SIZES["num_hidden_layers"]]
        small[name] = value
    if "qk_rope_head_dim" in small and "head_dim" in small:
        small["head_dim"] = settings["head_dim"]
    return small


def run(model: Any) -> torch.Tensor:
    ids = torch.arange(3, 19)[None]
    return model(input_ids=ids, **{"decoder_input_ids": ids} if model.config.is_encoder_decoder else {})[0]


def build(kind: Any, folder: Path) -> Any:
    config = kind.config_class.from_dict(shrunk(kind.config_class().to_dict()))
    with torch.device("meta"):
        assert kind(config).num_parameters() < MOST_PARAMETERS
    torch.manual_seed(0)
    kind(config).bfloat16().save_pretrained(folder)
    model = kind.from_pretrained(folder, dtype=torch.bfloat16)
    assert run(model).isfinite().all()
    return model


def fault_of(source: Any, folder: Path) -> str:
    model, info = type(source).from_pretrained(folder, dtype=torch.bfloat16, output_loading_info=True)
    if not run(model).isfinite().all():  # the first call also unpacks the weights
        return "the output is not finite"
    if info["missing_keys"]:
        return f"{min(info['missing_keys'])} is missing"
    weights = model.state_dict()
    for name, weight in source.state_dict().items():
        if name not in weights and ".experts." in name:  # a quantized Llama 4 has a module for each expert
            continue
        error = (weight.float() - weights[name].float()).norm()
        if weight.ndim > 1 and not error <= weight.float().norm() / 10 ** (LEAST_DB / 20):
            return f"{name} differs"
    return ""


def judge(quantd: str, source: Any, work: Path, scheme: str) -> tuple[str, str]:
    shutil.rmtree(work / "new", ignore_errors=True)
    command = [quantd, "convert", work / "model", work / "new", "--scheme", scheme, "--runtime", "transformers"]
    conversion = subprocess.run(command, capture_output=True, text=True, check=False)
    if conversion.returncode:
        return "refused", conversion.stderr.strip()
    try:
        with contextlib.redirect_stderr(io.StringIO()):
            fault = fault_of(source, work / "new")
    except Exception as error:
        fault = repr(error)[:200]
    return ("WRONG", fault) if fault else ("right", conversion.stdout.splitlines()[1])


@torch.no_grad()
def main(quantd: str, schemes: str, *model_types: str) -> int:
    warnings.simplefilter("ignore")
    transformers.logging.set_verbosity(transformers.logging.CRITICAL)
    transformers.logging.disable_progress_bar()
    verdicts: Counter[str] = Counter()
    for model_type in model_types or sorted(CLASSES):
        with tempfile.TemporaryDirectory() as work:
            try:
                source = build(getattr(transformers, CLASSES[model_type]), Path(work, "model"))
            except Exception:
                print(model_type, "- unbuilt", flush=True)
                continue
            for scheme in schemes.split(","):
                verdict, details = judge(quantd, source, Path(work), scheme)
                verdicts[verdict] += 1
                print(model_type, scheme, verdict, details, flush=True)
    print(dict(verdicts))
    return int(verdicts["WRONG"] > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
