"""Records tiny folders, and what llama.cpp's convert_hf_to_gguf.py makes of them.

python record_gguf_folders.py FOLDER LLAMA_CPP_SOURCE [whole]. It needs torch and transformers.
With `whole`, the folders have their families' real vocabularies, rebuilt from llama.cpp's models/ggml-vocab-*.gguf.
Without it they have only the first tokens, so the script cannot recognise their rules, and is told.
"""

import json
import runpy
import sys
from pathlib import Path
from typing import Any

import gguf
import tokenizers
import torch
import transformers
from tokenizers import pre_tokenizers, processors

SPLIT = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|DIGITS| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SIZES = {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
LLAMA3_ROPE = {"rope_type": "llama3", "factor": 32.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0}
YARN = {"rope_type": "yarn", "factor": 4.0, "beta_fast": 30.0}
CONTEXT = {"original_max_position_embeddings": 8192, "rope_theta": 5e5}
MODELS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "llama3": (
        "Llama",
        "llama-bpe",
        {"head_dim": 64, "tie_word_embeddings": True, "rope_parameters": LLAMA3_ROPE | CONTEXT},
    ),
    "qwen2": ("Qwen2", "qwen2", {"rope_parameters": YARN | CONTEXT}),
    "qwen3": ("Qwen3", "qwen2", {"head_dim": 32}),
}


def make_tokenizer(source: Path, rules: str, is_whole: bool) -> Any:
    fields = gguf.GGUFReader(source / f"models/ggml-vocab-{rules}.gguf").fields
    tokens, types, merges = (fields[f"tokenizer.ggml.{name}"].contents() for name in ("tokens", "token_type", "merges"))
    ordinary = [token for token, kind in zip(tokens, types, strict=True) if kind == 1][: None if is_whole else 290]
    vocabulary = {token: number for number, token in enumerate(ordinary)}
    pairs = [tuple(merge.split(" ")) for merge in merges]
    pairs = [(a, b) for a, b in pairs if all(part in vocabulary for part in (a, b, a + b))]
    is_llama = rules == "llama-bpe"
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(vocabulary, pairs, ignore_merges=is_llama))
    split = pre_tokenizers.Split(tokenizers.Regex(SPLIT.replace("DIGITS", r"\p{N}" + "{1,3}" * is_llama)), "isolated")
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(False, use_regex=False)])
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    tokenizer.post_processor = processors.ByteLevel(trim_offsets=False)
    if not is_llama:
        tokenizer.normalizer = tokenizers.normalizers.NFC()
        tokenizer.add_special_tokens(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
        tokenizer.add_tokens(["<tool_call>", "<|fim_pad|>"])
        specials = {"eos_token": "<|im_end|>", "pad_token": "<|endoftext|>"}
        return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **specials)
    first = "<|begin_of_text|>"
    tokenizer.add_special_tokens([first, "<|end_of_text|>"])
    template = processors.TemplateProcessing(f"{first} $A", f"{first} $A {first}:1 $B:1", [(first, len(ordinary))])
    tokenizer.post_processor = processors.Sequence([tokenizer.post_processor, template])
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer, bos_token=first, eos_token="<|end_of_text|>"
    )


def make_folder(folder: Path, source: Path, is_whole: bool) -> None:
    family, rules, settings = MODELS[folder.name]
    tokenizer = make_tokenizer(source, rules, is_whole)
    tokenizer.chat_template = "{% for m in messages %}\n{{ m.content }} é\n{% endfor %}"
    if folder.name == "qwen3":
        tokenizer.chat_template = {"default": tokenizer.chat_template, "tool-use": "{{ tools }}"}
    tokenizer.save_pretrained(folder, save_jinja_files=folder.name != "qwen2")
    kind = getattr(transformers, family + "ForCausalLM")
    sizes = SIZES | {"num_key_value_heads": 1, "vocab_size": len(tokenizer) + 3, "max_position_embeddings": 32768}
    model = kind(kind.config_class(**sizes, **json.loads(json.dumps(settings))))
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.02)
    model.generation_config.update(do_sample=True, temperature=0.6, top_k=20, top_p=0.9, repetition_penalty=1.05)
    model.to(torch.float16 if folder.name == "qwen2" else torch.bfloat16).save_pretrained(folder)


def main(folder: str, source: str, whole: str = "") -> None:
    torch.manual_seed(23)
    sys.path.insert(0, source)
    from conversion.base import TextModel

    for name, (_, rules, _) in MODELS.items():
        make_folder(Path(folder, name), Path(source), bool(whole))
        if not whole:
            TextModel.get_vocab_base_pre = lambda *_, rules=rules: rules
        sys.argv = ["", f"{folder}/{name}", "--outtype", "bf16", "--outfile", f"{folder}/{name}.gguf"]
        runpy.run_path(f"{source}/convert_hf_to_gguf.py", run_name="__main__")


if __name__ == "__main__":
    main(*sys.argv[1:])
