"""Which round_mode gives the codes of TFLite's QUANTIZE, for each set of kernels: tflite.py URL.

It needs `pip install ai-edge-litert`, and a running server.
"""

import itertools
import sys
import urllib.request

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

COUNT, TENSORS = 4096, 100
KERNELS = {
    "the default (XNNPACK)": OpResolverType.AUTO,
    "builtin, without XNNPACK": OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
    "reference": OpResolverType.BUILTIN_REF,
}


def quantize_model(scale: float, zero_point: int) -> bytes:
    """A model whose one operator is QUANTIZE, from float32 to int8."""
    floats, codes = schema.TensorT(), schema.TensorT()
    floats.shape = codes.shape = [COUNT]
    floats.type, codes.type = schema.TensorType.FLOAT32, schema.TensorType.INT8
    codes.quantization = schema.QuantizationParametersT()
    codes.quantization.scale, codes.quantization.zeroPoint = [scale], [zero_point]
    code, operator, graph, model = schema.OperatorCodeT(), schema.OperatorT(), schema.SubGraphT(), schema.ModelT()
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.QUANTIZE
    operator.inputs, operator.outputs = graph.inputs, graph.outputs = [0], [1]
    graph.tensors, graph.operators = [floats, codes], [operator]
    model.version, model.operatorCodes, model.subgraphs, model.buffers = 3, [code], [graph], [schema.BufferT()]
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def theirs(kernels: OpResolverType, values: np.ndarray, scale: float, zero_point: int) -> np.ndarray:
    interpreter = Interpreter(model_content=quantize_model(scale, zero_point), experimental_op_resolver_type=kernels)
    interpreter.allocate_tensors()
    interpreter.set_tensor(0, values)
    interpreter.invoke()
    return interpreter.get_tensor(1)


def ours(url: str, rounding: str, values: np.ndarray, scale: float, zero_point: int) -> np.ndarray:
    query = f"T=qint8&mode=AFFINE&scale={scale}&zero_point={zero_point}&round_mode={rounding}"
    request = urllib.request.Request(
        f"{url}/v1/quantize?{query}", values.tobytes(), {"Content-Type": "application/octet-stream"}
    )
    with urllib.request.urlopen(request) as reply:
        return np.frombuffer(reply.read(), np.int8)


def main(url: str) -> None:
    random = np.random.default_rng(0)
    print("| Kernels | round_mode | Ordinary values that differ | Exact ties that differ |")
    for (name, kernels), rounding in itertools.product(KERNELS.items(), ["HALF_TO_EVEN", "HALF_AWAY_FROM_ZERO"]):
        ordinary = ties = 0
        for _ in range(TENSORS):
            scale, zero_point = float(np.float32(random.uniform(0.01, 0.05))), int(random.integers(-20, 20))
            case = random.normal(size=COUNT).astype(np.float32), scale, zero_point
            ordinary += np.sum(theirs(kernels, *case) != ours(url, rounding, *case))
            case = (random.integers(-100, 100, COUNT) / 4 + 0.125).astype(np.float32), 0.25, zero_point
            ties += np.sum(theirs(kernels, *case) != ours(url, rounding, *case))
        print(f"| {name} | {rounding} | {ordinary} of {COUNT * TENSORS} | {ties} of {COUNT * TENSORS} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
