"""Records golden.bin or low_bit.bin from the originals: python record.py FILE.

It needs ONNX Runtime, onnx, and a TensorFlow 2.19 that does not fuse multiply and add, such as
conda-forge's tensorflow-base=2.19.1=cpu_py311h4c20f83_4.

A record is five strings, each after its length as a little-endian uint32: the operation, its query,
a raw body, the reply's float32 tensors, and then its integer tensors, in the order of a safetensors
reply. Cases stay clear of the departures that docs/arithmetic.md lists.
"""

import itertools
import os
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

os.environ["TF_ENABLE_ONEDNN_OPTS"] = "0"

import numpy as np
import onnxruntime
import tensorflow as tf
from onnx import TensorProto, helper, numpy_helper

F32 = np.float32
TYPES = {"qint8": np.int8, "quint8": np.uint8, "qint16": np.int16, "quint16": np.uint16, "qint32": np.int32}
LAYOUTS = [((133,), None), ((2, 67), 0), ((45, 3), 1), ((2, 66), 1), ((4, 7, 5), 1)]
rng = np.random.default_rng(2019)


def record(operation: str, body: np.ndarray, floats: list[Any], integers: list[Any], **parameters: Any) -> bytes:
    parameters.setdefault("shape", body.shape)
    spelt = {
        key: ",".join(map(str, np.ravel(value).tolist())) for key, value in parameters.items() if value is not None
    }
    query = "&".join(f"{key}={value}" for key, value in spelt.items())
    parts = [operation.encode(), query.encode(), body.tobytes()]
    parts += [b"".join(np.asarray(tensor).tobytes() for tensor in group) for group in (floats, integers)]
    return b"".join(struct.pack("<I", len(part)) + part for part in parts)


def random_range(shape: tuple[int, ...], axis: int | None) -> tuple[np.ndarray, np.ndarray]:
    bounds = rng.integers(1, 4000, (2,) if axis is None else (2, shape[axis])) / 64 * 2.0 ** rng.integers(-3, 4)
    return np.asarray(-bounds[0], F32), np.asarray(bounds[1], F32)


def random_codes(name: str, shape: tuple[int, ...]) -> np.ndarray:
    """Of every magnitude, and short of the top, where TensorFlow's qint32 wraps."""
    limits = np.iinfo(TYPES[name])
    signs = rng.choice([-1 if limits.min else 1, 1], shape)
    return (signs * 2 ** rng.uniform(-1, np.log2(limits.max * 0.99), shape)).astype(TYPES[name])


def near_ties(below: np.ndarray, above: np.ndarray) -> np.ndarray:
    middle = (below + above) / F32(2)
    return np.nextafter(middle, np.choose(rng.integers(3, size=middle.shape), [middle, -np.inf, np.inf]).astype(F32))


def tf_dequantize(codes: np.ndarray, name: str, low: Any, high: Any, axis: int | None, **parameters: Any) -> np.ndarray:
    if parameters["mode"] == "MIN_FIRST" and axis is not None:  # unimplemented there: slice by slice
        return np.stack(
            [tf_dequantize(codes.take(i, axis), name, low[i], high[i], None, **parameters) for i in range(len(low))],
            axis,
        )
    return tf.quantization.dequantize(tf.bitcast(codes, getattr(tf, name)), low, high, axis=axis, **parameters).numpy()


def tf_quantize(x: np.ndarray, name: str, low: Any, high: Any, axis: int | None, **parameters: Any) -> list[np.ndarray]:
    if parameters["mode"] == "MIN_FIRST" and axis is not None:  # unimplemented there: slice by slice
        slices = [tf_quantize(x.take(i, axis), name, low[i], high[i], None, **parameters) for i in range(len(low))]
        codes, lows, highs = zip(*slices, strict=True)
        return [np.stack(codes, axis), np.stack(lows), np.stack(highs)]
    result = tf.quantization.quantize(x, low, high, getattr(tf, name), axis=axis, **parameters)
    return [tensor.numpy() for tensor in result]


