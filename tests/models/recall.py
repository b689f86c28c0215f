"""Recall at 10 of each kind of code on real embeddings, beside NumPy and Faiss: recall.py URL

It needs sentence-transformers, faiss-cpu and Debian's wordnet-base. The table in docs/embeddings.md comes from it.
The embeddings are kept in the current folder for the next run. It fails if a recipe's codes depend on the size of
the batch, or if their recall is over 0.02 from that of the same arithmetic in NumPy.
"""

import json
import random
import sys
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import faiss
import numpy as np
import safetensors.numpy

MODELS = {"sentence-transformers/all-MiniLM-L6-v2": "", "intfloat/e5-small-v2": "passage: "}
DOCUMENTS, QUERIES, CANDIDATES = 5500, 500, 100
PERCENTILES = "&method=percentile&percentile=99.9"
RECIPES = [
    ("T=qint8&mode=SCALED&axis=rows", "cosine"),
    ("T=qint8&mode=SCALED", "dot"),
    ("T=qint8&mode=SENTENCE_TRANSFORMERS", "dot"),
    ("T=quint8", "l2"),
    ("T=quint8&center=true", "l2"),
    ("T=quint4" + PERCENTILES, "l2"),
    ("T=quint4&center=true" + PERCENTILES, "l2"),
    ("T=quint8&mode=BINARY", "l2"),
    ("T=quint8&mode=BINARY&center=true", "l2"),
    ("T=quint8&mode=BINARY&center=true&rotation_seed=1", "l2"),
]


def embeddings(model: str) -> np.ndarray:
    saved = Path(model.split("/")[1] + ".npy")
    if not saved.exists():
        from sentence_transformers import SentenceTransformer

        files = [Path("/usr/share/wordnet/data." + part) for part in ("noun", "verb", "adj")]
        lines = [line for file in files for line in file.read_text().splitlines()]
        glosses = {line.split("|", 1)[1].strip() for line in lines if "|" in line and not line.startswith(" ")}
        texts = [MODELS[model] + text for text in random.Random(0).sample(sorted(glosses), DOCUMENTS + QUERIES)]
        np.save(saved, SentenceTransformer(model).encode(texts, normalize_embeddings=True))
    return np.load(saved)


def nearest(rows: np.ndarray, metric: str) -> np.ndarray:
    """The best candidates among the documents for each query. The queries are the last rows."""
    documents, queries = np.split(rows.astype(np.float64), [DOCUMENTS])
    lengths, dots = np.linalg.norm(documents, axis=1), queries @ documents.T
    scores = {"dot": dots, "cosine": dots / lengths, "l2": 2 * dots - lengths**2}[metric]
    return np.argsort(-scores, kind="stable")[:, :CANDIDATES]


def recall(found: np.ndarray, truth: np.ndarray) -> tuple[float, float]:
    hits = (found[:, :, None] == truth[:, None, :10]).any(axis=2)
    return hits[:, :10].mean(), hits.sum(axis=1).mean() / 10


def post(url: str, rows: np.ndarray, profile: dict | None = None) -> dict:
    """A safetensors body can bring a profile's members, so the server needs no folder of them."""
    members = profile or {}
    lists = {name: np.float32(value) for name, value in members.items() if isinstance(value, list)}
    others = {f"quantd.{name}": str(value) for name, value in members.items() if name not in lists}
    with urllib.request.urlopen(url + "&format=json", safetensors.numpy.save(lists | {"input": rows}, others)) as reply:
        return json.load(reply)


def in_numpy(query: str, rows: np.ndarray) -> np.ndarray | None:
    if "rotation" in query or "SENTENCE" in query:
        return None
    if "center" in query:
        rows = rows - rows[:DOCUMENTS].mean(axis=0)
    if "BINARY" in query:
        return rows > 0
    sample = rows if "axis=rows" in query else rows[:DOCUMENTS].reshape(1, -1)
    low, high = np.percentile(sample, [0.1, 99.9] if "percentile" in query else [0, 100], axis=1, keepdims=True)
    if "SCALED" in query:
        return np.rint(rows / np.maximum(low / -128, high / 127)).clip(-128, 127)
    steps = 15 if "quint4" in query else 255
    return np.rint((rows - low) / (high - low) * steps).clip(0, steps)


def codes(url: str, profile: dict, rows: np.ndarray) -> np.ndarray:
    def in_batches(batches: list[np.ndarray]) -> np.ndarray:
        return np.vstack([post(f"{url}/v1/quantize?name=", batch, profile)["output"] for batch in batches])

    whole, queries = in_batches([rows]), rows[DOCUMENTS:]
    assert np.array_equal(in_batches(list(queries)), whole[DOCUMENTS:])
    assert np.array_equal(in_batches(np.split(queries, range(32, QUERIES, 32))), whole[DOCUMENTS:])
    return np.unpackbits(whole.astype(np.uint8), axis=1) if profile["mode"] == "BINARY" else whole


def peers(rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    for kind in "SQ8", "SQ4", "RR,RaBitQ4", "RR,RaBitQ":
        index = faiss.index_factory(rows.shape[1], kind)
        index.train(rows[:DOCUMENTS])
        index.add(rows[:DOCUMENTS])
        yield f"Faiss {kind}, with queries in floats", index.search(rows[DOCUMENTS:], CANDIDATES)[1]


def main(url: str) -> None:
    floats = {model: embeddings(model) for model in MODELS}
    for model, rows in floats.items():
        truth = nearest(rows, "dot")
        print(f"{model}: recall at 10, among {CANDIDATES} candidates, in NumPy, and by evaluate on the documents")
        for query, metric in RECIPES:
            profile = post(f"{url}/v1/calibrate?{query}", rows[:DOCUMENTS])
            ours, rescored = recall(nearest(codes(url, profile, rows), metric), truth)
            formula = in_numpy(query, rows)
            theirs = np.nan if formula is None else recall(nearest(formula, metric), truth)[0]
            promised = post(f"{url}/v1/evaluate?metric={metric}", rows[:DOCUMENTS], profile)["recall_at_10"]
            print(f"  {ours:.3f} {rescored:.3f} {theirs:.3f} {promised:.3f} {query} by {metric}")
            assert not abs(ours - theirs) > 0.02
        for label, found in peers(rows):
            print("  {:.3f} {:.3f}".format(*recall(found, truth)), label)
        for other, batch in floats.items():
            reply = post(f"{url}/v1/quantize?name=", batch[-100:], profile)
            print(f"  input_alignment of 100 new rows of {other}: {reply['input_alignment']:.2f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
