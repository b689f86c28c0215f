"""quantd under wrk, beside a server that does no work and a Python service: service.py BUILD [WORD].

All load goes to servers that this script starts on loopback. WORD picks the rows that hold it.
The variables ROUNDS and RUN_SECONDS shorten it. The row for a Unix socket needs h2load.
"""

import array
import base64
import contextlib
import json
import os
import random
import re
import resource
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple

import checkpoint
import peers
from report import alternate, draw_chart, figure, rate, ratio, row, table

HERE = Path(__file__).resolve().parent
ROUNDS, SECONDS = int(os.environ.get("ROUNDS", 11)), int(os.environ.get("RUN_SECONDS", 2))
SCALED, GIVEN = "T=qint8&mode=SCALED", "&min_range=-4&max_range=4"


class Load(NamedTuple):
    values: int
    connections: int
    query: str = SCALED + GIVEN
    body: str = "raw"
    operation: str = "quantize"
    has_peer: bool = True


class Figures(NamedTuple):
    per_second: float
    p50: float
    p99: float
    slowest: float


SMALL, LARGE = Load(768, 32), Load(16 << 20, 2)
LOADS = {
    "raw, 768 values, range given": SMALL,
    "raw, 768 values, many clients": SMALL._replace(connections=1000),
    "raw, 1 MiB, range given": Load(1 << 18, 4),
    "raw, 64 MiB, range given": LARGE,
    "raw, 64 MiB, range from the data": LARGE._replace(query=SCALED),
    "raw, 16,384 x 768, last axis, ranges from the data": Load(
        16384 * 768, 2, SCALED + "&shape=-1,768&axis=-1&format=safetensors"
    ),
    "raw, 64 MiB, to 4 bits in blocks of 32": LARGE._replace(
        query="T=quint4&block_size=32&format=safetensors", has_peer=False
    ),
    "a shard of 122 MB to W4A16": Load(0, 2, "scheme=W4A16", "shard", "quantize_checkpoint", has_peer=False),
    "JSON, 768 values of 17 digits": SMALL._replace(body="json"),
    "JSON, 768 values of 9 digits": SMALL._replace(body="short-json"),
    "JSON, 1M values of 17 digits": Load(1000000, 2, body="json"),
    "JSON, 1M values of 9 digits": Load(1000000, 2, body="short-json"),
    "an OpenAI reply of 2,048 base64 vectors": Load(
        2048 * 1536, 2, SCALED + GIVEN + "&input_path=data.embedding&encoding=base64", "openai-json", has_peer=False
    ),
}


def as_json(values: array.array, digits: int) -> bytes:
    return ('{"input":[' + ",".join(f"{v:.{digits}g}" for v in values) + "]}").encode()


def as_openai_reply(values: array.array) -> bytes:
    rows = [base64.b64encode(values[start : start + 1536]).decode() for start in range(0, len(values), 1536)]
    data = [{"object": "embedding", "index": index, "embedding": text} for index, text in enumerate(rows)]
    return json.dumps({"object": "list", "data": data, "model": "text-embedding-3-small"}, indent=2).encode()


