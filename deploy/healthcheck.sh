#!/bin/bash
# The image's health check. It has no curl, so bash makes the request; under TLS it only connects.
# Where several servers run, name one: healthcheck.sh /proc/PID
set -eu
address=${QUANTD_LISTEN:-127.0.0.1:8080} certificate=${QUANTD_TLS_CERT:-}

# The server's options win over its variables, and may be shortened, as in --lis or --tls-c.
for process in ${1:-/proc/[0-9]*}; do
    [ "$(cat "$process/comm" 2>/dev/null)" = quantd ] || continue
    previous=
    while read -r word; do
        case $previous in
        --li*) address=$word ;;
        --tls-c*) certificate=$word ;;
        esac
        previous=$word
    done < <(tr '\0=' '\n' <"$process/cmdline")
    break
done

# bash cannot connect to a Unix socket, but its file is there only while the server accepts.
case $address in
unix:* | /* | .*) exec test -S "${address#unix:}" ;;
esac

host=${address%:*}
exec 3<>"/dev/tcp/${host//[][]/}/${address##*:}"
[ -z "$certificate" ] || exit 0
printf 'GET /healthz HTTP/1.0\r\n\r\n' >&3
read -r _ status _ <&3
[ "$status" = 200 ]
