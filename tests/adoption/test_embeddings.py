"""Embeddings on their way to a real store, and the checks that watch them."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from conftest import TOP


@pytest.fixture
def postgres(monkeypatch):
    """A server on a socket of its own. Its programs are beside Python's, or on the path."""
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    with tempfile.TemporaryDirectory() as folder:
        # PostgreSQL refuses root, which a user namespace turns into somebody else.
        runner = ["unshare", "--map-user=1000"] if os.getuid() == 0 else []
        subprocess.run([*runner, "initdb", "--no-sync", "--auth=trust", "-U", "postgres", folder], check=True)
        control = [*runner, "pg_ctl", "-D", folder]
        subprocess.run([*control, "-o", f"-k {folder} -h ''", "-l", f"{folder}/log", "start"], check=True)
        monkeypatch.setenv("PGHOST", folder)
        monkeypatch.setenv("PGUSER", "postgres")
        yield
        subprocess.run([*control, "stop"], check=True)


def test_the_guides_pipe_into_pgvector_finds_the_neighbours(server, postgres):
    random = np.random.default_rng(0)
    rows = np.repeat(random.normal(size=(50, 384)), 10, axis=0) + random.normal(0, 0.7, (500, 384))
    lines = (json.dumps({"id": f'doc "{i}"', "text": "a\nb", "embedding": row.tolist()}) for i, row in enumerate(rows))
    Path("documents.jsonl").write_text("\n".join(lines))
    (recipe,) = (code for _, code in server.blocks("docs/guide.md") if "psql" in code)
    found = subprocess.check_output(["bash", "-eo", "pipefail", "-c", recipe], text=True).splitlines()
    assert sorted(found[-10:]) == [f'doc "{i}"' for i in range(10)]

    theirs = f"SELECT id FROM items WHERE bits = binary_quantize('{rows[77].tolist()}'::vector)"
    assert subprocess.check_output(["psql", "-Atc", theirs], text=True) == 'doc "77"\n'


def rotated(rows, seed):
    """The formula of docs/arithmetic.md."""
    rows, width = rows.copy(), rows.shape[1]
    window, bits = 1 << width.bit_length() - 1, []
    while len(bits) < 6 * window:
        z = seed = (seed + 0x9E3779B97F4A7C15) % 2**64
        z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        z = (z ^ z >> 27) * 0x94D049BB133111EB % 2**64
        bits += [(z ^ z >> 31) >> place & 1 for place in range(64)]
    factors = np.float32(1) / np.sqrt(np.float32(window)) * (1 - 2 * np.float32(bits))
    for turn, start in enumerate([0, width - window, (width - window) // 2] * 2):
        part = rows[:, start : start + window] * factors[turn * window : (turn + 1) * window]
        for step in range(window.bit_length() - 1):
            a, b = np.moveaxis(part.reshape(len(rows), -1, 2, 1 << step), 2, 0)
            part = np.stack([a + b, a - b], axis=2).reshape(len(rows), window)
        rows[:, start : start + window] = part
    return rows


@pytest.mark.parametrize("width", [1, 5, 64, 300, 1536])
def test_rotation_follows_its_formula_and_dequantize_undoes_it(server, width):
    rows = np.random.default_rng(width).normal(size=(7, width)).astype(np.float32)
    np.save("rows.npy", rows)
    query = "/v1/quantize?T=qint32&mode=AFFINE&scale=1.4901161193847656e-08&format=json"  # 2^-26
    Path("reply.json").write_bytes(server.post_file(f"{query}&rotation_seed=4000000000", "rows.npy"))
    assert json.loads(Path("reply.json").read_text())["output"] == np.rint(rotated(rows, 4000000000) * 2**26).tolist()
    assert np.allclose(json.loads(server.post_file("/v1/dequantize", "reply.json"))["output"], rows, atol=1e-5)


def test_drift_reaches_the_metrics(start_server):
    server = start_server(f"--profiles {TOP}/tests/stored/0.1.0/profiles")
    for _ in range(2):
        server.curl("/v1/quantize?profile=steps", "-d", "[200, 0, -100]")
    metrics = server.curl("/metrics")
    for name, total in {"values": 6, "clipped": 2, "squares": 100000}.items():
        assert f'quantd_profile_{name}_total{{profile="steps"}} {total}\n' in metrics.decode()
    subprocess.run(["promtool", "check", "metrics"], input=metrics, check=True)


def test_each_drift_fires_its_alert():
    subprocess.run(["promtool", "test", "rules", TOP / "tests/deploy/alerts_test.yaml"], check=True)
