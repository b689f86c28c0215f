#!/bin/sh
# Builds quantd, starts it, shows a first quantized tensor, and serves until Ctrl-C.
# QUANTD_LISTEN chooses another address.
set -eu
cd "$(dirname "$0")/.."

deploy/build.sh curl
: >build/quantd.log
build/quantd 2>>build/quantd.log &
server=$!
trap 'kill $server 2>/dev/null; wait $server; exit' INT TERM HUP

until url=$(sed -n 's/.*"url":"\([^"]*\)".*/\1/p' build/quantd.log) && [ -n "$url" ]; do
    kill -0 $server 2>/dev/null || { cat build/quantd.log >&2; exit 1; }
    sleep 0.1
done

request='{"input": [-10, 0, 9], "T": "qint8", "mode": "SCALED"}'
printf "\n\$ curl %s/v1/quantize -d '%s'\n" "$url" "$request"
curl -sS --noproxy '*' "$url/v1/quantize" -d "$request" || true
printf '\nThe playground is at %s/ and the log in build/quantd.log. Ctrl-C stops the server.\n' "$url"
wait $server
