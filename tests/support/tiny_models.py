"""Tiny models whose weights follow from their names, so that only their shapes and logits need to be recorded."""

import json
import zlib
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

TOKENS = [3 + (place * 37) % 190 for place in range(40)]
JUDGED = [9, 19, 29, 38, 39]  # the places whose logits are recorded
WORDS = 24  # of each place's logits
TOKENIZER = Path(__file__).resolve().parents[1] / "oracle/gguf/qwen3"


def weights_of(name: str, shape: list[int]) -> np.ndarray:
    """Values that float16 holds. Norms and scales lie around 1, so that no layer dies out."""
    random = np.random.RandomState(zlib.crc32(name.encode()))
    is_scale = len(shape) == 1 and ("norm" in name or "scal" in name)
    return (random.standard_normal(shape) * 0.15 + is_scale).astype(np.float16)


def write_folder(folder: Path, config: dict, shapes: dict[str, list[int]]) -> None:
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps(config))
    tensors = {name: weights_of(name, shape) for name, shape in shapes.items()}
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    for name in "tokenizer.json", "tokenizer_config.json":
        (folder / name).write_bytes((TOKENIZER / name).read_bytes())
