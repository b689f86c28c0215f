"""The Python libraries that quantize, each on one thread. Any of them may be missing."""

import importlib.util
import os
import time
from collections.abc import Callable
from typing import Any

Run = Callable[[], object]


def onnx_session(axis: int = 0) -> Any:
    import onnxruntime
    from onnx import TensorProto, helper

    def tensor(name: str, dtype: int) -> Any:
        return helper.make_tensor_value_info(name, dtype, None)

    node = helper.make_node("QuantizeLinear", ["x", "scale", "zero"], ["y"], axis=axis)
    inputs = [tensor("x", TensorProto.FLOAT), tensor("scale", TensorProto.FLOAT), tensor("zero", TensorProto.INT8)]
    graph = helper.make_graph([node], "quantize", inputs, [tensor("y", TensorProto.INT8)])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def onnxruntime_run(x: Any, bound: Any, axis: int | None) -> Run:
    import numpy as np

    session = onnx_session(axis or 0)
    feeds = {"x": x, "scale": np.asarray(bound / np.float32(127)), "zero": np.zeros(bound.shape, np.int8)}
    return lambda: session.run(None, feeds)


def tensorflow_run(x: Any, bound: Any, axis: int | None) -> Run:
    os.environ.update(TF_ENABLE_ONEDNN_OPTS="0", TF_CPP_MIN_LOG_LEVEL="3", TF_NUM_INTRAOP_THREADS="1")
    import tensorflow as tf

    x, low, high = tf.constant(x), tf.constant(-bound), tf.constant(bound)
    return lambda: tf.quantization.quantize(x, low, high, tf.qint8, mode="SCALED", axis=axis)


def torch_run(x: Any, bound: Any, axis: int | None) -> Run:
    import warnings

    import torch

    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    x, scale = torch.from_numpy(x), torch.tensor(bound / 127, dtype=torch.float64)
    if axis is None:
        return lambda: torch.quantize_per_tensor(x, float(scale), 0, torch.qint8)
    zero = torch.zeros(len(scale), dtype=torch.int64)
    return lambda: torch.quantize_per_channel(x, scale, zero, axis, torch.qint8)


PEERS = {
    "ONNX Runtime": (["onnxruntime", "onnx"], onnxruntime_run),
    "PyTorch": (["torch", "numpy"], torch_run),
    "TensorFlow": (["tensorflow"], tensorflow_run),
}


def installed(*modules: str) -> bool:
    return all(importlib.util.find_spec(module) for module in modules)


def timer(peer: str, shape: tuple[int, ...], axis: int | None) -> Callable[[], float] | None:
    """A function that gives the peer's GB/s of float32 to int8, or None if it is not installed."""
    modules, prepare = PEERS[peer]
    if not installed(*modules):
        return None
    import numpy as np

    x = np.random.default_rng(0).random(shape, np.float32) * 8 - 4
    return timed(prepare(x, np.full(() if axis is None else shape[axis], 3.5, np.float32), axis), x.nbytes)


def ggml_run(x: Any, kind: str, size: int) -> Run | None:
    """Needs GGML_LIBRARY, the path of libggml-base.so; conda-forge's llama.cpp has one."""
    import ctypes

    import numpy as np

    function = {"int4": "quantize_row_q4_0_ref", "MXFP4": "quantize_row_mxfp4_ref"}.get(kind)
    if not function or size != 32 or "GGML_LIBRARY" not in os.environ:
        return None
    quantize, out = getattr(ctypes.CDLL(os.environ["GGML_LIBRARY"]), function), np.ones(x.size, np.uint8)
    return lambda: quantize(ctypes.c_void_p(x.ctypes.data), ctypes.c_void_p(out.ctypes.data), ctypes.c_int64(x.size))


def torch_blocks_run(x: Any, kind: str, size: int) -> Run | None:
    import torch

    torch.set_num_threads(1)
    blocks = torch.from_numpy(x).reshape(-1, size)
    if kind == "MXFP4":
        from torchao.prototype.mx_formats.mx_tensor import to_mx

        return lambda: to_mx(blocks, torch.float4_e2m1fn_x2, size)

    def run() -> object:
        scaled = blocks / (blocks.abs().amax(1, keepdim=True) / (448 if kind == "FP8" else 7))
        if kind == "FP8":
            return scaled.to(torch.float8_e4m3fn)
        codes = scaled.round_().to(torch.int8)
        return codes[:, ::2] & 15 | codes[:, 1::2] << 4

    return run


BLOCK_PEERS = {"ggml": (["numpy"], ggml_run), "PyTorch": (["torch", "torchao"], torch_blocks_run)}


def block_timers(kind: str, shape: tuple[int, ...], size: int) -> dict[str, Callable[[], float]]:
    """The peers that are installed and derive a scale for each block of this kind, on a quarter of the rows."""
    if not installed("numpy"):
        return {}
    import numpy as np

    x = np.random.default_rng(0).random((shape[0] // 4, shape[1]), np.float32) * 8 - 4
    runs = {name: prepare(x, kind, size) for name, (modules, prepare) in BLOCK_PEERS.items() if installed(*modules)}
    return {name: timed(run, x.nbytes) for name, run in runs.items() if run}


def timed(run: Run, size: int) -> Callable[[], float]:
    run()

    def rate() -> float:
        runs, start = 0, time.perf_counter()
        while (elapsed := time.perf_counter() - start) < 0.025:
            run()
            runs += 1
        return runs * size / elapsed / 1e9

    return rate
