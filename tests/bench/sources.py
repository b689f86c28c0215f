"""`quantd convert` on experts and quantized sources, beside cp -r of the model in bfloat16: sources.py BUILD [GB]."""

import json
import math
import os
import random
import shutil
import statistics
import struct
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from checkpoint import cost, weights
from report import figure, row, table

Shapes = dict[str, tuple[str, list[int]]]
WIDTH, HIDDEN = 4096, 2048  # of the model, and of an expert
MOST_EXPERTS = 64  # their gate and up are then one tensor of 2.1 GB
EXPERT_BYTES = 3 * WIDTH * HIDDEN * 2
SCHEMES = ["W4A16", "FP8_DYNAMIC"]


def stacks(experts: int, has_inputs_first: bool = False) -> Shapes:
    order = -1 if has_inputs_first else 1
    return {
        "gate_up_proj": ("BF16", [experts, *[2 * HIDDEN, WIDTH][::order]]),
        "down_proj": ("BF16", [experts, *[WIDTH, HIDDEN][::order]]),
    }


def fp8(experts: int) -> Shapes:
    shapes: Shapes = {}
    for expert in range(experts):
        for part, dims in {"gate": [HIDDEN, WIDTH], "up": [HIDDEN, WIDTH], "down": [WIDTH, HIDDEN]}.items():
            shapes[f"{expert}.{part}_proj.weight"] = ("F8_E4M3", dims)
            shapes[f"{expert}.{part}_proj.weight_scale_inv"] = ("F32", [dim // 128 for dim in dims])
    return shapes


def mxfp4(experts: int) -> Shapes:
    shapes: Shapes = {}
    for name, (_, (*front, columns)) in stacks(experts).items():
        shapes[name + "_blocks"] = ("U8", [*front, columns // 32, 16])
        shapes[name + "_scales"] = ("U8", [*front, columns // 32])
    return shapes


KINDS: dict[str, tuple[str, Callable[[int], Shapes]]] = {
    "Stacked experts": ("qwen3_5_moe", stacks),
    "Stacked and transposed": ("llama4", lambda experts: stacks(experts, has_inputs_first=True)),
    "FP8 in blocks": ("qwen3_moe", fp8),
    "MXFP4": ("gpt_oss", mxfp4),
}
WIDTHS = {"BF16": 2, "F32": 4, "F8_E4M3": 1, "U8": 1}


def filling(name: str, dtype: str) -> bytes:
    if name.endswith("_scales"):
        return bytes([119, 120, 121, 120]) * 4096
    if dtype == "F32":
        return struct.pack("<f", 1e-4) * 4096
    if dtype == "BF16":
        return weights()
    return random.Random(0).randbytes(1 << 16).replace(b"\x7f", b"\0").replace(b"\xff", b"\0")  # those two are NaN


def make_model(folder: Path, model_type: str, layers: list[Shapes]) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (folder / "config.json").write_text(json.dumps({"model_type": model_type}))
    header, size = {}, 0
    for number, layer in enumerate(layers):
        for name, (dtype, shape) in layer.items():
            offsets = [size, size := size + WIDTHS[dtype] * math.prod(shape)]
            header[f"model.layers.{number}.mlp.experts.{name}"] = {
                "dtype": dtype,
                "shape": shape,
                "data_offsets": offsets,
            }
    with (folder / "model.safetensors").open("wb") as file:
        text = json.dumps(header).encode()
        file.write(struct.pack("<Q", len(text)) + text)
        for name, tensor in header.items():
            piece, (begin, end) = filling(name, tensor["dtype"]), tensor["data_offsets"]
            file.writelines(piece[: end - at] for at in range(begin, end, len(piece)))


def main(build: str, gigabytes: str = "1") -> None:
    experts = round(int(gigabytes) * 1e9 / EXPERT_BYTES)
    counts = [min(MOST_EXPERTS, experts - done) for done in range(0, experts, MOST_EXPERTS)]
    rounds = range(5 if gigabytes == "1" else 3)
    table(
        f"{gigabytes} GB as bfloat16, on {len(os.sched_getaffinity(0))} CPUs",
        *["Source", *(f"{scheme}, times cp -r" for scheme in SCHEMES), "Peak, MiB"],
    )
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        source, target = Path(folder, "model"), Path(folder, "new")
        for kind, (model_type, layer) in KINDS.items():
            make_model(source, model_type, [stacks(count) for count in counts])
            copying = statistics.median(cost(target, "cp", "-r", source, target).seconds for _ in rounds)
            make_model(source, model_type, [layer(count) for count in counts])
            cells, peak = [], 0
            for scheme in SCHEMES:
                if model_type == "gpt_oss" and scheme != "W4A16":  # vLLM would not load it
                    cells.append("-")
                    continue
                command = [f"{build}/quantd", "convert", source, target, "--scheme", scheme, "--runtime", "vllm"]
                costs = [cost(target, *command) for _ in rounds]
                cells.append(figure(statistics.median(each.seconds for each in costs) / copying))
                peak = max(peak, *(each.peak for each in costs))
            row([kind, *cells, str(peak)])


if __name__ == "__main__":
    main(*sys.argv[1:])
