"""Checks that llama.cpp cuts text as the source's tokenizer does, with whole vocabularies.

python vocabularies.py QUANTD LLAMA_TOKENIZE LLAMA_CPP_SOURCE. It needs transformers, sentencepiece and gguf.
Each folder is rebuilt from llama.cpp's models/ggml-vocab-*.gguf, in each form that publishers use.
"""

import json
import subprocess
import sys
import tempfile
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import tokenizers
from safetensors.numpy import save_file
from sentencepiece import SentencePieceProcessor, sentencepiece_model_pb2
from tokenizers import AddedToken, normalizers, pre_tokenizers
from transformers.models.qwen3_5.tokenization_qwen3_5 import PRETOKENIZE_REGEX

Encoder = Callable[[str], list[int]]
NORMAL, UNKNOWN, CONTROL, USER_DEFINED, UNUSED, BYTE = range(1, 7)
CHATS = {"phi-3": "<|user|>\nHello<|end|>\n<|assistant|>\n", "gemma-4": "<|turn>user\nHi  there<turn|>\n"}


def read_vocabulary(file: Path) -> dict[str, Any]:
    fields = gguf.GGUFReader(file).fields.items()
    return {name.rpartition(".")[2]: field.contents() for name, field in fields if name.startswith("tokenizer.ggml.")}


def write_model_file(folder: Path, words: dict[str, Any]) -> Encoder:
    model = sentencepiece_model_pb2.ModelProto()
    model.trainer_spec.model_type, model.trainer_spec.byte_fallback = model.trainer_spec.BPE, True
    model.normalizer_spec.name, model.normalizer_spec.remove_extra_whitespaces = "identity", False
    for text, score, kind in list(zip(words["tokens"], words["scores"], words["token_type"], strict=True))[:32000]:
        model.pieces.add(piece=text, score=score, type=kind)
    (folder / "tokenizer.model").write_bytes(model.SerializeToString())
    return SentencePieceProcessor(model_proto=model.SerializeToString()).encode


def merges_by_scores(words: dict[str, Any], ids: dict[str, int]) -> list[tuple[str, str]]:
    pieces = [text for text, number in ids.items() if words["token_type"][number] == NORMAL]
    pieces.sort(key=lambda text: -words["scores"][ids[text]])
    cuts = ((text[:cut], text[cut:]) for text in pieces for cut in range(1, len(text)))
    return [(left, right) for left, right in cuts if left in ids and right in ids]


def write_json_file(folder: Path, words: dict[str, Any]) -> Encoder:
    kinds = dict(zip(words["tokens"], words["token_type"], strict=True))
    ids = {text: number for number, text in enumerate(kinds) if not text.startswith("[PAD")}
    merges = [tuple(merge.split(" ")) for merge in words.get("merges", [])] or merges_by_scores(words, ids)
    has_pieces = words["model"] != "gpt2"
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE(ids, merges, byte_fallback=has_pieces))
    if has_pieces:
        prefix = [normalizers.Prepend("▁")] * (words["model"] == "llama")
        tokenizer.normalizer = normalizers.Sequence([*prefix, normalizers.Replace(" ", "▁")])
    else:
        split = pre_tokenizers.Split(tokenizers.Regex(PRETOKENIZE_REGEX), "isolated")
        tokenizer.normalizer = normalizers.NFC()
        tokenizer.pre_tokenizer = pre_tokenizers.Sequence([split, pre_tokenizers.ByteLevel(False, use_regex=False)])
    for text in (text for text in ids if kinds[text] in (UNKNOWN, CONTROL, USER_DEFINED)):
        strips = "<|assistant|>" in ids and text not in ("<unk>", "<s>", "<|endoftext|>")
        tokenizer.add_tokens([AddedToken(text, special=kinds[text] != USER_DEFINED, rstrip=strips, normalized=False)])
    tokenizer.save(str(folder / "tokenizer.json"))
    return lambda text: tokenizer.encode(text).ids


def write_weights(folder: Path, size: int) -> None:
    config = {"model_type": "phi3", "vocab_size": size, "tie_word_embeddings": True, "num_attention_heads": 1}
    config |= {"hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1}
    shapes = {"self_attn.qkv_proj": (96, 32), "self_attn.o_proj": (32, 32), "input_layernorm": (32,)}
    shapes |= {"mlp.gate_up_proj": (64, 32), "mlp.down_proj": (32, 32), "post_attention_layernorm": (32,)}
    shapes = {f"layers.0.{name}": shape for name, shape in shapes.items()} | {"embed_tokens": (size, 32), "norm": (32,)}
    (folder / "config.json").write_text(json.dumps(config))
    tensors = {f"model.{name}.weight": np.zeros(shape, np.float16) for name, shape in shapes.items()}
    save_file(tensors, folder / "model.safetensors")


def count_departures(quantd: str, tokenize: str, file: Path, writers: list[Callable], chat: str) -> int:
    words = read_vocabulary(file)
    texts = file.with_suffix(".gguf.inp").read_text().split("\n__ggml_vocab_test__\n")[:-1] + [chat]
    if words["model"] == "gpt2":  # llama.cpp 9222 does not compose accents, as the manual says
        texts = [unicodedata.normalize("NFC", text) for text in texts]
    with tempfile.TemporaryDirectory() as work:
        encode = [write(Path(work), words) for write in writers][-1]
        write_weights(Path(work), len(words["tokens"]))
        subprocess.run(
            [quantd, "convert", work, f"{work}/new.gguf", "--scheme", "Q8_0"], check=True, stdout=subprocess.DEVNULL
        )
        command = [tokenize, "-m", f"{work}/new.gguf", "--stdin", "--ids", "--no-bos", "--no-escape", "--log-disable"]
        cuts = [json.loads(subprocess.check_output(command, input=text.encode())) if text else [] for text in texts]
    departures = [text for text, cut in zip(texts, cuts, strict=True) if cut != encode(text)]
    print(file.name, *(write.__name__ for write in writers), f"{len(departures)} of {len(texts)} differ", departures)
    return len(departures)


def main(quantd: str, tokenize: str, source: str) -> int:
    forms = [(name, [write_json_file]) for name in ("llama-spm", "phi-3", "gemma-4", "qwen35")]
    forms += [("llama-spm", [write_model_file]), ("phi-3", [write_model_file, write_json_file])]
    return sum(
        count_departures(quantd, tokenize, Path(source, f"models/ggml-vocab-{name}.gguf"), writers, CHATS.get(name, ""))
        for name, writers in forms
    )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) > 0)
