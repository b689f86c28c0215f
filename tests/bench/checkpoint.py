"""`quantd convert` beside cp -r and llm-compressor, on memory-backed files: checkpoint.py BUILD [GB]."""

import array
import json
import os
import random
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import NamedTuple

import peers
from report import figure, row, table

SCHEMES = ["FP8_DYNAMIC", "FP8_BLOCK", "W8A8", "W8A16", "W4A16", "W4A16_ASYM", "NVFP4A16", "MXFP4A16"]
WIDTH, HIDDEN = 2048, 8192
LAYER = {
    **{f"self_attn.{name}_proj": (rows, WIDTH) for name, rows in zip("qkvo", [WIDTH, 512, 512, WIDTH], strict=True)},
    **{"mlp.gate_proj": (HIDDEN, WIDTH), "mlp.up_proj": (HIDDEN, WIDTH), "mlp.down_proj": (WIDTH, HIDDEN)},
}
LAYERS_A_SHARD = 4  # half a gigabyte
LIBRARY = """
import sys, time
from llmcompressor import model_free_ptq
start = time.process_time()
model_free_ptq(*sys.argv[1:], ignore=["lm_head"], device="cpu")
print(time.process_time() - start)
"""


class Cost(NamedTuple):
    seconds: float
    cpu: float
    peak: int


@cache
def weights() -> bytes:
    """A MiB of normal values in bfloat16."""
    generator = random.Random(0)
    floats = array.array("f", (generator.gauss(0, 0.02) for _ in range(1 << 19)))
    return array.array("H", floats.tobytes())[1::2].tobytes()


def shard(layers: range) -> tuple[list[str], Iterator[bytes]]:
    """The tensors' names and the file's bytes, for layers shaped like Llama-3.2-1B's."""
    header, size = {}, 0
    for layer in layers:
        for name, (rows, columns) in sorted(LAYER.items()):
            offsets = [size, size := size + 2 * rows * columns]
            header[f"model.layers.{layer}.{name}.weight"] = {
                "dtype": "BF16",
                "shape": [rows, columns],
                "data_offsets": offsets,
            }
    text = json.dumps(header).encode()
    return list(header), iter([struct.pack("<Q", len(text)) + text, *[weights()] * (size >> 20)])


def make_model(folder: Path, shards: int) -> None:
    folder.mkdir()
    weight_map = {}
    for number in range(shards):
        names, pieces = shard(range(number * LAYERS_A_SHARD, (number + 1) * LAYERS_A_SHARD))
        with (folder / f"model-{number:05}.safetensors").open("wb") as file:
            file.writelines(pieces)
        weight_map |= dict.fromkeys(names, Path(file.name).name)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": weight_map}))
    (folder / "config.json").write_text("{}")


def cost(target: Path, *command: object) -> Cost:
    """The peak is that of a child of time(1), since one of Python starts with Python's own."""
    start = time.perf_counter()
    run = subprocess.run(["time", "-f", "%U %S %M", *map(str, command)], capture_output=True, text=True, check=True)
    seconds, (user, system, peak) = time.perf_counter() - start, run.stderr.split()[-3:]
    shutil.rmtree(target)
    return Cost(seconds, float(user) + float(system), int(peak) >> 10)


def library_cpu(source: Path, target: Path, scheme: str) -> float:
    """Without the time that its imports take."""
    output = subprocess.check_output([sys.executable, "-c", LIBRARY, source, target, scheme], stderr=subprocess.DEVNULL)
    shutil.rmtree(target)
    return float(output.split()[-1])


def main(build: str, gigabytes: str = "1") -> None:
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        source, target = Path(folder, "model"), Path(folder, "new")
        make_model(source, 2 * int(gigabytes))
        table(
            f"{gigabytes} GB of bfloat16 on {len(os.sched_getaffinity(0))} CPUs",
            *[
                "Scheme",
                "Seconds",
                "Times cp -r",
                "Peak, MiB",
                "`mse`, times `minmax`",
                "CPU s",
                "llm-compressor's CPU s",
            ],
        )
        for scheme in SCHEMES:
            convert = [f"{build}/quantd", "convert", source, target, "--scheme", scheme]
            commands = [["cp", "-r", source, target], convert, [*convert, "--method", "mse"]]
            rounds = [[cost(target, *command) for command in commands] for _ in range(3 if gigabytes == "1" else 1)]
            medians = [
                statistics.median(column)
                for column in zip(
                    *(
                        (
                            ours.seconds,
                            ours.seconds / copy.seconds,
                            max(ours.peak, mse.peak),
                            mse.seconds / ours.seconds,
                            ours.cpu,
                        )
                        for copy, ours, mse in rounds
                    ),
                    strict=True,
                )
            ]
            has_peer = gigabytes == "1" and peers.installed("llmcompressor")
            row([scheme, *map(figure, medians), figure(library_cpu(source, target, scheme)) if has_peer else "-"])


if __name__ == "__main__":
    main(*sys.argv[1:])
