"""Records tests/oracle/sources/: python record_sources.py FOLDER, after record_checkpoints.py.

KIND.safetensors is a quantized source, and KIND.BF16.safetensors its weights: by the formula in PyTorch, by
transformers for MXFP4, and by compressed-tensors for the schemes. stacks.W4A16.safetensors is llm-compressor's.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import torch
from compressed_tensors.compressors import BaseCompressor
from compressed_tensors.quantization import QuantizationScheme
from llmcompressor import model_free_ptq
from record_checkpoints import SCHEMES
from safetensors.torch import load_file, save_file
from transformers.integrations.mxfp4 import convert_moe_packed_tensors

Tensors = dict[str, torch.Tensor]
DOWN = "model.layers.0.mlp.down_proj.weight"
EXPERTS = "model.layers.0.mlp.experts."


def save(folder: Path, kind: str, stored: Tensors | None, widened: Tensors) -> None:
    if stored:
        save_file(stored, folder / f"{kind}.safetensors", {"format": "pt"})
    save_file({name: t.bfloat16().contiguous() for name, t in widened.items()}, folder / f"{kind}.BF16.safetensors")


def fp8_codes(*shape: int, dtype: torch.dtype = torch.float8_e4m3fn) -> torch.Tensor:
    """Every finite bit pattern is as likely as any other."""
    codes = torch.randint(256, shape, dtype=torch.uint8)
    return codes.where(codes.view(dtype).float().isfinite(), 0).view(dtype)


def in_blocks(codes: torch.Tensor, scales: torch.Tensor) -> torch.Tensor:
    each = scales.float().repeat_interleave(128, -2).repeat_interleave(128, -1)
    return codes.float() * each[..., : codes.shape[-2], : codes.shape[-1]]


def record_fp8(folder: Path) -> None:
    codes, scales = fp8_codes(130, 160), torch.rand(2, 2) / 100
    save(folder, "fp8-blocks", {DOWN: codes, DOWN + "_scale_inv": scales}, {DOWN: in_blocks(codes, scales)})
    codes, scales = fp8_codes(2, 160), torch.tensor([[2.0**-9, 2.0**-14]]).to(torch.float8_e8m0fnu)
    save(folder, "fp8-exponents", {DOWN: codes, DOWN + "_scale_inv": scales}, {DOWN: in_blocks(codes, scales)})
    codes, scales = fp8_codes(5, 96), torch.rand(5, 1).bfloat16() / 100
    save(folder, "fp8-rows", {DOWN: codes, DOWN + "_scale": scales}, {DOWN: codes.float() * scales.float()})
    codes, scale = fp8_codes(5, 96, dtype=torch.float8_e5m2), torch.tensor(3e-6)
    stored = {DOWN: codes, DOWN + "_scale": scale, DOWN.replace("weight", "input_scale"): torch.tensor(0.1)}
    save(folder, "fp8-tensor", stored, {DOWN: codes.float() * scale})
    codes, scales, name = fp8_codes(2, 160, 6), torch.rand(2, 2, 1) / 100, EXPERTS + "down_proj"
    save(folder, "fp8-stack", {name: codes, name + "_scale_inv": scales}, {name: in_blocks(codes, scales)})


def record_mxfp4(folder: Path) -> None:
    stored, widened = {}, {}
    for name, shape in {"gate_up_proj": (2, 64, 2), "down_proj": (2, 64, 1)}.items():
        blocks = torch.randint(256, (*shape, 16), dtype=torch.uint8)
        scales = torch.randint(110, 130, shape, dtype=torch.uint8)
        stored |= {f"{EXPERTS}{name}_blocks": blocks, f"{EXPERTS}{name}_scales": scales}
        widened[EXPERTS + name] = convert_moe_packed_tensors(blocks, scales)
    save(folder, "mxfp4", stored, widened)


def record_schemes(folder: Path) -> None:
    checkpoints = folder.with_name("checkpoints")
    for name in SCHEMES:
        config = json.loads((checkpoints / f"{name}.json").read_text())["quantization_config"]
        scheme = QuantizationScheme(**config["config_groups"][name])
        tensors = load_file(checkpoints / f"bfloat16{'-square' * (name == 'FP8_BLOCK')}.{name}.safetensors")
        widened = {}
        for module in {key.rpartition(".")[0] for key in tensors}:
            parts = {key.rpartition(".")[2]: t for key, t in tensors.items() if key.startswith(module)}
            if "weight_zero_point" in parts:  # the library fails on a single row of words, and ignores a spare one
                parts["weight_zero_point"] = parts["weight_zero_point"].repeat(2, 1)
            compressor = BaseCompressor.get_value_from_registry(config["format"])
            widened[module + ".weight"] = compressor.decompress(parts, scheme)["weight"]
        save(folder, name, None, widened)


def record_stacks(folder: Path) -> None:
    stacks = {EXPERTS + "gate_up_proj": (torch.randn(2, 12, 128) / 50).bfloat16()}
    save_file(stacks, folder / "stacks.safetensors", {"format": "pt"})
    with tempfile.TemporaryDirectory() as source, tempfile.TemporaryDirectory() as target:
        shutil.copy(folder / "stacks.safetensors", f"{source}/model.safetensors")
        Path(source, "config.json").write_text("{}")
        model_free_ptq(source, target, "W4A16", ignore=["lm_head"], max_workers=1, device="cpu")
        shutil.copy(f"{target}/model.safetensors", folder / "stacks.W4A16.safetensors")


if __name__ == "__main__":
    torch.manual_seed(22)
    for record in record_fp8, record_mxfp4, record_schemes, record_stacks:
        record(Path(sys.argv[1]))
