"""measure and compare on tiny models, beside llama.cpp's own tools. They need deploy/build.sh --with-llama."""

import json
import os
import random
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import LLAMA, QUANTD, TOP
from gguf import GGUFReader

sys.path.insert(0, str(TOP / "tests/support"))
from tiny_models import write_folder

RECORDED = [json.loads(line) for line in (TOP / "tests/oracle/gguf/logits.jsonl").read_text().splitlines()]
WIDER = {32: 128, 64: 256, 96: 256, 192: 512}  # so that every type fits the rows
WORDS = ["the", "of", "quick", "river", "stone", "under", "light", "and", "when", "small", "tensor", "goes"]
TEXT = "".join(" ".join(random.Random(line).choices(WORDS, k=10)) + "\n" for line in range(60))


def make_model(folder, model_type):
    model = next(model for model in RECORDED if model["config"]["model_type"] == model_type)
    config = dict(model["config"], hidden_size=256, intermediate_size=256, max_position_embeddings=512)
    shapes = {name: [WIDER.get(size, size) for size in shape] for name, shape in model["shapes"].items()}
    write_folder(folder, config, shapes)


def run(command, status=0):
    path = f"{QUANTD.parent}:{os.environ['PATH']}:{LLAMA}/bin"
    done = subprocess.run(command, shell=True, capture_output=True, text=True, env=dict(os.environ, PATH=path))
    assert done.returncode == status, done.stderr
    return done.stdout + done.stderr


def tensors_of(file):
    return {tensor.name: np.array(tensor.data) for tensor in GGUFReader(file).tensors}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    Path("text.txt").write_text(TEXT)
    make_model(Path("model"), "llama")
    run("quantd convert model model.gguf --scheme F16")


@pytest.mark.parametrize("model_type", ["llama", "granitemoe"])
def test_the_importance_is_that_of_llama_imatrix_and_llama_quantize_takes_it(model_type):
    make_model(Path("own"), model_type)
    run("quantd convert own own.gguf --scheme F16 && quantd measure own.gguf ours.gguf --text text.txt")
    run("llama-imatrix -m own.gguf -f text.txt -o theirs.gguf --no-ppl -b 512")
    ours, theirs = tensors_of("ours.gguf"), tensors_of("theirs.gguf")
    assert len(theirs) >= 28
    for name, wanted in theirs.items():
        np.testing.assert_allclose(ours[name], wanted, rtol=0.01, err_msg=name)
    run("llama-quantize --imatrix ours.gguf own.gguf out.gguf IQ3_XXS")  # which needs importance


def test_compare_agrees_with_llama_perplexity():
    run("quantd convert model 'a|b.gguf' --scheme Q5_0")
    run("llama-perplexity -m model.gguf -f text.txt -b 512 --kl-divergence-base base")
    said = run("llama-perplexity -m 'a|b.gguf' -b 512 --kl-divergence-base base --kl-divergence")
    ours, same = json.loads(run("quantd compare model.gguf 'a|b.gguf' model.gguf --text text.txt --json 2>/dev/null"))
    assert ours["kl"] == pytest.approx(float(re.search(r"Mean +KLD: +(\S+)", said)[1]), rel=0.05)
    assert ours["perplexity"] == pytest.approx(float(re.search(r"Mean PPL\(Q\) +: +(\S+)", said)[1]), rel=0.01)
    assert 100 * ours["same_first_choice"] == pytest.approx(float(re.search(r"Same top p: (\S+)", said)[1]), abs=1)
    assert ours["bytes"] == Path("a|b.gguf").stat().st_size
    assert same["kl"] < 1e-5 and same["same_first_choice"] == 1
    assert "\n| a\\|b.gguf | " in run("quantd compare model.gguf 'a|b.gguf' --text text.txt")


def test_a_measured_size_loses_less_than_the_scheme_of_that_size():
    run("quantd measure model stats.gguf --text text.txt")
    run("quantd convert model scheme.gguf --scheme Q4_K_S --importance stats.gguf")
    size = Path("scheme.gguf").stat().st_size
    run(f"quantd convert model sized.gguf --size {size} --importance stats.gguf")
    sized, scheme = json.loads(run("quantd compare model sized.gguf scheme.gguf --text text.txt --json 2>/dev/null"))
    assert 0.98 * size <= sized["bytes"] <= size
    assert sized["kl"] < scheme["kl"]


