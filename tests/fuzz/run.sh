#!/bin/sh
# Fuzzes each parser under ASan and UBSan: run.sh SECONDS-EACH [TARGET...]. Needs clang.
set -eu
seconds=$1
shift
[ $# -gt 0 ] || set -- query json jsonl safetensors gguf npy raw
top=$(cd "$(dirname "$0")/../.." && pwd)
mkdir -p "$top/build/fuzz"
cd "$top/build/fuzz"

flags="-O1 -g -fsanitize=fuzzer-no-link,address,undefined,float-cast-overflow -fno-sanitize-recover=all"
[ -f Makefile ] || "$top/configure" -q CC=clang CXX=clang++ CFLAGS="$flags" CXXFLAGS="$flags"
# With every check in them, the vector kernels take minutes to compile. Their bounds are what matters here.
[ "$(uname -m)" != x86_64 ] || make -s -j"$(nproc)" CFLAGS="-O1 -g1 -fsanitize=address" libavx2.a libavx512.a >/dev/null
make -s -j"$(nproc)" quantd-fuzz >/dev/null

for target; do
    mkdir -p "corpus/$target"
    FUZZ_TARGET=$target FUZZ_SEEDS=corpus/$target ./quantd-fuzz "corpus/$target" -max_len=4096 \
        -max_total_time="$seconds" -timeout=20 -dict="$top/tests/fuzz/words.dict" 2>"$target.log" ||
        { tail -n 60 "$target.log"; exit 1; }
    echo "fuzz $target: $(tail -n 1 "$target.log")"
done
