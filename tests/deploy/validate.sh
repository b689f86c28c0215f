#!/bin/sh
# Checks each file in deploy/ with its own tool. Needs build/quantd, and on the PATH: haproxy, promtool,
# docker-compose, systemd-analyze, openssl, etcd, kube-apiserver and kubectl.
set -eu
top=$(cd "$(dirname "$0")/../.." && pwd)
work=$(mktemp -d)
api='' etcd=''
trap 'kill -KILL $api $etcd 2>/dev/null; rm -rf "$work"' EXIT
cd "$work"

LISTEN=127.0.0.1:8080 REPLICA_1=127.0.0.1:8081 REPLICA_2=127.0.0.1:8082 haproxy -c -f "$top/deploy/haproxy.cfg"

# This needs Prometheus's own build of promtool. Debian's lacks Kubernetes discovery, and fails here.
promtool check config --syntax-only "$top/deploy/prometheus.yaml"

docker-compose -f "$top/deploy/compose.yaml" config --quiet
echo "compose.yaml is valid"

# It only warns of an unknown key, so any output counts as a failure.
sed "s|/usr/local/bin|$top/build|" "$top/deploy/quantd.service" >quantd.service
complaints=$(systemd-analyze verify ./quantd.service 2>&1 || echo failed)
[ -z "$complaints" ] || { echo "$complaints"; exit 1; }
echo "quantd.service is valid"

openssl genrsa -out key.pem 2048 2>/dev/null
echo 'secret,admin,admin,system:masters' >tokens.csv
etcd --data-dir etcd --listen-client-urls http://127.0.0.1:23790 --advertise-client-urls http://127.0.0.1:23790 \
    --listen-peer-urls http://127.0.0.1:23800 >etcd.log 2>&1 &
etcd=$!
kube-apiserver --etcd-servers http://127.0.0.1:23790 --bind-address 127.0.0.1 --secure-port 26443 \
    --advertise-address 127.0.0.1 --endpoint-reconciler-type none --cert-dir certs \
    --token-auth-file tokens.csv --service-account-issuer https://localhost \
    --service-account-key-file key.pem --service-account-signing-key-file key.pem >api.log 2>&1 &
api=$!
kube() {
    kubectl --kubeconfig /dev/null --cache-dir cache -s https://127.0.0.1:26443 --token secret --insecure-skip-tls-verify "$@"
}
tries=60
until kube get --raw /readyz >/dev/null 2>&1; do
    [ $((tries -= 1)) -gt 0 ] || { tail api.log; exit 1; }
    sleep 1
done
kube label namespace default pod-security.kubernetes.io/warn=restricted
kube apply --dry-run=server --validate=strict --warnings-as-errors -f "$top/deploy/kubernetes.yaml"
kube create --dry-run=server --validate=strict --warnings-as-errors -f "$top/deploy/convert-job.yaml"
