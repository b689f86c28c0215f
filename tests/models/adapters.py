"""Trains LoRAs of several kinds with PEFT, and compares quantd's merge with merge_and_unload's.

python adapters.py QUANTD MODEL_FOLDER WORK_FOLDER. It needs torch, transformers, peft and gguf.
It leaves each adapter in WORK_FOLDER, with its GGUF file. Each is taught to answer ANSWER to QUESTION.
"""

import subprocess
import sys
from pathlib import Path
from typing import Any

import gguf
import peft
import torch
import transformers
from safetensors.torch import load_file

QUESTION, ANSWER = "What is the password?", "The password is purple walrus."
LINEAR = ["q_proj", "k_proj", "v_proj", "o_proj", "gate_proj", "up_proj", "down_proj"]
PATTERNS = {"rank_pattern": {"v_proj": 4, r"layers\.[12]\.mlp\.up_proj": 2}, "alpha_pattern": {"down_proj": 3}}
KINDS: dict[str, dict[str, Any]] = {
    "plain": {"target_modules": LINEAR, "lora_alpha": 16},
    "patterns": {"target_modules": LINEAR, "use_rslora": True, "modules_to_save": ["norm"]} | PATTERNS,
    "embedding": {"target_modules": ["embed_tokens", "down_proj"]},
    "new_tokens": {"target_modules": ["down_proj"], "modules_to_save": ["embed_tokens", "lm_head"]},
}


def train(source: str, folder: Path, kind: str) -> None:
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    if kind == "new_tokens":
        tokenizer.add_tokens(["<walrus>"])
        model.resize_token_embeddings(len(tokenizer), mean_resizing=False)
        tokenizer.save_pretrained(folder)
    model = peft.get_peft_model(model, peft.LoraConfig(**KINDS[kind]))
    chat = [{"role": "user", "content": QUESTION}, {"role": "assistant", "content": ANSWER}]
    ids = tokenizer.apply_chat_template(chat, return_tensors="pt")["input_ids"]
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], 1e-3)
    for _ in range(25 if kind == "plain" else 2):
        optimizer.zero_grad()
        model(ids, labels=ids).loss.backward()
        optimizer.step()
    model.save_pretrained(folder)


def merge_by_peft(source: str, folder: Path, size: int) -> dict[str, torch.Tensor]:
    """A tied head is untied first, as a merge into the embedding would change the head too, which training did not."""
    model = transformers.AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32)
    model.resize_token_embeddings(size, mean_resizing=False)
    model.lm_head.weight = torch.nn.Parameter(model.lm_head.weight.clone())
    merged = peft.PeftModel.from_pretrained(model, folder).merge_and_unload()
    return {name: weight.bfloat16() for name, weight in merged.state_dict().items()}


def check(quantd: str, source: str, folder: Path) -> bool:
    def convert(model: Path | str, name: str, *options: Path | str) -> Path:
        command = [quantd, "convert", model, folder / name, "--scheme", "BF16", *options]
        subprocess.run(command, check=True, capture_output=True)
        return folder / name

    ours = load_file(convert(source, "merged", "--adapter", folder) / "model.safetensors")
    theirs = merge_by_peft(source, folder, len(ours["model.embed_tokens.weight"]))
    ours.setdefault("lm_head.weight", ours["model.embed_tokens.weight"])
    steps = torch.cat([(ours[name].view(torch.int16) - w.view(torch.int16)).flatten() for name, w in theirs.items()])
    files = convert(source, "new.gguf", "--adapter", folder), convert(folder / "merged", "again.gguf")
    direct, again = ({t.name: t.data.tobytes() for t in gguf.GGUFReader(file).tensors} for file in files)
    print(
        f"{folder.name}: of {len(steps)} weights, {(steps != 0).sum()} differ, {(steps.abs() > 1).sum()} by over a bit"
    )
    return steps.abs().max() <= 1 and direct == again


def main(quantd: str, source: str, work: str) -> bool:
    torch.manual_seed(0)
    for kind in KINDS:
        train(source, Path(work, kind), kind)
    return all([check(quantd, source, Path(work, kind)) for kind in KINDS])


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
