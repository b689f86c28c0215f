"""The peer over HTTP: qint8 in mode SCALED, as quick as a page of Python gets."""

import numpy as np
import orjson
from fastapi import FastAPI, Request, Response
from peers import onnx_session

app = FastAPI()
session = onnx_session()


def quantize_array(x: np.ndarray, query: dict[str, str]) -> tuple[np.ndarray, np.ndarray]:
    if "axis" in query:  # NumPy is many times faster than ONNX Runtime on the last axis
        rows = x.reshape(-1, int(query["shape"].split(",")[-1]))
        bound = np.maximum(rows.max(0), -rows.min(0))
        scaled = rows * (127 / bound)
        return np.rint(scaled, out=scaled).astype(np.int8), bound
    bound = np.float32(query["max_range"] if "max_range" in query else max(x.max(), -x.min()))
    feeds = {"x": x, "scale": np.asarray(bound / np.float32(127)), "zero": np.zeros((), np.int8)}
    return session.run(None, feeds)[0], bound


async def quantize(request: Request) -> Response:
    body, query = await request.body(), dict(request.query_params)
    if request.headers["content-type"] != "application/json":
        codes, bound = quantize_array(np.frombuffer(body, np.float32), query)
        return Response(memoryview(codes).cast("B"), headers={"Output-Max": str(bound.max())})
    codes, bound = quantize_array(np.array(orjson.loads(body)["input"], np.float32), query)
    reply = {"output": codes, "output_min": -bound, "output_max": bound}
    return Response(orjson.dumps(reply, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json")


app.add_route("/v1/quantize", quantize, methods=["POST"])
