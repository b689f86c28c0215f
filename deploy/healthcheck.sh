#!/bin/bash
# The image's health check. It has no curl, so bash makes the request; under TLS it only connects.
set -eu
address=${QUANTD_LISTEN:-127.0.0.1:8080}
host=${address%:*}
exec 3<>"/dev/tcp/${host//[][]/}/${address##*:}"
[ -z "${QUANTD_TLS_CERT:-}" ] || exit 0
printf 'GET /healthz HTTP/1.0\r\n\r\n' >&3
read -r _ status _ <&3
[ "$status" = 200 ]
