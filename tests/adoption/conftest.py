import contextlib
import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

TOP = Path(__file__).resolve().parents[2]
QUANTD = Path(os.environ.get("QUANTD", TOP / "build/quantd")).resolve()
LLAMA = Path(os.environ.get("LLAMA", TOP / "build/llama"))  # where llama.cpp is installed


class Server:
    """The real binary, on a loopback port that it keeps across restarts."""

    def __init__(self, folder, options):
        self.folder, self.address = folder, "127.0.0.1:0"
        self.start(f"quantd {options}")

    def start(self, command):
        self.log = self.folder / f"{id(self)}.log"
        environment = dict(os.environ, QUANTD_LISTEN=self.address, PATH=f"{QUANTD.parent}:{os.environ['PATH']}")
        with self.log.open("w") as log:
            self.process = subprocess.Popen(f"exec {command}", shell=True, stderr=log, env=environment, cwd=self.folder)
        self.url = self.wait_for(r'"url":"(.*?)"')[1]
        self.address = self.url.removeprefix("http://")

    def wait_for(self, pattern):
        for _ in range(1200):
            if found := re.search(pattern, self.log.read_text()):
                return found
            time.sleep(0.05)
        pytest.fail(f"no {pattern} in {self.log.read_text()}")

    def stop(self):
        self.process.terminate()
        assert self.process.wait(60) == 0

    def blocks(self, page):
        """A page's code as (language, text), changed in nothing but the server's address."""
        text = (TOP / page).read_text().replace("localhost:8080", self.address)
        return re.findall(r"^```(\w+)\n(.*?)^```", text, re.MULTILINE | re.DOTALL)

    def curl(self, path, *arguments):
        return subprocess.check_output(
            ["curl", "-sS", "--fail-with-body", self.url + path, *arguments], cwd=self.folder
        )

    def post_file(self, path, file):
        return self.curl(path, "--data-binary", f"@{file}")

    def get_json(self, path):
        return json.loads(self.curl(path))


@pytest.fixture
def start_server(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with contextlib.ExitStack() as stack:

        def start(options=""):
            server = Server(tmp_path, options)
            stack.callback(server.stop)
            return server

        yield start


@pytest.fixture
def server(start_server):
    return start_server()