def as_tensors(values: array.array, width: int) -> bytes:
    header = {
        f"layer.{i}": {"dtype": "F32", "shape": [width], "data_offsets": [4 * width * i, 4 * width * (i + 1)]}
        for i in range(len(values) // width)
    }
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text + values.tobytes()


BODIES = {
    "small-tensors": partial(as_tensors, width=768),
    "large-tensors": partial(as_tensors, width=1 << 18),
    "one-tensor": lambda values: as_tensors(values, len(values)),
    "raw": array.array.tobytes,
    "json": partial(as_json, digits=17),
    "short-json": partial(as_json, digits=9),
    "openai-json": as_openai_reply,
    "shard": lambda _: b"".join(checkpoint.shard(range(1))[1]),
}


class Bench:
    def __init__(self, build: Path, folder: Path, stack: contextlib.ExitStack) -> None:
        self.build, self.folder, self.stack = build, folder, stack
        generator = random.Random(0)
        self.floats = array.array("f", (generator.gauss(0, 1) for _ in range(1 << 20))) * 80
        profile = {
            "T": "qint8",
            "mode": "SCALED",
            "axis": -1,
            "min_range": -4,
            "max_range": [3 + i / 768 for i in range(768)],
        }
        (folder / "vectors.json").write_text(json.dumps(profile))

    def start(self, *command: object) -> str:
        """Runs a server until the benchmark ends, with its port in place of {}."""
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        log = self.stack.enter_context((self.folder / f"{port}.log").open("w"))
        process = self.stack.enter_context(
            subprocess.Popen([str(word).format(port) for word in command], stderr=log, cwd=HERE)
        )
        self.stack.callback(process.terminate)
        self.latest = process
        for _ in range(300):
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                return f"http://127.0.0.1:{port}"
            time.sleep(0.1)
        raise RuntimeError(f"{command[0]} did not start")

    def start_quantd(self, level: str, *options: object) -> str:
        options = options or ("--profiles", self.folder)
        return self.start(self.build / "quantd", "--listen", "127.0.0.1:{}", "--log-level", level, *options)

    def body(self, load: Load) -> Path:
        path = self.folder / f"body-{load.values}-{load.body}"
        if not path.exists():
            path.write_bytes(BODIES[load.body](self.floats[: load.values]))
        return path

    def run(self, url: str, load: Load, seconds: int = SECONDS) -> Figures:
        command = [
            "wrk",
            "-t1",
            f"-c{load.connections}",
            f"-d{seconds}",
            "--timeout=30",
            "-s",
            HERE / "post.lua",
            f"{url}/v1/{load.operation}?{load.query}",
            "--",
            self.body(load),
            "application/json" if "json" in load.body else "application/octet-stream",
        ]
        *figures, errors = map(float, subprocess.check_output(command, text=True).splitlines()[-1].split())
        if errors:
            raise RuntimeError(f"{errors:.0f} requests failed: {load}")
        return Figures(*figures)

    def per_second(self, url: str, load: Load) -> float:
        return self.run(url, load).per_second


def beside_the_peers(bench: Bench, quantd: str, loads: dict[str, Load]) -> None:
    servers = {"no work": bench.start(bench.build / "quantd-no-work", "{}"), "quantd": quantd}
    if peers.installed("fastapi", "uvicorn", "orjson", "onnxruntime", "onnx"):
        servers["Python"] = bench.start(
            sys.executable,
            "-m",
            "uvicorn",
            "python_service:app",
            "--port",
            "{}",
            "--workers",
            len(os.sched_getaffinity(0)),
            "--log-level",
            "warning",
        )
        bench.run(servers["Python"], SMALL, 5)  # its workers start after its socket does
    table(
        "Requests per second, and the share of the no-work server's",
        "Request",
        "Connections",
        "No work",
        "quantd",
        "Python",
        "quantd / Python",
    )
    chart = {}
    for label, load in loads.items():
        names = [name for name in servers if load.has_peer or name != "Python"]
        samples = alternate({name: partial(bench.per_second, servers[name], load) for name in names}, ROUNDS)
        chart[label] = {name: ratio(samples, name, "no work") for name in names[1:]}
        cells = [f"{rate(samples, name)} ({share:.2f})" for name, share in chart[label].items()]
        cells += [figure(ratio(samples, "quantd", "Python"))] if "Python" in samples else ["-", "-"]
        row([label, load.connections, rate(samples, "no work"), *cells])
    draw_chart(bench.build / "performance.svg", "Requests per second, as a share of a server that does no work", chart)


def small_request_costs(bench: Bench, quantd: str) -> None:
    table("Small requests, as a share of the first row's rate", "By a per-axis profile", "At the default log level")
    runs = {
        "plain": (quantd, SMALL),
        "profile": (quantd, SMALL._replace(query="profile=vectors")),
        "logged": (bench.start_quantd("info"), SMALL),
    }
    samples = alternate({name: partial(bench.per_second, *run) for name, run in runs.items()}, ROUNDS)
    row(f"{ratio(samples, name, 'plain'):.2f}" for name in ("profile", "logged"))


def many_tensors(bench: Bench, quantd: str) -> None:
    many = SCALED + GIVEN + "&tensors=*"
    pairs = {
        "1,000 tensors of 768 values, to single raw calls": (Load(768000, 4, many, "small-tensors"), SMALL),
        "the same, to single calls in safetensors": (
            Load(768000, 4, many, "small-tensors"),
            SMALL._replace(body="one-tensor"),
        ),
        "64 tensors of 1 MiB, to one of 64 MiB": (
            LARGE._replace(query=many, body="large-tensors"),
            LARGE._replace(body="one-tensor"),
        ),
        "100,000 tensors in a call, to 10,000": (
            Load(768 * 100000, 1, many, "small-tensors"),
            Load(768 * 10000, 1, many, "small-tensors"),
        ),
    }

    def values_per_second(load: Load) -> float:
        seconds = SECONDS * (5 if load.values > 1 << 26 else 1)  # so that the longest request ends often enough
        return bench.run(quantd, load, seconds).per_second * load.values

    table("Many tensors in one call", "Request", "Ratio of the values a second")
    for label, loads in pairs.items():
        runs = {name: partial(values_per_second, load) for name, load in zip(("many", "other"), loads, strict=True)}
        row([label, figure(ratio(alternate(runs, ROUNDS), "many", "other"))])


def small_request_bound(bench: Bench, quantd: str) -> None:
    servers = {
        "No work": bench.start(bench.build / "quantd-no-work", "{}"),
        "No work, with quantd's threads and headers": bench.start(bench.build / "quantd-no-work", "{}", "like-quantd"),
        "quantd": quantd,
    }
    table("Small raw requests, as a share of the no-work server's rate", *servers)
    samples = alternate({name: partial(bench.per_second, url, SMALL) for name, url in servers.items()}, ROUNDS)
    row(f"{ratio(samples, name, 'No work'):.2f}" for name in servers)


def centring_costs(bench: Bench, _: str) -> None:
    folder = bench.folder / "centring"
    folder.mkdir()
    mean = [i / 7680 for i in range(768)]
    plain = {"T": "qint8", "mode": "SCALED", "min_range": -4, "max_range": 4}
    profiles = {"plain": plain, "mean": plain | {"input_mean": mean}}
    profiles["centred"] = profiles["mean"] | {"offset": mean}
    for name, profile in profiles.items():
        (folder / f"{name}.json").write_text(json.dumps(profile))
    quantd = bench.start_quantd("warn", "--profiles", folder)
    table("A centred profile's rate, as a share of another's", "Vectors", "Not centred", "With no input_mean either")
    for load in SMALL, Load(1024 * 768, 4):
        loads = {name: load._replace(query=f"profile={name}&shape=-1,768") for name in profiles}
        samples = alternate({name: partial(bench.per_second, quantd, it) for name, it in loads.items()}, ROUNDS)
        row([load.values // 768, *(f"{ratio(samples, 'centred', name):.2f}" for name in ("mean", "plain"))])


def unix_socket(bench: Bench, quantd: str) -> None:
    """By h2load, as wrk knows only TCP."""
    path = bench.folder / "quantd.sock"
    command = [bench.build / "quantd", "--listen", f"unix:{path}", "--log-level", "warn"]
    bench.stack.callback(bench.stack.enter_context(subprocess.Popen(command)).terminate)

    def per_second(load: Load, base: str) -> float:
        command = ["h2load", "--h1", f"-c{load.connections}", f"-D{SECONDS}", "-B", base, "-d", bench.body(load)]
        command += ["-H", "Content-Type: application/octet-stream", f"{quantd}/v1/quantize?{load.query}"]
        output = subprocess.check_output(command, text=True)
        if " 0 failed" not in output:
            raise RuntimeError(output)
        return float(re.findall(r"([\d.]+) req/s", output)[0])

    table("Requests per second by h2load", "Values", "TCP", "Unix socket", "Ratio")
    for load in SMALL, Load(1 << 18, 4):
        bases = {"TCP": quantd, "Unix": f"unix:{path}"}
        samples = alternate({name: partial(per_second, load, base) for name, base in bases.items()}, ROUNDS)
        row([load.values, rate(samples, "TCP"), rate(samples, "Unix"), figure(ratio(samples, "Unix", "TCP"))])


def connect(url: str) -> socket.socket:
    return socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])))


