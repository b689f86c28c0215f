"""Clients that generators make from /openapi.json, with their default settings, against the real server."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

MODULES = Path(__file__).parent / "node_modules"
# Each client prints the codes and the floats of [-10, 0, 9], and then of [[-10, 0], [9, 5]].
# In SCALED the factor is 128 / 10.
WANTED = [[-128, 0, 115], [-10, 0, 8.984375], [[-128, 0], [115, 64]], [[-10, 0], [8.984375, 5]]]


@pytest.fixture
def url(server):
    Path("openapi.json").write_bytes(server.curl("/openapi.json"))
    return server.url


def run(*command):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    return subprocess.check_output(command, text=True, env=dict(os.environ, PATH=path))


def lines_of(*command):
    return [json.loads(line) for line in run(*command).splitlines()]


def test_swagger_typescript_api(url):
    Path("main.ts").write_text(f"""
        import {{ Api, Mode, T }} from "./Api";
        const api = new Api({{ baseUrl: "{url}" }}).v1;
        api.quantize({{ input: [-10, 0, 9], T: T.Qint8, mode: Mode.SCALED }}).then(async (reply) => {{
            console.log(JSON.stringify(reply.data.output as number[]));
            console.log(JSON.stringify((await api.dequantize(reply.data)).data.output));
        }});
    """)
    run(MODULES / ".bin/swagger-typescript-api", "generate", "--silent", "--path", "openapi.json")
    run(MODULES / ".bin/tsc", "--strict", "--target", "es2022", "--module", "commonjs", "main.ts")
    assert lines_of("node", "main.js") == WANTED[:2]


def test_openapi_typescript(url):
    Path("node_modules").symlink_to(MODULES)
    Path("main.mts").write_text(f"""
        import createClient from "openapi-fetch";
        import type {{ paths }} from "./quantd.js";
        const client = createClient<paths>({{ baseUrl: "{url}" }});
        for (const input of [[-10, 0, 9], [[-10, 0], [9, 5]]]) {{
            const scheme = {{ T: "qint8", mode: "SCALED" }} as const;
            const {{ data: codes }} = await client.POST("/v1/quantize", {{ body: {{ input, ...scheme }} }});
            if (!codes) throw new Error("no codes");
            const {{ data: floats }} = await client.POST("/v1/dequantize", {{ body: codes }});
            console.log(JSON.stringify(codes.output as number[]) + "\\n" + JSON.stringify(floats?.output));
        }}
        const inputs = {{ a: [-10, 0, 9] }};
        const many = await client.POST("/v1/quantize", {{ body: {{ inputs, T: "qint8", mode: "SCALED" }} }});
        const back = await client.POST("/v1/dequantize", {{ body: many.data! }});
        console.log(JSON.stringify(back.data?.outputs?.a.output));
    """)
    run(MODULES / ".bin/openapi-typescript", "openapi.json", "-o", "quantd.ts")
    run(MODULES / ".bin/tsc", "--strict", "--target", "es2022", "--module", "nodenext", "main.mts")
    assert lines_of("node", "main.mjs") == [*WANTED, WANTED[1]]


def test_openapi_python_client(url):
    run("openapi-python-client", "generate", "--path", "openapi.json")
    Path("quantd-client/main.py").write_text(f"""
from quantd_client import Client
from quantd_client.api.default import calibrate, dequantize, evaluate, quantize
from quantd_client.models import CodeType, DequantizeRequest, Mode, QuantizeRequest

client, scheme = Client("{url}"), dict(t=CodeType.QINT8, mode=Mode.SCALED)
for values in [-10, 0, 9], [[-10, 0], [9, 5]]:
    codes = quantize.sync(client=client, body=QuantizeRequest(values, **scheme))
    body = DequantizeRequest(codes.output, min_range=codes.output_min, max_range=codes.output_max, **scheme)
    print(codes.output, dequantize.sync(client=client, body=body).output, sep="\\n")
""")
    assert lines_of(sys.executable, "quantd-client/main.py") == WANTED


@pytest.mark.skipif(not shutil.which("oapi-codegen"), reason="oapi-codegen is not installed")
def test_oapi_codegen(url):
    Path("quantd.go").write_text(run("oapi-codegen", "-package", "main", "-generate", "types,client", "openapi.json"))
    Path("main.go").write_text("""
        package main

        import ("context"; "encoding/json"; "os")

        func must[V any](value V, err error) V { if err != nil { panic(err) }; return value }

        func main() {
            client, out := must(NewClientWithResponses(os.Args[1])), json.NewEncoder(os.Stdout)
            t, mode := Qint8, SCALED
            for _, text := range []string{"[-10, 0, 9]", "[[-10, 0], [9, 5]]"} {
                request := QuantizeRequest{T: &t, Mode: &mode}
                must(0, json.Unmarshal([]byte(text), &request.Input))
                codes := must(client.QuantizeWithResponse(context.Background(), nil, request)).JSON200
                back := DequantizeRequest{Input: &codes.Output, T: &t, Mode: &mode}
                back.MinRange, back.MaxRange = &MinRange{}, &MaxRange{}
                back.MinRange.FromMinRange0(must(codes.OutputMin.AsCodesOutputMin0()))
                back.MaxRange.FromMaxRange0(must(codes.OutputMax.AsCodesOutputMax0()))
                out.Encode(codes.Output)
                out.Encode(must(client.DequantizeWithResponse(context.Background(), nil, back)).JSON200.Output)
            }
        }
    """)
    run("go", "mod", "init", "client")
    run("go", "mod", "tidy")
    assert lines_of("go", "run", ".", url) == WANTED
