"""The engine beside a loop that only moves the same bytes, and beside its peers: engine.py BUILD [WORD].

WORD picks the tables whose function has it in its name.
"""

import itertools
import os
import subprocess
import sys
from collections.abc import Callable
from typing import NamedTuple

import peers
from report import alternate, figure, rate, ratio, row, table

IN_CACHE, IN_MEMORY = 512 << 10, 256 << 20
CPUS = len(os.sched_getaffinity(0))
# The length of a row, and the axis of the matrix that has ranges.
LAYOUTS = {
    "per tensor": (1024, None),
    "first axis": (4096, 0),
    "last axis of 4,096": (4096, 1),
    "last axis of 1,024": (1024, 1),
    "last axis of 768": (768, 1),
    "last axis of 3": (3, 1),
}


class Work(NamedTuple):
    mode: str = "SCALED"
    rounding: str = "away"
    type: str = "qint8"
    operation: str = "quantize"
    block_size: int = 0

    def label(self) -> str:
        details = [
            self.mode,
            "ties to even" if self.rounding == "even" and self.mode == "SCALED" else "",
            self.type if self.type != "qint8" else "",
        ]
        return ", ".join(filter(None, details)) if self.operation == "quantize" else self.operation


TENSORFLOW_WORKS = [Work("MIN_COMBINED"), Work("MIN_FIRST"), Work(), Work(rounding="even")]
WORKS = [
    *TENSORFLOW_WORKS,
    Work("AFFINE", "even"),
    Work("SENTENCE_TRANSFORMERS"),
    Work("BINARY"),
    Work(operation="dequantize"),
    Work(operation="ranges"),
]
OTHER_TYPES = [Work("MIN_COMBINED", type=name) for name in ("quint8", "qint16", "quint16", "qint32")]


def shape_of(size: int, layout: str) -> tuple[int, int]:
    return size // 4 // LAYOUTS[layout][0], LAYOUTS[layout][0]


