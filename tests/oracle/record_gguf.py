"""Records tests/oracle/gguf/: python record_gguf.py FOLDER LLAMA_QUANTIZE. It needs the gguf package.

floats.gguf has one matrix. floats.TYPE is that matrix by the package's formula or, where the type has a search, by
llama-quantize with even importance. blocks.gguf has random blocks of every type, and blocks.BF16.gguf what the package
makes of them. types.txt has a line for each model and scheme, with the types that llama-quantize gives to its tensors.
A + after the scheme means with importance, and a ! in place of the types means that llama-quantize refuses.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type

BY_FORMULA = ["Q8_0", "Q5_1", "Q5_0", "Q4_1", "Q4_0", "MXFP4"]
SEARCHED = "Q6_K", "Q5_K", "Q4_K", "IQ4_XS", "IQ4_NL", "Q3_K", "Q2_K", "IQ3_S", "IQ3_XXS", "IQ2_XS", "IQ2_XXS"
BY_SEARCH = {name: name for name in SEARCHED} | {"IQ2_S": "IQ2_M"}  # for each type, a scheme whose main type it is
SCHEMES = ["Q8_0", "Q6_K", "Q5_K_M", "Q5_K_S", "Q5_1", "Q5_0", "Q4_K_M", "Q4_K_S", "Q4_1", "Q4_0", "IQ4_NL", "IQ4_XS"]
SCHEMES += ["Q3_K_L", "Q3_K_M", "Q3_K_S", "Q2_K", "Q2_K_S", "IQ3_M", "IQ3_S", "IQ3_XS", "IQ3_XXS"]
SCHEMES += ["IQ2_M", "IQ2_S", "IQ2_XS", "IQ2_XXS", "MXFP4_MOE", "F16"]
MODELS = [  # architecture, layers, heads of keys (of 8), experts, width, whether it has output.weight
    ("llama", 5, 8, 0, 256, 1),
    ("llama", 17, 2, 0, 256, 0),
    ("llama", 80, 1, 0, 256, 1),
    ("llama", 9, 2, 8, 256, 1),
    ("llama", 9, 8, 4, 256, 1),
    ("llama", 9, 2, 0, 96, 0),
    ("qwen2", 80, 8, 0, 256, 1),
    ("falcon", 33, 1, 0, 256, 1),
]
RANDOM = np.random.default_rng(23)


def finish(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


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
    finish(writer)


def write_importance(path: Path, tensors: dict[str, tuple[np.ndarray, Type]]) -> None:
    writer = gguf.GGUFWriter(path, "")
    writer.add_string("general.type", "imatrix")
    writer.add_array("imatrix.datasets", ["even"])
    writer.add_uint32("imatrix.chunk_count", 1)
    writer.add_uint32("imatrix.chunk_size", 1)
    for name, (data, _) in tensors.items():
        experts = data.shape[0] if data.ndim == 3 else 1
        writer.add_tensor(name + ".in_sum2", np.ones((experts, data.shape[-1]), np.float32))
        writer.add_tensor(name + ".counts", np.ones((experts, 1), np.float32))
    finish(writer)


def quantize(program: str, source: Path, scheme: str, *options: str) -> list[gguf.ReaderTensor]:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([program, *options, source, f"{folder}/new.gguf", scheme], check=True, capture_output=True)
        return gguf.GGUFReader(f"{folder}/new.gguf").tensors


def record_floats(folder: Path, program: str) -> None:
    """Heavy tails, and rows that are zeros, negative, tiny, ties, and so small that a scale has no inverse."""
    w = (RANDOM.standard_t(4, (13, 256)) * 0.03).astype(np.float32)
    w[0], w[1], w[2], w[3], w[4] = 0, -abs(w[1]), w[2] * 1e-6, RANDOM.integers(-16, 17, 256) / 128, w[4] * 1e-38
    write(folder / "floats.gguf", tensors := {"blk.0.ffn_up.weight": (w, Type.F32)})
    for name in BY_FORMULA:
        # Where an exponent would be under 0, ggml's conversion to a byte is undefined.
        too_small = (name == "MXFP4") & (abs(w) < 1e-37)
        gguf.quantize(np.where(too_small, 0, w), Type[name]).tofile(folder / f"floats.{name}")
    with tempfile.NamedTemporaryFile() as even:
        write_importance(Path(even.name), tensors)
        for name, scheme in BY_SEARCH.items():
            blocks = quantize(program, folder / "floats.gguf", scheme, "--pure", "--imatrix", even.name)
            blocks[0].data.tofile(folder / f"floats.{name}")


def record_blocks(folder: Path) -> None:
    blocks, widened = {}, {}
    for name in [*BY_FORMULA, *BY_SEARCH]:
        values, size = gguf.GGML_QUANT_SIZES[Type[name]]
        rows = RANDOM.integers(0, 256, (40, 256 // values * size), np.uint8)
        rows = rows[(abs(gguf.dequantize(rows, Type[name])) < 1e38).all(1)][:2]
        blocks[name + ".weight"] = (rows, Type[name])
        widened[name + ".weight"] = (gguf.quantize(gguf.dequantize(rows, Type[name]), Type.BF16), Type.BF16)
    write(folder / "blocks.gguf", blocks)
    write(folder / "blocks.BF16.gguf", widened)


def tensors_of(model: tuple) -> dict[str, tuple[np.ndarray, Type]]:
    """tests/api/gguf_types_test.c makes the same ones."""
    _, layers, _, experts, width, has_output = model
    shapes = {"token_embd": (2, width)} | ({"output": (2, width)} if has_output else {})
    for layer in range(layers):
        for name in "attn_k", "attn_output", "attn_q", "attn_v", "ffn_gate", "ffn_gate_inp", "ffn_up":
            shapes[f"blk.{layer}.{name}"] = (2, width)
        shapes[f"blk.{layer}.ffn_down{'_exps' * (experts > 0)}"] = (experts, 2, width) if experts else (2, width)
    return {name + ".weight": (np.zeros(shape, np.float32), Type.F32) for name, shape in shapes.items()}


def letters_of_types(program: str, source: Path, names: list[str], scheme: str, *options: str) -> str:
    """A is the type of id 0."""
    try:
        types = {tensor.name: tensor.tensor_type.value for tensor in quantize(program, source, scheme, *options)}
    except subprocess.CalledProcessError as error:
        assert b"importance matrix" in error.stderr, error.stderr
        return "!"
    return "".join(chr(ord("A") + types[name]) for name in names)


def record_types(folder: Path, program: str) -> None:
    lines = []
    with tempfile.TemporaryDirectory() as work:
        for model in MODELS:
            write(source := Path(work, "model.gguf"), tensors := tensors_of(model), model)
            write_importance(Path(work, "even.gguf"), tensors)
            for scheme in SCHEMES:
                plain = letters_of_types(program, source, list(tensors), scheme)
                guided = letters_of_types(program, source, list(tensors), scheme, "--imatrix", f"{work}/even.gguf")
                lines.append([*model, scheme, plain])
                if guided != plain:
                    lines.append([*model, scheme + "+", guided])
    (folder / "types.txt").write_text("".join(" ".join(map(str, line)) + "\n" for line in lines))


if __name__ == "__main__":
    with np.errstate(all="ignore"):
        record_floats(Path(sys.argv[1]), sys.argv[2])
        record_blocks(Path(sys.argv[1]))
        record_types(Path(sys.argv[1]), sys.argv[2])
