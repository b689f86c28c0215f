"""llama.cpp computes what transformers does, from the GGUF files of tiny models."""

import json
import subprocess
import sys

import numpy as np
import pytest
from conftest import LLAMA, QUANTD, TOP

sys.path.insert(0, str(TOP / "tests/support"))
from tiny_models import JUDGED, TOKENS, WORDS, write_folder

MODELS = [json.loads(line) for line in (TOP / "tests/oracle/gguf/logits.jsonl").read_text().splitlines()]


@pytest.fixture(scope="module")
def logits_of(tmp_path_factory):
    program = tmp_path_factory.mktemp("llama") / "logits"
    flags = [f"-I{LLAMA}/include", f"-L{LLAMA}/lib", f"-Wl,-rpath,{LLAMA}/lib", "-lllama"]
    subprocess.run(["cc", TOP / "tests/adoption/logits.c", "-o", program, *flags], check=True)

    def run(file):
        lines = subprocess.check_output([program, file, *map(str, TOKENS)], text=True).splitlines()
        return np.loadtxt(lines)[JUDGED, :WORDS]

    return run


def convert(folder, model, *options):
    write_folder(folder / "model", model["config"], model["shapes"])
    command = [QUANTD, "convert", "model", "new.gguf", *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


def decibels(model, got):
    """The median, as a near tie may send one token to another expert."""
    wanted = np.array(model["logits"])
    return np.median(10 * np.log10((wanted**2).sum(1) / ((wanted - got) ** 2).sum(1)))


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model["config"]["model_type"])
def test_a_model_is_computed_alike_or_refused_by_its_setting(model, tmp_path, logits_of):
    done = convert(tmp_path, model, "--scheme", "F16")
    if "refused" in model:
        assert done.returncode == 1
        assert model["refused"] in done.stderr
    else:
        assert done.returncode == 0, done.stderr
        assert decibels(model, logits_of(tmp_path / "new.gguf")) > 40


def test_parts_load_as_the_whole_does(tmp_path, logits_of):
    assert convert(tmp_path, MODELS[0], "--scheme", "F16", "--split", "30K").returncode == 0
    first, *others = sorted(tmp_path.glob("new-*.gguf"))
    assert len(others) > 3
    assert decibels(MODELS[0], logits_of(first)) > 40