class Rates:
    """The program that times the engine, the move-only loop and XNNPACK."""

    def __init__(self, build: str) -> None:
        self.process = subprocess.Popen(
            [f"{build}/quantd-rates"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self.isas = subprocess.check_output([f"{build}/quantd", "--version"], text=True).split(":")[1].split()

    def timer(
        self, work: Work, size: int, layout: str, threads: int = 1, isa: str = "", name: str = ""
    ) -> Callable[[], float]:
        rows, columns = shape_of(size, layout)
        slices, inner = {None: (1, rows * columns), 0: (rows, columns), 1: (columns, 1)}[
            1 if work.mode == "BINARY" else LAYOUTS[layout][1]
        ]
        fields = [
            name or work.operation,
            work.mode,
            work.rounding,
            work.type,
            isa or self.isas[-1],
            threads,
            rows * columns,
            slices,
            inner,
            work.block_size,
        ]

        def measure() -> float:
            print(*fields, file=self.process.stdin, flush=True)
            return float(self.process.stdout.readline())

        return measure


def beside_the_move_loop(rates: Rates, size: int, threads: int) -> None:
    table(
        f"{size >> 20} MiB on {threads} thread{'s' * (threads > 1)}: GB/s, and the share of the move-only loop",
        "Work",
        *LAYOUTS,
    )
    for work in WORKS + OTHER_TYPES if threads == 1 else TENSORFLOW_WORKS:
        cells = []
        for layout in LAYOUTS:
            move = rates.timer(work, size, layout, threads, name="move-" + work.operation)
            samples = alternate({"quantd": rates.timer(work, size, layout, threads), "move": move}, 7)
            cells.append(f"{rate(samples, 'quantd')} ({ratio(samples, 'quantd', 'move'):.2f})")
        row([work.label(), *cells])


def in_cache(rates: Rates) -> None:
    layouts = ["per tensor", "last axis of 768"]
    columns = [(isa, layout) for isa in rates.isas for layout in layouts]
    table("512 KiB on 1 thread: GB/s", "Work", *(", ".join(column) for column in columns))
    for work in WORKS + OTHER_TYPES:
        samples = alternate({isa + layout: rates.timer(work, IN_CACHE, layout, isa=isa) for isa, layout in columns}, 3)
        row([work.label(), *(rate(samples, name) for name in samples)])


def beside_the_peers(rates: Rates) -> None:
    ours, names = {work.label(): work for work in TENSORFLOW_WORKS}, ["XNNPACK", *peers.PEERS]
    table(
        "Peers on 1 thread: their GB/s, and the multiple that quantd reaches in TensorFlow's modes",
        "Work",
        *names,
    )
    for size, layout in [(IN_CACHE, "per tensor"), *((IN_MEMORY, layout) for layout in LAYOUTS)]:
        axis = LAYOUTS[layout][1]
        timers = {name: rates.timer(work, size, layout) for name, work in ours.items()}
        timers |= {name: timer for name in peers.PEERS if (timer := peers.timer(name, shape_of(size, layout), axis))}
        xnnpack = rates.timer(Work(), size, layout, name="xnnpack")
        if axis is None and xnnpack():
            timers["XNNPACK"] = xnnpack
        samples, cells = alternate(timers, 5), []
        for name in names:
            multiples = sorted(ratio(samples, label, name) for label in ours) if name in samples else None
            cells.append(
                f"{rate(samples, name)} ({figure(multiples[0])} to {figure(multiples[-1])})" if multiples else "-"
            )
        row([f"{'512 KiB' if size == IN_CACHE else '256 MiB'}, {layout}", *cells])


def beside_xnnpack(rates: Rates) -> None:
    work = Work(rounding="even")
    timers = {name: rates.timer(work, IN_CACHE, "per tensor", name=name) for name in ("quantize", "xnnpack")}
    if timers["xnnpack"]():
        table(f"512 KiB on 1 thread, {work.label()} as in XNNPACK: GB/s", "quantd", "XNNPACK", "quantd / XNNPACK")
        samples = alternate(timers, 21)
        row([*(rate(samples, name) for name in timers), f"{ratio(samples, *timers):.2f}"])


def on_the_pool(rates: Rates) -> None:
    sizes = {"4 KiB": 4 << 10, "512 KiB": IN_CACHE, **{f"{n} MiB": n << 20 for n in (2, 4, 8, 16, 64, 256)}}
    table(f"The pool of {CPUS} threads, as a multiple of 1 thread", *sizes)
    pairs = (
        {"pool": rates.timer(Work(), size, "per tensor", CPUS), "one": rates.timer(Work(), size, "per tensor")}
        for size in sizes.values()
    )
    row(f"{ratio(alternate(pair, 9), 'pool', 'one'):.2f}" for pair in pairs)


def with_blocks(rates: Rates) -> None:
    table(
        "256 MiB on 1 thread, with a scale from the data for each block: GB/s (share of the move-only loop)",
        "Codes",
        "Block",
        "Along the last axis",
        "Along the first",
        "Peers along the last: GB/s (quantd's multiple)",
    )
    kinds = {"int4": ("AFFINE", "quint4"), "FP8": ("AFFINE", "float8_e4m3fn"), "MXFP4": ("MX", "float4_e2m1fn")}
    for (kind, (mode, code_type)), size in itertools.product(kinds.items(), [32, 128]):
        work = Work(mode, "even", code_type, "blocks", size)
        ours = {layout: rates.timer(work, IN_MEMORY, layout) for layout in ("last axis of 4,096", "first axis")}
        theirs = peers.block_timers(kind, shape_of(IN_MEMORY, "first axis"), size)
        samples = alternate(ours | {"move": rates.timer(work, IN_MEMORY, "first axis", name="move-blocks")}, 9)
        cells = [f"{rate(samples, layout)} ({ratio(samples, layout, 'move'):.2f})" for layout in ours]
        samples = alternate({"quantd": ours["last axis of 4,096"]} | theirs, 3)
        others = [f"{name} {rate(samples, name)} ({figure(ratio(samples, 'quantd', name))})" for name in theirs]
        row([kind, size, *cells, "; ".join(others) or "-"])


def in_memory(rates: Rates) -> None:
    beside_the_move_loop(rates, IN_MEMORY, 1)


def on_all_threads(rates: Rates) -> None:
    beside_the_move_loop(rates, IN_MEMORY, CPUS)


def main(build: str, word: str = "") -> None:
    rates = Rates(build)
    for section in in_memory, with_blocks, on_all_threads, on_the_pool, in_cache, beside_xnnpack, beside_the_peers:
        if word in section.__name__:
            section(rates)
    rates.process.communicate()


if __name__ == "__main__":
    main(*sys.argv[1:])
