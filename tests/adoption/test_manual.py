"""Runs the code that the manual shows."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
import safetensors.numpy
from conftest import QUANTD, TOP

COMMANDS = "", "convert", "measure", "compare"
RUNNERS = {
    "sh": "sh -e client.sh",
    "python": f"{sys.executable} client.python",
    "js": "node --input-type=module <client.js",
    "c": "cc -Wall -Werror client.c -lcurl && ./a.out",
}


@pytest.mark.parametrize("language", RUNNERS)
def test_each_client_retries_and_prints_the_codes(start_server, language):
    server = start_server("--max-connections 1")
    Path(f"client.{language}").write_text(dict(server.blocks("docs/clients.md"))[language])
    host, port = server.address.split(":")
    with socket.create_connection((host, int(port))) as hog:
        hog.sendall(b"POST /v1/quantize HTTP/1.1\r\nHost: x\r\nExpect: 100-continue\r\nContent-Length: 9\r\n\r\n")
        assert b" 100 " in hog.recv(100)
        client = subprocess.Popen(RUNNERS[language], shell=True, stdout=subprocess.PIPE, text=True)
        server.wait_for('"status":503')
    output = client.communicate(timeout=60)[0]
    assert client.returncode == 0
    assert len(re.findall(r"-128[, ]+0[, ]+115", output)) == 2, output


def run_guides(server):
    """Runs the Python of the guides in order, and gives the names that it defines."""
    names = {}
    for language, code in server.blocks("docs/guide.md") + server.blocks("docs/embeddings.md"):
        if language == "python":
            exec(code, names)
        elif code.startswith("quantd --"):
            server.stop()
            server.start(code)
    return names


def test_the_recipes_of_the_guide(server, start_server):
    names = run_guides(server)
    result, index, embeddings = names["result"], names["index"], names["embeddings"]
    assert (result["output"].tolist(), result["output_min"], result["output_max"]) == ([-128, 0, 115], -10, 9.921875)
    assert names["recall"] > 0.95
    assert (names["loss"]["bits_per_value"], round(names["loss"]["sqnr_db"])) == (4.625, 21)
    assert names["query"].tobytes() == index[7].tobytes()
    assert names["distances"].argmin() == 7
    error = abs(names["restored"] - names["weights"]).max(axis=(1, 2, 3))
    assert (error <= names["tensors"]["scale"] * 0.5001).all()

    parts = []
    for replica, rows in zip(
        [server, start_server("--profiles profiles --isa scalar")], np.split(embeddings, [1234]), strict=True
    ):
        np.save("rows.npy", rows)
        parts.append(replica.post_file("/v1/quantize?profile=search&format=raw", "rows.npy"))
    assert b"".join(parts) == index.tobytes()


def test_the_helper_sends_more_ranges_than_a_url_holds(server):
    peaks = np.linspace(1, 2, 4096)
    reply = run_guides(server)["quantize"](peaks[None], T="quint8", axis=1, min_range=-peaks, max_range=peaks)
    assert (reply["output"] == 255).all() and (reply["output_max"] == np.float32(peaks)).all()


def test_parquet_and_arrow_are_sent_to_a_recipe_that_works(server):
    names = run_guides(server)
    table = pyarrow.table({"id": range(50), "embedding": list(names["embeddings"][:50])})
    pyarrow.parquet.write_table(table, "documents.parquet")
    for file, writer in ("stream", pyarrow.ipc.new_stream), ("file", pyarrow.ipc.new_file):
        with writer(file, table.schema) as out:
            out.write_table(table)
    for file in "documents.parquet", "stream", "file":
        with pytest.raises(subprocess.CalledProcessError) as refusal:
            server.post_file("/v1/quantize?T=qint8", file)
        assert b"From Parquet or Arrow" in refusal.value.output
    assert pyarrow.ipc.open_stream("stream").read_all() == pyarrow.ipc.open_file("file").read_all() == table

    exec(re.search(r"^# (pyarrow.*)", (TOP / "docs/embeddings.md").read_text(), re.MULTILINE)[1], names)
    assert pyarrow.parquet.read_table("coded.parquet")["codes"].to_pylist() == names["index"][:50].tolist()


def test_the_calls_that_show_their_reply(server):
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    pages = "README.md", "docs/guide.md", "docs/embeddings.md"
    examples = [code for page in pages for _, code in server.blocks(page) if "\n# {" in code]
    assert len(examples) == 4
    for calls in examples:
        output = subprocess.check_output(["sh", "-ec", calls], text=True, env=dict(os.environ, PATH=path))
        assert output.startswith(re.search(r"^# (.*)\.\.\.", calls, re.MULTILINE)[1])
    assert safetensors.numpy.load_file("codes.safetensors")["output"].tobytes() == bytes.fromhex("1032547698badcfe")


def options_in_help(command):
    text = subprocess.check_output([QUANTD, *command.split(), "--help"], text=True)
    assert text.startswith(f"Usage: quantd {command}") and text.count("Usage") == 1
    return re.findall(r"^  (--\S+) ", text, re.MULTILINE)


def test_each_help_is_of_its_own_command_and_the_manual_page_has_all():
    assert set(options_in_help("")) & set(options_in_help("convert")) == {"--threads", "--isa"}
    assert options_in_help("measure") == options_in_help("compare") == ["--text", "--threads"]
    page = (QUANTD.parent / "quantd.1").read_text().replace("\\-", "-")
    assert [name for command in COMMANDS for name in options_in_help(command) if f"B{name}\\" not in page] == []


def test_the_manual_names_every_option_parameter_and_metric(server):
    running, api, models = ((TOP / f"docs/{page}.md").read_text() for page in ("running", "api", "models"))
    models += (TOP / "docs/gguf.md").read_text() + (TOP / "docs/quality.md").read_text()
    options = [name for command in COMMANDS for name in options_in_help(command)]
    metrics = re.findall(r"# TYPE (\w+)", server.curl("/metrics").decode())
    parameters = [p["name"] for p in server.get_json("/openapi.json")["components"]["parameters"].values()]
    assert options and metrics and parameters
    assert [name for name in options + metrics if f"`{name}" not in running + models] == []
    assert [name for name in parameters if f"`{name}" not in api + models] == []


@pytest.mark.parametrize("format", ["raw", "json", "jsonl", "npy", "safetensors", "many"])
def test_the_load_script_passes_a_good_server_and_fails_a_refusing_one(start_server, format):
    def load(server):
        command = [TOP / "tests/load/load.sh", "-u", server.url, "-f", format, "-s", "1000", "-n", "20"]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    good, refusing = load(start_server()), load(start_server("--max-body 1K"))
    assert good.returncode == 0 and "20 right of 20" in good.stdout
    assert refusing.returncode == 1 and "20 with status 413" in refusing.stdout


def test_the_load_script_sends_a_users_own_query_token_and_body(start_server):
    Path("tokens").write_text('se"cr\\et\n')
    np.save("my rows.NPY.npy", np.float32([[1, 2], [3, 4]]))
    server = start_server("--token-file tokens")

    def load(query, token='se"cr\\et'):
        command = [TOP / "tests/load/load.sh", "-u", server.url, "-t", token, "-q", query, "-b", "my rows.NPY.npy"]
        return subprocess.run([*command, "-n", "20"], capture_output=True, text=True, check=False)

    assert "20 right of 20" in load("T=qint8&mode=SCALED&name=a b").stdout
    assert "20 right of 20" in load("evaluate?T=qint8").stdout
    assert "status 401" in load("T=qint8", token="other").stderr
    refused = load("T=qint8&axis=2&format=json")
    assert refused.returncode == 1 and "axis is 2" in refused.stderr


def test_a_state_dict_goes_there_and_back_as_the_guide_shows(server):
    names = run_guides(server)
    sent, back = names["state"], names["restored_state"]
    assert {name: (x.shape, x.dtype) for name, x in sent.items()} == {n: (x.shape, x.dtype) for n, x in back.items()}
    assert back["steps"] == sent["steps"] and abs(back["weight"] - sent["weight"]).max() < 0.001
