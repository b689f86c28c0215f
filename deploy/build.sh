#!/bin/sh
# Installs what the build needs and any packages named, and then builds build/quantd.
set -eu
cd "$(dirname "$0")/.."

deploy/packages.sh gcc g++ make autoconf automake pkg-config libmicrohttpd-dev libgnutls28-dev libcjson-dev libpcre2-dev libyaml-dev zlib1g-dev "$@"
[ -f configure ] || autoreconf -fi
if [ -f config.status ]; then
    echo "This folder is configured for a build in place. Use make here, or run make distclean first." >&2
    exit 1
fi
mkdir -p build
cd build
../configure --quiet
make --no-print-directory -j"$(nproc)"
