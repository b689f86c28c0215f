#!/bin/sh
# Installs what the build needs and any packages named, and then builds build/quantd.
# With --with-llama first, it also builds build/quantd-measure, which needs llama.cpp's library.
set -eu
cd "$(dirname "$0")/.."

with_llama=
if [ "${1-}" = --with-llama ]; then
    with_llama=yes
    shift
fi
deploy/packages.sh gcc g++ make autoconf automake pkg-config libmicrohttpd-dev libgnutls28-dev libcjson-dev libpcre2-dev libyaml-dev zlib1g-dev "$@"
[ -f configure ] || autoreconf -fi
if [ -f config.status ]; then
    echo "This folder is configured for a build in place. Use make here, or run make distclean first." >&2
    exit 1
fi
mkdir -p build/pkgconfig
# A library that an earlier run fetched stays in use.
export PKG_CONFIG_PATH="${PKG_CONFIG_PATH:+$PKG_CONFIG_PATH:}$PWD/build/pkgconfig"
if [ "$with_llama" ] && ! pkg-config --exists llama; then
    llama=${LLAMA_PREFIX:-$PWD/build/llama}
    if [ ! -f "$llama/lib/pkgconfig/llama.pc" ]; then
        if ! conda=$(command -v micromamba || command -v mamba || command -v conda); then
            echo "pkg-config finds no llama. Install llama.cpp's library, or micromamba, with which this script gets conda-forge's." >&2
            exit 1
        fi
        "$conda" create --yes --prefix "$llama" --override-channels --channel conda-forge 'llama.cpp>=9222=cpu*' >/dev/null
    fi
    # Only this one file, so that the service keeps the system's other libraries.
    ln -sf "$(realpath "$llama/lib/pkgconfig/llama.pc")" build/pkgconfig
fi
cd build
../configure --quiet
make --no-print-directory -j"$(nproc)"