def tensorflow_modes() -> Iterator[bytes]:
    roundings = [(mode, "HALF_AWAY_FROM_ZERO") for mode in ("MIN_COMBINED", "MIN_FIRST", "SCALED")] + [
        ("SCALED", "HALF_TO_EVEN")
    ]
    for (mode, rounding), name, (shape, axis) in itertools.product(roundings, TYPES, LAYOUTS):
        low, high = random_range(shape, axis)
        codes = random_codes(name, shape)
        shared = {"mode": mode, "narrow_range": bool(rng.integers(2)), "axis": axis}
        floats = tf_dequantize(codes, name, low, high, **shared)
        yield record("dequantize", codes, [floats], [], T=name, min_range=low, max_range=high, **shared)

        x = near_ties(floats, tf_dequantize(codes + TYPES[name](1), name, low, high, **shared))
        shared |= {"round_mode": rounding, "ensure_minimum_range": [0.01, 0, 1.5][rng.integers(3)]}
        x.flat[0] = -np.inf
        if name != "qint32":
            x.flat[1] = np.inf
        codes, *ranges = tf_quantize(x, name, low, high, **shared)
        yield record("quantize", x, ranges, [codes], T=name, min_range=low, max_range=high, **shared)

        if name != "qint32" and len(shape) != 2:
            x = rng.normal(rng.integers(-4, 5), 1, shape).astype(F32)
            others = tuple(d for d in range(len(shape)) if d != axis)
            codes, *ranges = tf_quantize(x, name, x.min(others), x.max(others), **shared)
            yield record("quantize", x, ranges, [codes], T=name, **shared)


def tensorflow_snapping() -> Iterator[bytes]:
    for bits, signed, given, rounding in itertools.product(
        [2, 8, 13, 32], [True, False], [True, False], ["HALF_TO_EVEN", "HALF_UP"]
    ):
        for shape, axis in [LAYOUTS[0]] if given else LAYOUTS[::4]:
            steps = rng.integers(-300 * signed, 300, shape).astype(F32)
            x = near_ties(steps, steps + F32(1))
            low, high = (F32(-128 * signed), F32(255 - 128 * signed)) if axis is None else random_range(shape, axis)
            parameters = {
                "signed_input": signed,
                "num_bits": bits,
                "range_given": given,
                "round_mode": rounding,
                "narrow_range": bool(rng.integers(2)),
                "axis": axis,
            }
            y = tf.quantization.quantize_and_dequantize_v2(x, low, high, **parameters).numpy()
            yield record("quantize_and_dequantize", x, [y], [], input_min=low, input_max=high, **parameters)


def run_onnx(operator: str, inputs: list[np.ndarray], outputs: int = 1, **attributes: Any) -> list[np.ndarray]:
    feeds = {f"in{i}": value for i, value in enumerate(inputs)}
    names = [f"out{i}" for i in range(outputs)]
    typed = [
        helper.make_tensor_value_info(key, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape)
        for key, value in feeds.items()
    ]
    node = helper.make_node(operator, list(feeds), names, **attributes)
    graph = helper.make_graph([node], operator, typed, [helper.make_empty_tensor_value_info(name) for name in names])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feeds)


def onnx_affine() -> Iterator[bytes]:
    for name, (shape, axis) in itertools.product(TYPES, LAYOUTS):
        scale = np.asarray(random_range(shape, axis)[1] / F32(77))
        zero = np.asarray(random_codes(name, scale.shape) * (name != "qint32"), TYPES[name])
        codes = random_codes(name, shape)
        parameters = {"T": name, "mode": "AFFINE", "scale": scale, "zero_point": zero, "axis": axis}
        below, above = (
            run_onnx("DequantizeLinear", [q, scale, zero], axis=axis or 0)[0] for q in (codes, codes + TYPES[name](1))
        )
        yield record("dequantize", codes, [below], [], **parameters)
        if name != "qint32":  # QuantizeLinear has no such output
            x = near_ties(below, above)
            x.flat[:2] = -1e7, 1e7
            yield record(
                "quantize",
                x,
                [scale],
                [zero, *run_onnx("QuantizeLinear", [x, scale, zero], axis=axis or 0)],
                **parameters,
            )
    for mean in range(-6, 7):
        x = rng.normal(mean, 1.3, 133).astype(F32)
        codes, scale, zero = run_onnx("DynamicQuantizeLinear", [x], 3)
        yield record("quantize", x, [scale], [zero, codes], T="quint8", mode="AFFINE")


