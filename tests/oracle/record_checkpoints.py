"""Records tests/oracle/checkpoints/ from llm-compressor's model_free_ptq: python record_checkpoints.py FOLDER.

For each precision there is an input, PRECISION.safetensors, and PRECISION.SCHEME.safetensors as the
library wrote it. SCHEME.json is its config.json. The weights stay clear of the departures in docs/models.md.
"""

import importlib.metadata
import shutil
import sys
import tempfile
from pathlib import Path

import torch
from llmcompressor import model_free_ptq
from safetensors.torch import save_file

SCHEMES = ["FP8_DYNAMIC", "FP8_BLOCK", "W8A8", "W8A16", "W4A16", "W4A16_ASYM", "NVFP4A16", "MXFP4A16"]


def matrix(rows: int, columns: int, size: float) -> torch.Tensor:
    """Heavy tails, with a row that is pruned, one that is negative, one that is tiny, and one of ties."""
    w = torch.distributions.StudentT(4).sample((rows, columns)) * size
    w[0], w[1], w[2], w[3] = 0, -w[1].abs(), w[2] * 1e-6, torch.randint(-15, 16, (columns,)) / 128
    return w


def record(folder: Path, name: str, tensors: dict[str, torch.Tensor], schemes: list[str]) -> None:
    save_file(tensors, folder / f"{name}.safetensors", {"format": "pt"})
    for scheme in schemes:
        with tempfile.TemporaryDirectory() as source, tempfile.TemporaryDirectory() as target:
            shutil.copy(folder / f"{name}.safetensors", f"{source}/model.safetensors")
            Path(source, "config.json").write_text("{}")
            model_free_ptq(source, target, scheme, ignore=["lm_head"], max_workers=1, device="cpu")
            shutil.copy(f"{target}/model.safetensors", folder / f"{name}.{scheme}.safetensors")
            shutil.copy(f"{target}/config.json", folder / f"{scheme}.json")


def main(folder: Path) -> None:
    torch.manual_seed(12)
    for precision in "bfloat16", "float16", "float32":
        dtype = getattr(torch, precision)
        layer = {"gate_proj": matrix(9, 256, 0.03), "up_proj": matrix(5, 256, 0.1), "down_proj": matrix(4, 128, 0.2)}
        tensors = {f"model.layers.0.mlp.{name}.weight": w.to(dtype) for name, w in layer.items()}
        record(folder, precision, tensors, [scheme for scheme in SCHEMES if scheme != "FP8_BLOCK"])
        square = {"model.layers.0.mlp.down_proj.weight": matrix(128, 128, 0.05).to(dtype)}
        record(folder, precision + "-square", square, ["FP8_BLOCK"])
    print({name: importlib.metadata.version(name) for name in ("llmcompressor", "compressed-tensors")})


if __name__ == "__main__":
    main(Path(sys.argv[1]))
