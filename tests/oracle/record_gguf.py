"""Records tests/oracle/gguf/: python record_gguf.py FOLDER LLAMA_QUANTIZE. It needs the gguf package.

floats.gguf has one matrix. floats.TYPE is that matrix by the package's formula or, where the type has a search, by
llama-quantize. blocks.gguf has random blocks of every type, and blocks.BF16.gguf what the package makes of them.
types.txt has a line for each model and scheme, with the types that llama-quantize gives to its tensors.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

BY_FORMULA = ["Q8_0", "Q5_1", "Q5_0", "Q4_0"]
BY_SEARCH = ["Q6_K", "Q5_K", "Q4_K", "IQ4_XS", "IQ4_NL"]
SCHEMES = ["Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "Q4_K_S", "IQ4_XS", "Q4_0", "F16"]
MODELS = [  # architecture, layers, heads of keys (of 8), experts, width, whether it has output.weight
    ("llama", 5, 8, 0, 256, 1),
    ("llama", 17, 2, 0, 256, 0),
    ("llama", 80, 1, 0, 256, 1),
    ("llama", 9, 2, 8, 256, 1),
    ("llama", 9, 8, 4, 256, 1),
    ("llama", 9, 2, 0, 96, 0),
    ("falcon", 33, 1, 0, 256, 1),
]
RANDOM = np.random.default_rng(23)


def write(path: Path, tensors: dict[str, tuple[np.ndarray, Type]], model: tuple = MODELS[0]) -> None:
    architecture, layers, key_heads, experts, width, _ = model
    writer = gguf.GGUFWriter(path, architecture)
    writer.add_block_count(layers)
    writer.add_context_length(64)
    writer.add_embedding_length(width)
    writer.add_head_count(8)
    writer.add_head_count_kv(key_heads)
    writer.add_layer_norm_eps(1e-5)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_expert_count(experts)
    writer.add_expert_used_count(min(experts, 2))
    for name, (data, kind) in tensors.items():
        writer.add_tensor(name, data, raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantize(program: str, source: Path, scheme: str, *options: str) -> list[gguf.ReaderTensor]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([program, *options, source, f"{folder}/new.gguf", scheme], check=True, capture_output=True)
        return gguf.GGUFReader(f"{folder}/new.gguf").tensors


def record_floats(folder: Path, program: str) -> None:
    """Heavy tails, and rows that are zeros, negative, tiny, ties, and so small that a scale has no inverse."""
    w = (RANDOM.standard_t(4, (13, 256)) * 0.03).astype(np.float32)
    w[0], w[1], w[2], w[3], w[4] = 0, -abs(w[1]), w[2] * 1e-6, RANDOM.integers(-16, 17, 256) / 128, w[4] * 1e-38
    write(folder / "floats.gguf", {"blk.0.ffn_up.weight": (w, Type.F32)})
    for name in BY_FORMULA:
        gguf.quantize(w, Type[name]).tofile(folder / f"floats.{name}")
    for name in BY_SEARCH:
        quantize(program, folder / "floats.gguf", name, "--pure")[0].data.tofile(folder / f"floats.{name}")


def record_blocks(folder: Path) -> None:
    blocks, widened = {}, {}
    for name in [*BY_FORMULA, *BY_SEARCH, "Q4_1"]:
        values, size = gguf.GGML_QUANT_SIZES[Type[name]]
        rows = RANDOM.integers(0, 256, (40, 256 // values * size), np.uint8)
        rows = rows[np.isfinite(gguf.dequantize(rows, Type[name])).all(1)][:2]
        blocks[name + ".weight"] = (rows, Type[name])
        widened[name + ".weight"] = (gguf.quantize(gguf.dequantize(rows, Type[name]), Type.BF16), Type.BF16)
    write(folder / "blocks.gguf", blocks)
    write(folder / "blocks.BF16.gguf", widened)


def tensors_of(model: tuple) -> dict[str, tuple[np.ndarray, Type]]:
    """tests/api/gguf_types_test.c makes the same ones."""
    _, layers, _, experts, width, has_output = model
    shapes = {"token_embd": (2, width)} | ({"output": (2, width)} if has_output else {})
    for layer in range(layers):
        for name in "attn_k", "attn_output", "attn_v", "ffn_gate_inp", "ffn_up":
            shapes[f"blk.{layer}.{name}"] = (2, width)
        shapes[f"blk.{layer}.ffn_down{'_exps' * (experts > 0)}"] = (experts, 2, width) if experts else (2, width)
    return {name + ".weight": (np.zeros(shape, np.float32), Type.F32) for name, shape in shapes.items()}


def record_types(folder: Path, program: str) -> None:
    lines = []
    with tempfile.TemporaryDirectory() as work:
        for model in MODELS:
            write(Path(work, "model.gguf"), tensors := tensors_of(model), model)
            for scheme in SCHEMES:
                types = {t.name: t.tensor_type.value for t in quantize(program, Path(work, "model.gguf"), scheme)}
                letters = "".join(chr(ord("A") + types[name]) for name in tensors)  # A is the type of id 0
                lines.append(" ".join(map(str, [*model, scheme, letters])) + "\n")
    (folder / "types.txt").write_text("".join(lines))


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        record_floats(Path(sys.argv[1]), sys.argv[2])
        record_blocks(Path(sys.argv[1]))
        record_types(Path(sys.argv[1]), sys.argv[2])
