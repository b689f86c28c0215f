"""How differently converted models predict than their source: divergence.py SOURCE RESULT...

It prints the mean KL divergence of the next token, and how often the likeliest token is the same.
Both are over 1,024 tokens each of prose, of a licence and of code.
A result is a folder or a GGUF file. It needs transformers, gguf and Debian's bible-kjv, and quantd on the path.
"""

import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM, AutoTokenizer


def token_rows(source: str) -> torch.Tensor:
    prose = subprocess.run(["bible", "-l9999", "Est1:1-4:17"], check=True, capture_output=True, text=True).stdout
    files = "/usr/share/common-licenses/Apache-2.0", textwrap.__file__
    encode = AutoTokenizer.from_pretrained(source).encode
    return torch.tensor([encode(text)[:1024] for text in (prose, *(Path(f).read_text() for f in files))]).view(-1, 256)


def log_probabilities(folder: str, rows: torch.Tensor, **options: str) -> torch.Tensor:
    with torch.no_grad():
        return AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32, **options)(rows).logits.log_softmax(-1)


def of_result(result: str, rows: torch.Tensor) -> torch.Tensor:
    if Path(result).is_file():
        return log_probabilities(str(Path(result).parent), rows, gguf_file=Path(result).name)
    with tempfile.TemporaryDirectory() as folder:
        widen = ["quantd", "convert", result, f"{folder}/widened", "--scheme", "BF16"]
        subprocess.run(widen, check=True, stdout=subprocess.DEVNULL)
        return log_probabilities(f"{folder}/widened", rows)


def main(source: str, *results: str) -> None:
    rows = token_rows(source)
    wanted = log_probabilities(source, rows)
    for result in results:
        got = of_result(result, rows)
        terms = torch.nn.functional.kl_div(got, wanted, reduction="none", log_target=True)
        same = (got.argmax(-1) == wanted.argmax(-1)).float().mean()
        print(f"{terms.sum(-1).mean():.4f} {same:.0%} {result}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
