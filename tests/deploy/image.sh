#!/bin/sh
# Builds the Dockerfile and runs both of its targets, with no Docker engine and no registry.
# Run it as root, with micromamba on the path.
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
builder add --quiet "$base" /etc/ssl/certs/ca-certificates.crt /trusted.crt >/dev/null # for a network that has its own
builder config --env MAMBA_SSL_VERIFY=/trusted.crt "$base"
builder commit --quiet "$base" localhost/base >/dev/null
mamba=$(builder from scratch)
builder add --quiet "$mamba" "$(command -v micromamba)" /bin/micromamba >/dev/null
builder commit --quiet "$mamba" localhost/micromamba >/dev/null
build() {
    builder bud --quiet --layers --isolation chroot --pull-never --format docker \
        --build-arg BASE=localhost/base --build-arg MICROMAMBA=localhost/micromamba "$@" .
}
build -t localhost/quantd
build -t localhost/quantd-measure --target measure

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

container=$(builder from --pull-never localhost/quantd-measure)
builder copy --quiet --chown 65532 "$container" tests/oracle/gguf/qwen3 /model >/dev/null
builder copy --quiet --chown 65532 "$container" README.md /text >/dev/null
inside quantd measure /model /tmp/stats --text /text
inside quantd convert /model /tmp/small --size 30K --importance /tmp/stats
inside quantd compare /model /tmp/small --text /text | grep 'KL divergence'
inside sh -c 'echo $$; exec quantd' >"$work/pid" &
runner=$!
curl -s --retry 30 --retry-delay 1 --retry-connrefused '127.0.0.1:18089/v1/quantize?T=qint8&mode=SCALED' -d '[-10, 0, 9]' >"$work/reply"
kill "$(cat "$work/pid")"
wait $runner
grep -F '[-128,0,115]' "$work/reply"
echo "both images convert, quantize and stop with status 0, and the second measures"
