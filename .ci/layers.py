"""Checks every #include of the product against the order of its folders, and for cycles."""

import graphlib
import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A folder may include its own files, and those of any folder on an earlier line.
LAYERS = [
    ["engine/dtype"],
    ["engine/kernels"],
    ["engine/modes"],
    ["engine"],
    ["engine/analysis", "engine/codecs"],
    ["api/base"],
    ["api/params"],
    ["api/tensor"],
    ["api/formats/member_text", "api/formats/entry_feed"],
    ["api/formats/reply"],
    ["api/formats/format"],
    ["api/formats/json", "api/formats/gguf"],
    ["api/formats"],
    ["api/model/module_names", "api/model/source"],
    ["api/model/families", "api/model/sources"],
    ["api/model/plan"],
    ["api/model/container"],
    ["api/model"],
    ["api/ops"],
    ["api"],
    ["server", "server/playground", "server/convert", "server/measure"],
    # The containers come last, so that nothing outside their folders can ask which one it has.
    ["api/model/compressed_tensors", "api/model/gguf"],
]
TOPS = ["engine", "api", "server"]
LIBRARIES = {"microhttpd.h": "server", "cjson/cJSON.h": "api", "zlib.h": "api", "pcre2.h": "api", "yaml.h": "api"}
ONLY_IN = {"llama.h": "server/measure/runner"}


def place_of(module: str) -> tuple[int, str]:
    """The rank and the name of a module's layer."""
    for name in module, str(Path(module).parent):
        for rank, folders in enumerate(LAYERS):
            if name in folders:
                return rank, name
    sys.exit(f"{module} is in no layer; add its folder to {__file__}")


def faults(root: Path) -> Iterator[str]:
    uses: dict[str, set[str]] = {}
    for top in TOPS:
        for path in sorted((root / top).rglob("*")):
            if path.suffix not in (".c", ".h", ".cc"):
                continue
            module = str(path.relative_to(root).with_suffix(""))
            for mark, name in re.findall(r'^#include ([<"])(.*)[>"]', path.read_text(), re.MULTILINE):
                if mark == "<":
                    if ONLY_IN.get(name, module) != module:
                        yield f"{path}: only {ONLY_IN[name]}.c may include {name}"
                    if LIBRARIES.get(name, top) not in (top, "api" if top == "server" else top):
                        yield f"{path}: {name} belongs to {LIBRARIES[name]}/"
                    continue
                used = name.removesuffix(".h")
                (rank, folder), (used_rank, used_folder) = place_of(module), place_of(used)
                is_sibling = used_rank == rank and used_folder != folder and top != "server"
                is_upward = TOPS.index(used.split("/")[0]) > TOPS.index(top)
                if used_rank > rank or is_sibling or is_upward:
                    yield f"{path}: {folder}/ may not include {name}"
                uses.setdefault(module, set()).update({used} - {module})
    try:
        graphlib.TopologicalSorter(uses).prepare()
    except graphlib.CycleError as error:
        yield "a cycle of includes: " + " <- ".join(error.args[1])


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or 0)
