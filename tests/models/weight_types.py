"""The SQNR of each kind of code on a real model's linear layers: weight_types.py URL MODEL.safetensors

It needs curl alone. The guide's table comes from it.
"""

import json
import math
import struct
import subprocess
import sys

KINDS = {
    "`qint8`, a scale a row": "T=qint8&mode=AFFINE&symmetric=true&axis=0",
    "`qint8`, blocks of 32": "T=qint8&symmetric=true&block_size=32",
    "`float8_e4m3fn`, one scale": "T=float8_e4m3fn",
    "`float8_e4m3fn`, a scale a row": "T=float8_e4m3fn&axis=0",
    "`float8_e4m3fn`, `MX`": "T=float8_e4m3fn&mode=MX",
    "`float8_e5m2`, a scale a row": "T=float8_e5m2&axis=0",
    "`quint4`, blocks of 32": "T=quint4&block_size=32",
    "`quint4`, blocks of 64": "T=quint4&block_size=64",
    "`qint4`, `symmetric`, blocks of 32": "T=qint4&symmetric=true&block_size=32",
    "`qint4`, `symmetric`, a scale a row": "T=qint4&symmetric=true&axis=0",
    "`float4_e2m1fn`, blocks of 16": "T=float4_e2m1fn&block_size=16",
    "`float4_e2m1fn`, `MX`": "T=float4_e2m1fn&mode=MX",
}


def layers(path: str) -> list[tuple[str, bytes]]:
    """The shape and the bytes of each bfloat16 projection."""
    with open(path, "rb") as file:
        header, data = json.loads(file.read(struct.unpack("<Q", file.read(8))[0])), file.read()
    chosen = [entry for name, entry in header.items() if name.endswith("_proj.weight")]
    return [("{},{}".format(*entry["shape"]), data[slice(*entry["data_offsets"])]) for entry in chosen]


def main(url: str, path: str) -> None:
    tensors = layers(path)
    for label, query in KINDS.items():
        signal = noise = bits = count = 0
        for shape, data in tensors:
            target = f"{url}/v1/evaluate?{query}&shape={shape}&input_dtype=bfloat16"
            command = ["curl", "-sSf", target, "-H", "Content-Type: application/octet-stream", "--data-binary", "@-"]
            report = json.loads(subprocess.check_output(command, input=data))
            error = report["rmse"] ** 2 * report["count"]
            signal, noise = signal + error * 10 ** (report["sqnr_db"] / 10), noise + error
            bits, count = bits + report["bits_per_value"] * report["count"], count + report["count"]
        print(f"| {label} | {bits / count:.2f} | {10 * math.log10(signal / noise):.1f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
