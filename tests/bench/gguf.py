"""quantd beside llama-quantize and cp, on a GGUF file in floats: gguf.py BUILD MODEL.gguf [SCHEME...]

llama-quantize is measured if it is on the path. IMPORTANCE names an importance matrix for both.
The results go to a memory-backed folder, so that no disk sets the pace.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from report import figure, row, table

SCHEMES = "Q8_0", "Q6_K", "Q5_K_M", "Q4_K_M", "IQ4_XS", "Q4_0", "Q3_K_M", "Q2_K"


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float
    megabytes: float


def cost_of(*command: object) -> Cost:
    """The command's result goes in place of {}. GNU time measures it, as a child of Python starts at Python's size."""
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        result, times = Path(folder, "result.gguf"), Path(folder, "times")
        words = [result if word == "{}" else str(word) for word in command]
        subprocess.run(["time", "-o", times, "-f", "%e %U %S %M", *words], check=True, capture_output=True)
        seconds, user, system, peak = map(float, times.read_text().split())
        return Cost(seconds, user + system, peak / 1024, result.stat().st_size / 1e6)


def main(build: str, model: str, *schemes: str) -> None:
    importance = ["--imatrix", os.environ["IMPORTANCE"]] if "IMPORTANCE" in os.environ else []
    columns = "Scheme", "MB", "Times cp", "Peak, MiB", "CPU seconds", "llama-quantize's", "Its peak"
    table("Converting a GGUF file", *columns)
    for scheme in schemes or SCHEMES:
        copy = cost_of("cp", model, "{}")
        ours = cost_of(f"{build}/quantd", "convert", model, "{}", "--scheme", scheme, *importance)
        figures = [ours.megabytes, ours.seconds / copy.seconds, ours.peak_mib, ours.cpu_seconds]
        if shutil.which("llama-quantize"):
            theirs = cost_of("llama-quantize", *importance, model, "{}", scheme, len(os.sched_getaffinity(0)))
            figures += [theirs.cpu_seconds, theirs.peak_mib]
        row([scheme, *map(figure, figures)])


if __name__ == "__main__":
    main(*sys.argv[1:])
