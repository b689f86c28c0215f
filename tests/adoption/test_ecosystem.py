"""Other people's tools read what we write, and we read what they write."""

import io
import json
import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import openapi_spec_validator
import pytest
import safetensors.numpy
from conftest import QUANTD

HERE = Path(__file__).parent
WHOLE_NUMBERS = np.random.default_rng(0).integers(0, 128, (5, 3, 7))
IDENTITY = "/v1/quantize?T=quint8&min_range=0&max_range=255"


@pytest.mark.parametrize("order", "CF")
def test_numpy_files_go_in_and_out(server, order):
    for dtype in ["<f2", ">f2", "<f4", ">f4", "<f8", ">f8", "i1", "u1", ">i2", "<u2", "<i4", ">u4", ">i8", "<u8"]:
        np.save("in.npy", WHOLE_NUMBERS.astype(dtype, order))
        codes = np.load(io.BytesIO(server.post_file(IDENTITY, "in.npy")))
        assert codes.dtype == np.uint8 and np.array_equal(codes, WHOLE_NUMBERS), dtype


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3)])
def test_numpy_files_of_odd_shapes(server, shape):
    np.save("in.npy", np.ones(shape))
    assert np.array_equal(np.load(io.BytesIO(server.post_file(IDENTITY, "in.npy"))), np.ones(shape))


def test_a_checkpoint_is_never_taken_for_parameters(server):
    tensors = {
        "layer.weight": WHOLE_NUMBERS.astype(np.float16),
        "scale": np.array([3, 4], np.float32),
        "steps": np.array(9),
        "mask": np.ones(3, bool),
    }
    safetensors.numpy.save_file(tensors, "model.safetensors", {"format": "pt"})
    for name in "layer.weight", "scale", "steps":
        reply = server.post_file(f"{IDENTITY}&tensor={name}", "model.safetensors")
        assert np.array_equal(safetensors.numpy.load(reply)["output"], tensors[name])
        Path("codes.safetensors").write_bytes(reply)
        floats = safetensors.numpy.load(server.post_file("/v1/dequantize", "codes.safetensors"))["output"]
        assert floats.dtype == np.float32 and np.array_equal(floats, tensors[name])


@pytest.mark.parametrize("T", ["INT4", "UINT4", "FLOAT8E4M3FN", "FLOAT8E5M2"])
@pytest.mark.parametrize("axis", [0, 1])
def test_onnx_runtime_loads_a_packed_reply_as_it_stands(server, T, axis):
    x = np.random.default_rng(2).normal(size=(37, 71)).astype(np.float32)
    np.save("in.npy", x)
    reply = server.post_file(f"/v1/quantize?T={T}&block_size=16&axis={axis}&format=safetensors", "in.npy")
    ours, code_type = safetensors.numpy.load(reply), getattr(onnx.TensorProto, T)
    tensors = [
        onnx.helper.make_tensor("output", code_type, x.shape, ours["output"].tobytes(), raw=True),
        onnx.numpy_helper.from_array(ours["scale"], "scale"),
    ]
    if "zero_point" in ours:
        tensors.append(onnx.helper.make_tensor("zero", code_type, ours["scale"].shape, ours["zero_point"].ravel()))
    node = onnx.helper.make_node("DequantizeLinear", [t.name for t in tensors], ["y"], axis=axis, block_size=16)
    graph = onnx.helper.make_graph([node], "g", [], [onnx.helper.make_empty_tensor_value_info("y")], tensors)
    model = onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 21)], ir_version=10)
    (theirs,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {})

    Path("codes.safetensors").write_bytes(reply)
    assert np.array_equal(
        theirs, safetensors.numpy.load(server.post_file("/v1/dequantize", "codes.safetensors"))["output"]
    )
    assert np.linalg.norm(theirs - x) < 0.1 * np.linalg.norm(x)


def test_promtool_accepts_the_metrics(server):
    server.curl(IDENTITY, "-d", "[1]")
    subprocess.run(["promtool", "check", "metrics"], input=server.curl("/metrics"), check=True)


def test_a_validator_accepts_the_description(server):
    openapi_spec_validator.validate(server.get_json("/openapi.json"))


def save_folder(folder, shards):
    Path(folder).mkdir()
    places = {}
    for number, tensors in enumerate(shards, 1):
        name = f"model-{number:05}-of-{len(shards):05}.safetensors"
        safetensors.numpy.save_file(tensors, f"{folder}/{name}")
        places |= dict.fromkeys(tensors, name)
    Path(folder, "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    Path(folder, "config.json").write_text(json.dumps({"model_type": "llama"}))


def save_playground_models():
    random = np.random.default_rng(2)

    def matrix(layer, module):
        """Rows of 192 divide by 64 and not by 128."""
        return f"model.layers.{layer}.{module}.weight", random.standard_t(3 + layer, (96, 192)).astype(np.float32)

    even, odd = (dict(matrix(layer, "self_attn.o_proj") for layer in range(first, 12, 2)) for first in (0, 1))
    save_folder("model", [even | {"<b>w</b>": np.arange(3.0)}, odd])
    save_folder("split", [dict([matrix(0, f"mlp.{part}_proj")]) for part in ("gate", "up")])
    norm = {"norm.weight": np.ones(4, np.float32)}
    safetensors.numpy.save_file(norm | {"norm.bias": np.ones(4, np.float32)}, "nothing.safetensors")
    nan = {"layers.0.o_proj.weight": np.full((4, 32), np.nan, np.float32)}
    safetensors.numpy.save_file(norm | nan, "nan.safetensors")
    shutil.copy(HERE / "../oracle/gguf/llama3.gguf", "tiny-bf16.gguf")
    shutil.copytree(HERE / "../oracle/gguf/qwen3", "qwen", copy_function=shutil.copyfile)
    Path("qwen").chmod(0o755)
    stack = {
        "model.layers.0.block_sparse_moe.output_linear.weight": random.normal(size=(2, 128, 128)).astype(np.float32)
    }
    save_folder("experts", [stack | norm, dict([matrix(0, "self_attn.o_proj")])])
    Path("experts/config.json").write_text(json.dumps({"model_type": "granitemoe"}))


def test_the_playground_in_chromium(start_server):
    Path("tokens").write_text("open-sesame\n")
    np.save("dropped.npy", np.random.default_rng(1).standard_t(4, (40, 50)).astype(np.float32))
    save_playground_models()
    shutil.copytree(HERE / "../stored/0.1.0/profiles", "profiles", copy_function=shutil.copyfile)
    Path("profiles").chmod(0o755)
    servers = start_server("--profiles profiles"), start_server("--token-file tokens")
    environment = dict(os.environ, SERVER_PID=str(servers[0].process.pid), PATH=f"{QUANTD.parent}:{os.environ['PATH']}")
    arguments = [*(server.url for server in servers), os.environ.get("SCENES", "")]
    subprocess.run(["node", HERE / "playground.js", *arguments], check=True, env=environment)