def onnx_codes(name: str, x: np.ndarray, scale: np.ndarray, zero: np.ndarray, **attributes: int) -> list[np.ndarray]:
    """QuantizeLinear's codes as numbers, and what DequantizeLinear makes of them."""
    zero_point = helper.make_tensor("zero", getattr(TensorProto, name), zero.shape, zero.ravel())
    nodes = [
        helper.make_node("QuantizeLinear", ["x", "scale", "zero"], ["q"], **attributes),
        helper.make_node("Cast", ["q"], ["codes"], to=TensorProto.FLOAT),
        helper.make_node("DequantizeLinear", ["q", "scale", "zero"], ["restored"], **attributes),
    ]
    inputs = [helper.make_tensor_value_info(key, TensorProto.FLOAT, None) for key in ("x", "scale")]
    outputs = [helper.make_empty_tensor_value_info(key) for key in ("codes", "restored")]
    graph = helper.make_graph(nodes, "graph", inputs, outputs, [zero_point])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": x, "scale": scale})


def onnx_low_bit() -> Iterator[bytes]:
    layouts = [((133,), None, 0), ((3, 67), 0, 0), ((5, 70), 1, 32), ((3, 256), 1, 128), ((35, 9), 0, 16)]
    for name, (shape, axis, size) in itertools.product(["INT4", "UINT4", "FLOAT8E4M3FN", "FLOAT8E5M2"], layouts):
        dtype, is_integer = helper.tensor_dtype_to_np_dtype(getattr(TensorProto, name)), "INT" in name
        grids = [] if axis is None else [shape[axis]]
        if size:
            grids = [-(-n // size) if d == axis else n for d, n in enumerate(shape)]
        scale = np.asarray(rng.integers(1, 400, grids) / 64, F32)
        zero = np.asarray(rng.integers(0, 8, grids) * is_integer, np.int8)
        attributes = {"axis": axis or 0, "block_size": size}
        spread = 20 if is_integer else 10.0 ** rng.uniform(-4, 5, shape)
        below, above = (
            onnx_codes(name, F32(x), scale, zero, **attributes)[1]
            for noise in [rng.normal(size=shape) * spread]
            for x in (noise, noise * 1.12)
        )
        x = near_ties(below, above)
        x.flat[:2] = -1e7, 1e7
        codes, restored = onnx_codes(name, x, scale, zero, **attributes)
        stored = np.frombuffer(numpy_helper.from_array(codes.astype(dtype)).raw_data, np.uint8)
        parameters = {"T": name, "scale": scale, "zero_point": zero, "axis": axis, "block_size": size or None}
        yield record("quantize", x, [scale], [zero] * is_integer + [stored], **parameters)
        yield record("dequantize", stored, [restored], [], shape=shape, **parameters)


def tensorflow_fake_quant() -> Iterator[bytes]:
    for bits, narrow, variant in itertools.product([2, 5, 8, 16], [False, True], ["args", "vars", "vars_per_channel"]):
        axis = 1 if variant == "vars_per_channel" else None
        low, high = random_range((19, 7), axis)
        step = (high - low) / F32(2**bits - 1 - narrow)
        codes = rng.integers(-(2**bits), 2**bits, (19, 7))
        x = near_ties(F32(codes * step), F32((codes + 1) * step))
        function = getattr(tf.quantization, "fake_quant_with_min_max_" + variant)
        bounds = (float(low), float(high)) if variant == "args" else (low, high)
        output = function(x, *bounds, num_bits=bits, narrow_range=narrow).numpy()
        parameters = {"min": low, "max": high, "num_bits": bits, "narrow_range": narrow, "axis": axis}
        yield record("fake_quant", x, [output], [], variant="vars" if variant == "vars" else "args", **parameters)


SETS = {
    "golden.bin": [tensorflow_modes, tensorflow_snapping, onnx_affine],
    "low_bit.bin": [onnx_low_bit, tensorflow_fake_quant],
}

if __name__ == "__main__":
    records = [entry for source in SETS[Path(sys.argv[1]).name] for entry in source()]
    Path(sys.argv[1]).write_bytes(b"".join(records))
    print(f"{len(records)} records from TensorFlow {tf.__version__} and ONNX Runtime {onnxruntime.__version__}")
