"""Recall at 10 of each kind of code on real embeddings, beside Faiss: recall.py URL

It needs sentence-transformers, faiss-cpu and Debian's wordnet-base. The guide's table comes from it.
The embeddings are kept in the current folder for the next run.
"""

import io
import random
import sys
import urllib.request
from collections.abc import Iterator
from pathlib import Path

import faiss
import numpy as np
import safetensors.numpy

MODELS = {"sentence-transformers/all-MiniLM-L6-v2": "", "intfloat/e5-small-v2": "passage: "}
ROWS, QUERIES, CANDIDATES = 10000, 1000, 100
SCALED = "T=qint8&mode=SCALED&ensure_minimum_range=0"
OURS = [
    (SCALED, "cosine"),
    (SCALED, "dot"),
    (SCALED + "&rotation_seed=1", "dot"),
    (SCALED + "&axis=0", "cosine"),
    ("T=quint8&mode=MIN_COMBINED", "l2"),
    ("T=qint8&mode=SENTENCE_TRANSFORMERS", "dot"),
    ("T=quint8&mode=BINARY", "l2"),
    ("T=quint8&mode=BINARY&rotation_seed=1", "l2"),
]


def embeddings(model: str) -> np.ndarray:
    saved = Path(model.split("/")[1] + ".npy")
    if not saved.exists():
        from sentence_transformers import SentenceTransformer

        files = [Path("/usr/share/wordnet/data." + part) for part in ("noun", "verb", "adj")]
        lines = [line for file in files for line in file.read_text().splitlines()]
        glosses = {line.split("|", 1)[1].strip() for line in lines if "|" in line and not line.startswith(" ")}
        texts = [MODELS[model] + text for text in random.Random(0).sample(sorted(glosses), ROWS)]
        np.save(saved, SentenceTransformer(model).encode(texts, normalize_embeddings=True))
    return np.load(saved)


def nearest(rows: np.ndarray, metric: str, queries: np.ndarray | None = None) -> np.ndarray:
    """The best candidates for each query, leaving out its own row."""
    rows = rows.astype(np.float64)
    lengths = np.linalg.norm(rows, axis=1)
    dots = (rows if queries is None else queries)[:QUERIES] @ rows.T
    scores = {"dot": dots, "cosine": dots / lengths, "l2": 2 * dots - lengths**2}[metric]
    np.fill_diagonal(scores, -np.inf)
    return np.argsort(-scores, kind="stable")[:, :CANDIDATES]


def rankings(url: str, floats: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    file = io.BytesIO()
    np.save(file, floats)
    for query, metric in OURS:
        with urllib.request.urlopen(f"{url}/v1/quantize?{query}&format=safetensors", file.getvalue()) as reply:
            codes = safetensors.numpy.load(reply.read())["output"]
        yield f"{query} by {metric}", nearest(np.unpackbits(codes, axis=1) if "BINARY" in query else codes, metric)
    for kind in "QT_8bit", "QT_8bit_uniform", "QT_4bit":
        quantizer = faiss.ScalarQuantizer(floats.shape[1], getattr(faiss.ScalarQuantizer, kind))
        quantizer.train(floats)
        yield (
            f"Faiss {kind} by l2, float queries",
            nearest(quantizer.decode(quantizer.compute_codes(floats)), "l2", floats),
        )


def main(url: str) -> None:
    for model in MODELS:
        floats = embeddings(model)
        truth = nearest(floats, "dot")[:, :10]
        print(f"{model}: recall at 10, and among {CANDIDATES} candidates")
        for label, found in rankings(url, floats):
            hits = (found[:, :, None] == truth[:, None, :]).any(axis=2)
            print(f"  {hits[:, :10].mean():.3f} {hits.sum(axis=1).mean() / 10:.3f} {label}")


if __name__ == "__main__":
    main(*sys.argv[1:])
