"""Converts real models and runs them in transformers, for the last table of docs/families.md.

end_to_end.py QUANTD TEXT_FILE [decoder|others|picture|reranker|experts]
It needs llmcompressor, and downloads the models.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

SCHEMES = ["FP8_DYNAMIC", "FP8_BLOCK", "W8A8", "W8A16", "W4A16", "W4A16_ASYM", "NVFP4A16", "MXFP4A16"]
GROUPED = {"W8A16", "W4A16", "W4A16_ASYM"}
WINDOWS, WINDOW = 4, 512
OTHERS = {
    "google/flan-t5-small": transformers.AutoModelForSeq2SeqLM,
    "google-bert/bert-base-uncased": transformers.AutoModelForMaskedLM,
    "openai-community/gpt2": transformers.AutoModelForCausalLM,
}


def download(name: str) -> str:
    return snapshot_download(
        name, allow_patterns=["*.json", "model.safetensors", "*.txt", "*.model"], ignore_patterns=["onnx/*"]
    )


def convert(quantd: str, source: str, target: Path, *options: str) -> dict[str, Any] | str:
    """The report, or why it was refused."""
    shutil.rmtree(target, ignore_errors=True)
    run = subprocess.run([quantd, "convert", source, target, *options], capture_output=True, text=True, check=False)
    return run.stderr.strip() if run.returncode else json.loads((target / "quantd_report.json").read_text())


def load(kind: Any, folder: str | Path, dtype: torch.dtype) -> Any:
    model, info = kind.from_pretrained(folder, dtype=dtype, output_loading_info=True)
    assert not info["missing_keys"], info["missing_keys"]
    return model


@torch.no_grad()
def perplexity(folder: str | Path, tokens: torch.Tensor) -> float:
    """Loaded as bfloat16, which FP4 needs, but computed in float32, which a CPU does faster."""
    model = load(transformers.AutoModelForCausalLM, folder, torch.bfloat16)
    model(tokens[:1, :2])  # transformers unpacks the weights at the first call
    torch.nn.Module.float(model)
    return torch.stack([model(window[None], labels=window[None]).loss for window in tokens]).mean().exp().item()


def library_differences(source: str, ours: Path, target: Path, scheme: str) -> int:
    """How many tensors llm-compressor writes otherwise. With none, its perplexity is ours."""
    from compressed_tensors.quantization import preset_name_to_scheme
    from llmcompressor import model_free_ptq

    recipe = preset_name_to_scheme(scheme, ["Linear"])
    if scheme in GROUPED:
        recipe.weights.group_size = 64
    shutil.rmtree(target, ignore_errors=True)
    model_free_ptq(source, target, recipe, ignore=["lm_head", "model.embed_tokens"], device="cpu")
    a, b = (load_file(folder / "model.safetensors") for folder in (ours, target))
    same = [key for key in a.keys() & b.keys() if torch.equal(*(t[key].flatten().view(torch.uint8) for t in (a, b)))]
    return len(a.keys() | b.keys()) - len(same)


def decoder(quantd: str, text: str, work: Path) -> None:
    source = download("HuggingFaceTB/SmolLM2-135M-Instruct")
    ids = transformers.AutoTokenizer.from_pretrained(source)(text, return_tensors="pt").input_ids
    tokens = ids[0, : WINDOWS * WINDOW].reshape(WINDOWS, WINDOW)
    print(f"| original | {perplexity(source, tokens):.2f} |", flush=True)
    for scheme in SCHEMES:
        cells = [scheme]
        for method in "mse", "minmax":
            options = ["--scheme", scheme, "--method", method, *["--group-size", "64"] * (scheme in GROUPED)]
            report = convert(quantd, source, work / "ours", *options)
            if isinstance(report, str):
                cells.append(report)
                break
            size, score = report["bytes_out"] / 1e6, perplexity(work / "ours", tokens)
            cells.append(f"{method}: {size:.0f} MB, {report['sqnr_db']:.1f} dB, {score:.2f}")
        else:
            cells.append(f"{library_differences(source, work / 'ours', work / 'theirs', scheme)} tensors differ")
        print("|", " | ".join(cells), "|", flush=True)


@torch.no_grad()
def others(quantd: str, text: str, work: Path) -> None:
    for name, kind in OTHERS.items():
        source = download(name)
        ids = transformers.AutoTokenizer.from_pretrained(source)(text[:400], return_tensors="pt").input_ids
        inputs = {"input_ids": ids} | ({"decoder_input_ids": ids} if "t5" in name else {})
        original = load(kind, source, torch.float32)(**inputs).logits
        for scheme in SCHEMES:
            outcome = convert(quantd, source, work / "ours", "--scheme", scheme)
            if not isinstance(outcome, str):
                logits = load(kind, work / "ours", torch.bfloat16 if "FP4" in scheme else torch.float32)(
                    **inputs
                ).logits
                similarity = torch.cosine_similarity(
                    *(x - x.mean(-1, True) for x in (logits.float(), original)), dim=-1
                )
                outcome = f"{outcome['sqnr_db']:.1f} dB; the logits correlate by {similarity.mean():.4f}"
            print(f"| {name} | {scheme} | {outcome} |", flush=True)


@torch.no_grad()
def picture(quantd: str, _: str, work: Path) -> None:
    from PIL import Image, ImageDraw

    source = download("HuggingFaceTB/SmolVLM-256M-Instruct")
    processor = transformers.AutoProcessor.from_pretrained(source, do_image_splitting=False)
    image = Image.new("RGB", (384, 384), "white")
    ImageDraw.Draw(image).ellipse((64, 64, 320, 320), "red")
    question = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Describe the image."}]}]
    prompt = processor.apply_chat_template(question, add_generation_prompt=True)
    inputs = processor(text=prompt, images=[image], return_tensors="pt")
    for scheme in "original", "FP8_DYNAMIC", "W4A16":
        if scheme != "original":
            convert(quantd, source, work / "ours", "--scheme", scheme)
        folder = source if scheme == "original" else work / "ours"
        said = load(transformers.AutoModelForImageTextToText, folder, torch.float32).generate(
            **inputs, max_new_tokens=20
        )
        print(f"| {scheme} | {processor.decode(said[0, inputs.input_ids.shape[1] :])!r} |", flush=True)


@torch.no_grad()
def reranker(quantd: str, text: str, work: Path) -> None:
    source = download("cross-encoder/ms-marco-MiniLM-L6-v2")
    passages = [text[start : start + 300] for start in range(0, 6000, 300)]
    queries = ["Who gleaned in the barley field?"] * len(passages)
    inputs = transformers.AutoTokenizer.from_pretrained(source)(queries, passages, padding=True, return_tensors="pt")
    kind = transformers.AutoModelForSequenceClassification
    original = load(kind, source, torch.float32)(**inputs).logits.flatten()
    print(f"| original | the best are {original.topk(3).indices.tolist()} |")
    for scheme in "FP8_DYNAMIC", "W8A8", "W8A16", "W4A16":
        convert(quantd, source, work / "ours", "--scheme", scheme)
        scores = load(kind, work / "ours", torch.float32)(**inputs).logits.flatten()
        ranks = torch.stack([original, scores]).argsort().argsort().float()
        best = scores.topk(3).indices.tolist()
        print(f"| {scheme} | the best are {best}, ranks correlate by {ranks.corrcoef()[0, 1]:.3f} |")


def experts(quantd: str, text: str, work: Path) -> None:
    """Only vLLM loads these, and it has no kernels for them on a CPU. So their weights are widened again."""
    source = download("ibm-granite/granite-3.1-1b-a400m-instruct")
    ids = transformers.AutoTokenizer.from_pretrained(source)(text, return_tensors="pt").input_ids
    tokens = ids[0, : WINDOWS * WINDOW].reshape(WINDOWS, WINDOW)
    print(f"| original | {perplexity(source, tokens):.2f} |", flush=True)
    for scheme in "W8A8", "W4A16":
        report = convert(quantd, source, work / "ours", "--scheme", scheme, "--runtime", "vllm")
        assert isinstance(report, dict), report
        convert(quantd, str(work / "ours"), work / "back", "--scheme", "BF16")
        share = report["bytes_out"] / report["bytes_in"]
        print(f"| {scheme} | {share:.1%} of the size | {perplexity(work / 'back', tokens):.2f} |", flush=True)


def main(quantd: str, text_file: str, word: str = "") -> None:
    with tempfile.TemporaryDirectory() as work:
        for section in decoder, others, picture, reranker, experts:
            if word in section.__name__:
                section(quantd, " ".join(Path(text_file).read_text().split()), Path(work))


if __name__ == "__main__":
    main(*sys.argv[1:])
