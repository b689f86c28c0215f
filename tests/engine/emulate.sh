#!/bin/sh
# Runs the kernels that this machine's CPU may lack, each against the scalar reference:
# NEON under QEMU, and AVX-512 on SIMDe's portable intrinsics, since QEMU has no AVX-512.
# Then checks that build/quantd picks the scalar kernels on x86-64 CPUs without AVX, F16C, FMA or BMI1.
set -eu
cd "$(dirname "$0")/../.."
deploy/packages.sh qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross libsimde-dev
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
set -- -std=c11 -D_GNU_SOURCE -I. -Wall -Wextra -Werror -ffp-contract=off -fno-math-errno -fno-trapping-math \
    tests/engine/emulated.c tests/engine/compare_kernels.c tests/engine/numbers.c engine/kernels/isa.c engine/kernels/scalar.c -lm

aarch64-linux-gnu-gcc -O2 -fvect-cost-model=dynamic -static -DHAVE_NEON engine/kernels/neon.c "$@" -o "$work/neon"
qemu-aarch64 "$work/neon" neon

# As on an AMD CPU, whose loops differ a little. The suite tries those of the CPU that it runs on.
gcc -Og -Wno-psabi '-D__builtin_cpu_is(vendor)=1' -DHAVE_AVX512 -Itests/engine/simde engine/kernels/avx512.c "$@" -o "$work/avx512"
"$work/avx512" avx512

qemu-x86_64 -cpu Nehalem build/quantd --version | grep -x 'instruction sets: scalar'
qemu-x86_64 -cpu Haswell,-fma build/quantd --version 2>/dev/null | grep -x 'instruction sets: scalar'
qemu-x86_64 -cpu Haswell,-f16c build/quantd --version 2>/dev/null | grep -x 'instruction sets: scalar'
qemu-x86_64 -cpu Haswell,-bmi1,-bmi2 build/quantd --version 2>/dev/null | grep -x 'instruction sets: scalar'