def idle_connections(bench: Bench, _: str) -> None:
    count = 10000
    quantd = bench.start_quantd("warn", "--max-connections", count)
    status = Path(f"/proc/{bench.latest.pid}/status")
    table("Resident KiB for each of 10,000 idle connections", "After one request")
    before = int(re.findall(r"VmRSS:\s*(\d+)", status.read_text())[0])
    with contextlib.ExitStack() as stack:
        for _ in range(count):
            client = stack.enter_context(connect(quantd))
            client.sendall(b"POST /v1/quantize?T=qint8 HTTP/1.1\r\nHost: x\r\nContent-Length: 5\r\n\r\n[1,2]")
            if b" 200 " not in client.recv(1000):
                raise RuntimeError("a connection was refused")
        row([figure((int(re.findall(r"VmRSS:\s*(\d+)", status.read_text())[0]) - before) / count)])


def trickle(url: str, seconds: int) -> None:
    with connect(url) as client:
        client.sendall(b"POST /v1/quantize?T=qint8 HTTP/1.1\r\nHost: x\r\nContent-Length: 99999\r\n\r\n[")
        for _ in range(10 * seconds):
            client.sendall(b"1,")
            time.sleep(0.1)


def small_beside_large(bench: Bench, quantd: str) -> None:
    table("Latency in ms of small requests on 1 connection", "Beside", "p50", "p99", "Slowest")
    small, huge = SMALL._replace(connections=1), Load(64 << 20, 1, SCALED)
    search = Load(16 << 20, 1, f"{SCALED}&shape=-1,1024&axis=-1&method=mse", operation="calibrate")
    bench.body(huge), bench.body(search)
    row(["nothing", *(figure(time / 1000) for time in bench.run(quantd, small, SECONDS)[1:])])
    with ThreadPoolExecutor(3) as threads:
        others = [threads.submit(bench.run, quantd, load, 7) for load in (huge, search)]
        others.append(threads.submit(trickle, quantd, 7))
        time.sleep(1.5)
        times = bench.run(quantd, small, 5)[1:]
        for other in others:
            other.result()
    row(["256 MiB, an `mse` calibration and a slow upload", *(figure(time / 1000) for time in times)])


