#!/bin/sh
# Installs what is missing, builds quantd, and runs its tests.
set -eu
cd "$(dirname "$0")/.."

deploy/build.sh libcriterion-dev libcurl4-openssl-dev openssl curl jq
make --no-print-directory -C build -j"$(nproc)" check