def test_the_directions_are_the_main_ones_of_the_first_layers_inputs():
    """Those inputs follow from the tokens alone."""
    run("quantd measure model.gguf stats.gguf --text text.txt")
    tokens = json.loads(run("llama-tokenize -m model.gguf -f text.txt --ids --log-disable 2>/dev/null"))
    inputs = tensors_of("model.gguf")["token_embd.weight"][tokens[: len(tokens) // 512 * 512]].astype(float)
    inputs *= tensors_of("model.gguf")["blk.0.attn_norm.weight"] / np.linalg.norm(inputs, axis=1, keepdims=True)
    inputs /= np.linalg.norm(inputs, axis=0)
    for matrix in "qkv":
        found = tensors_of("stats.gguf")[f"blk.0.attn_{matrix}.weight.directions"].astype(float)
        left_over = np.linalg.eigvalsh(inputs.T @ inputs - found @ found.T)
        assert left_over.min() > -0.01 and left_over.sum() < 0.03 * 256  # as the text has under 64 kinds of token


def test_a_text_counts_alike_with_a_bom_or_crlf_or_in_two_files():
    half = TEXT.index("\n", 1000) + 1
    Path("a.txt").write_text("\ufeff" + TEXT[:half], newline="\r\n")
    Path("b.txt").write_text(TEXT[half:-1])
    run("quantd measure model.gguf one --text text.txt --threads 1")
    run("quantd measure model.gguf two --text a.txt --text b.txt")
    np.testing.assert_equal(tensors_of("one"), tensors_of("two"))


OTHER = f"quantd convert {shlex.quote(str(TOP))}/tests/oracle/gguf/llama3 other --scheme Q8_0"
MISTAKES = [
    ("head -c 900 text.txt >short", "quantd measure model new --text short", "2048 are needed"),
    ("iconv -t utf-16 text.txt >wide", "quantd measure model new --text wide", "not text in UTF-8"),
    ("touch new", "quantd measure model new --text text.txt", "exists"),
    ("quantd convert model q4 --scheme Q4_0", "quantd compare q4 model.gguf --text text.txt", "name the model first"),
    (OTHER, "quantd compare model other --text text.txt", "another vocabulary"),
    ("cp -r model copy", "quantd compare model copy --text text.txt", "copy is a folder"),
    ("head -c 500000 model.gguf >cut", "quantd compare model cut --text text.txt", "cannot load cut"),
    ("true", "ulimit -f 8; quantd measure model.gguf new --text text.txt", "cannot write"),
    ("true", "ulimit -f 8; quantd measure model new --text text.txt", "cannot write"),
    ("true", "ulimit -f 8; quantd compare model.gguf model.gguf --text text.txt", "set TMPDIR"),
    ("true", "quantd compare model.gguf model.gguf --text text.txt >/dev/full", "cannot print"),
]


@pytest.mark.parametrize(("preparation", "command", "message"), MISTAKES)
def test_a_mistake_is_named_and_leaves_nothing(preparation, command, message):
    run(preparation)
    before = sorted(os.listdir())
    assert message in run(command, status=1)
    assert sorted(os.listdir()) == before


@pytest.mark.parametrize("arguments", ["measure model new", "compare model model.gguf"])
def test_ctrl_c_leaves_nothing(arguments):
    Path("text.txt").write_text(TEXT * 300)
    before = sorted(os.listdir())
    process = subprocess.Popen([QUANTD, *arguments.split(), "--text", "text.txt"], stderr=subprocess.PIPE, text=True)
    while sorted(os.listdir()) == before:
        assert process.poll() is None
    process.send_signal(signal.SIGINT)
    assert "interrupted" in process.communicate()[1]
    assert process.returncode == -signal.SIGINT
    assert sorted(os.listdir()) == before


def test_the_service_does_not_link_the_library():
    assert "llama" not in run(f"ldd {QUANTD}") and "libllama" in run(f"ldd {QUANTD}-measure")
