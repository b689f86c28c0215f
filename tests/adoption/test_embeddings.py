"""Embeddings on their way to a real store, and the checks that watch them."""

import io
import json
import os
import re
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from conftest import TOP

GUIDE = TOP / "docs/embeddings.md"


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


def cone(seed, count=500):
    """Clusters of ten vectors of length 1, all near one direction, which differs with the seed."""
    random = np.random.default_rng(seed)
    rows = np.repeat(random.normal(size=(count // 10, 384)), 10, axis=0) + random.normal(0, 0.7, (count, 384))
    rows += random.normal(0, 4, 384)
    return (rows / np.linalg.norm(rows, axis=1, keepdims=True)).astype(np.float32)


def post(server, target, rows):
    file = io.BytesIO()
    np.save(file, rows)
    with urllib.request.urlopen(f"{server.url}/v1/{target}", file.getvalue()) as reply:
        return reply.read()


def test_the_guides_pipe_into_pgvector_finds_the_neighbours_by_a_centred_profile(start_server, postgres):
    Path("profiles").mkdir()
    server = start_server("--profiles profiles")
    rows = cone(0)
    lines = (json.dumps({"id": f'doc "{i}"', "text": "a\nb", "embedding": row.tolist()}) for i, row in enumerate(rows))
    Path("documents.jsonl").write_text("\n".join(lines))
    calibrate, fill = (code for _, code in server.blocks("docs/embeddings.md") if "documents.jsonl" in code)
    good = Path("documents.jsonl").rename("good.jsonl")
    Path("documents.jsonl").write_text('{"error": "no quota"}')
    assert all(subprocess.run(["sh", "-c", recipe], check=False).returncode for recipe in (calibrate, fill))
    assert not list(Path("profiles").iterdir())

    good.rename("documents.jsonl")
    subprocess.run(["sh", "-c", calibrate], check=True)
    found = subprocess.check_output(["sh", "-c", fill], text=True).splitlines()
    assert sorted(found[-10:]) == [f'doc "{i}"' for i in range(10)]

    centred = rows[77] - rows.mean(axis=0, dtype=np.float64).astype(np.float32)
    theirs = f"SELECT id FROM items WHERE bits = binary_quantize('{centred.tolist()}'::vector)"
    assert subprocess.check_output(["psql", "-Atc", theirs], text=True) == 'doc "77"\n'


def nearest_ten(rows, metric):
    rows = rows.astype(np.float64)
    lengths, dots = np.linalg.norm(rows, axis=1), rows[:100] @ rows.T
    scores = {"dot": dots, "cosine": dots / lengths, "l2": 2 * dots - lengths**2}[metric]
    np.fill_diagonal(scores, -np.inf)
    return np.argsort(-scores, kind="stable")[:, :10]


def recipes():
    """The table of the guide: how its store ranks, the parameters, and whether they make a profile."""
    rows = re.findall(r"^\| (cosine|dot|L2|Hamming)\b.*?\| `(T=.*?)` \| (yes|no) \|", GUIDE.read_text(), re.MULTILINE)
    assert len(rows) == 5
    (in_readme,) = re.findall(r"quantize\?(T=.*)&input_path", (TOP / "README.md").read_text())
    assert ("cosine", in_readme, "no") in rows
    return rows


@pytest.mark.parametrize(("ranking", "query", "has_profile"), recipes())
def test_a_recipe_has_evaluates_recall_in_batches_of_any_size(start_server, ranking, query, has_profile):
    rows, metric = cone(1), {"Hamming": "l2"}.get(ranking, ranking.lower())
    Path("profiles").mkdir()
    if has_profile == "yes":
        Path("profiles/it.json").write_bytes(post(start_server(), f"calibrate?{query}", rows))
    server = start_server("--profiles profiles")
    given = "profile=it" if has_profile == "yes" else query
    promised = json.loads(post(server, f"evaluate?{given}&metric={metric}", rows))["recall_at_10"]
    truth = nearest_ten(rows, metric)
    for batches in list(rows), np.split(rows, range(32, len(rows), 32)), [rows]:
        codes = np.vstack([json.loads(post(server, f"quantize?{given}&format=json", b))["output"] for b in batches])
        found = nearest_ten(np.unpackbits(codes.astype(np.uint8), axis=1) if "BINARY" in query else codes, metric)
        assert (found[:, :, None] == truth[:, None, :]).any(axis=2).mean() == pytest.approx(promised, abs=0.005)


def test_the_alert_on_a_changed_model_fires_on_that_and_only_on_that(start_server):
    same, other = cone(2, 1000), cone(3)
    Path("profiles").mkdir()
    profile = post(start_server(), "calibrate?T=qint8&mode=SCALED&axis=rows", same[:500])
    series = []
    for name in "same", "other":
        Path(f"profiles/{name}.json").write_bytes(profile)
    server = start_server("--profiles profiles")
    for name, rows in {"same": same[500:], "other": [*same[500:700], *other[:300]]}.items():
        for row in rows:
            post(server, f"quantize?profile={name}&format=json", row)
    for sample, value in re.findall(
        r"^(quantd_profile_input_alignment\S+) (\S+)", server.curl("/metrics").decode(), re.M
    ):
        series.append({"series": sample, "values": f"{value}x30"})
    assert len(series) == 2
    summary = "The inputs for profile other point away from its sample. Has the model changed?"
    alerts = [{"exp_labels": {"profile": "other"}, "exp_annotations": {"summary": summary}}]
    case = {"eval_time": "20m", "alertname": "QuantdModelChanged", "exp_alerts": alerts}
    tests = [{"interval": "1m", "input_series": series, "alert_rule_test": [case]}]
    Path("test.yaml").write_text(json.dumps({"rule_files": [str(TOP / "deploy/alerts.yaml")], "tests": tests}))
    subprocess.run(["promtool", "test", "rules", "test.yaml"], check=True)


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
