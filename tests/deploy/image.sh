#!/bin/sh
# Builds the Dockerfile and runs the image, with no Docker engine and no registry. Run it as root.
# The container shares this machine's network, and listens on 127.0.0.1:18089.
# It also sees this machine's processes, so no other quantd may be running.
set -eu
cd "$(dirname "$0")/../.."
deploy/packages.sh buildah debootstrap curl
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
builder() {
    buildah --root "$work/storage" --runroot "$work/run" --storage-driver vfs "$@"
}

debootstrap --variant=minbase bookworm "$work/root" >/dev/null
base=$(builder from scratch)
builder add --quiet "$base" "$work/root" / >/dev/null
builder commit --quiet "$base" localhost/base >/dev/null
builder bud --quiet --isolation chroot --pull-never --format docker --build-arg BASE=localhost/base -t localhost/quantd .

container=$(builder from --pull-never localhost/quantd)
inside() {
    builder run --isolation chroot --env QUANTD_LISTEN=127.0.0.1:18089 "$container" "$@"
}
[ "$(inside id -u)" = 65532 ]
inside sh -c '! command -v gcc'
if inside quantd-healthcheck 2>/dev/null; then
    echo "the health check passes with no server" >&2
    exit 1
fi

builder copy --quiet --chown 65532 "$container" tests/stored/source /model >/dev/null
inside quantd convert /model /tmp/converted --scheme W4A16 | grep '1 tensors converted'

inside sh -c 'echo $$; exec quantd' >"$work/pid" &
runner=$!
reply=$(curl -s --retry 30 --retry-delay 1 --retry-connrefused 127.0.0.1:18089/v1/quantize \
    -d '{"input": [-10, 0, 9], "T": "qint8", "mode": "SCALED"}')
inside quantd-healthcheck && healthy=yes || healthy=no
kill "$(cat "$work/pid")"
wait $runner

echo "$reply" | grep -F '{"output":[-128,0,115],"output_min":-10,"output_max":9.921875,'
[ "$healthy" = yes ]
echo "the image converts, quantizes, passes its health check and stops with status 0"