def analyses() -> Iterator[tuple[str, Load]]:
    for layout, query in [("per tensor", ""), ("last axis of 1,024", "&shape=-1,1024&axis=-1")]:
        for method in "percentile", "mse":
            yield (
                f"`{method}`, 64 MiB, {layout}",
                Load(16 << 20, 1, f"{SCALED}{query}&format=json&method={method}", operation="calibrate"),
            )
    for metric in "dot", "cosine", "l2":
        yield (
            f"`recall_at_10` by {metric}, 10,000 x 768",
            Load(7680000, 1, f"{SCALED}&shape=-1,768&format=json&metric={metric}", operation="evaluate"),
        )


def analysis_costs(bench: Bench, quantd: str) -> None:
    table(
        "Calibrating and evaluating, as a multiple of a quantize request of the same body", "Request", "ms", "Multiple"
    )
    for label, load in analyses():
        plain = load._replace(operation="quantize", query=load.query.split("&format")[0] + "&format=safetensors")
        samples = alternate(
            {
                "it": lambda load=load: bench.run(quantd, load).p50,
                "plain": lambda plain=plain: bench.run(quantd, plain, 1).p50,
            },
            3,
        )
        row([label, figure(statistics.median(samples["it"]) / 1000), figure(ratio(samples, "it", "plain"))])


SECTIONS = [
    small_request_costs,
    small_request_bound,
    many_tensors,
    centring_costs,
    unix_socket,
    idle_connections,
    small_beside_large,
    analysis_costs,
]


def main(build: str, word: str = "") -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
        bench = Bench(Path(build).resolve(), Path(folder), stack)
        quantd = bench.start_quantd("warn")
        if loads := {label: load for label, load in LOADS.items() if word in label}:
            beside_the_peers(bench, quantd, loads)
        for section in SECTIONS:
            if word in section.__name__:
                section(bench, quantd)


if __name__ == "__main__":
    main(*sys.argv[1:])
