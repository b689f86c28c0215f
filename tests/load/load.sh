#!/bin/sh
# Load-tests a quantd deployment with curl 7.68 or later, and checks every reply.
set -eu
export LC_ALL=C

usage() {
    cat <<EOF
usage: load.sh [-u URL] [-t TOKEN] [-q QUERY] [-b FILE] [-f FORMAT] [-s VALUES] [-c CONCURRENCY] [-n REQUESTS]
  -u  the server (default http://127.0.0.1:8080)
  -t  a bearer token (default QUANTD_TOKEN, which other users of the machine cannot see)
  -q  a query of your own for quantize, such as profile=search; or OPERATION?QUERY
  -b  a body of your own, in the format of -f or else of its name's ending
  -f  raw, json, jsonl, npy or safetensors (default raw); or many, for tensors of 768 values in one call
  -s  float32 values in each request (default 768)
  -c  requests at once, up to 300 (default 8)
  -n  requests in all (default 2000)
With -q or -b, each reply must equal that of a first request, which is sent alone.
It exits with 1 if any request fails or any reply is wrong.
EOF
    exit "$1"
}

url=http://127.0.0.1:8080 token=${QUANTD_TOKEN:-} query='' body='' format='' values=768 concurrency=8 requests=2000
while getopts u:t:q:b:f:s:c:n:h option; do
    case $option in
    u) url=${OPTARG%/} ;;
    f) format=$(echo "$OPTARG" | tr '[:upper:]' '[:lower:]') ;;
    t) token=$OPTARG ;;
    q) query=${OPTARG#\?} ;;
    b) body=$OPTARG ;;
    s) values=$OPTARG ;;
    c) concurrency=$OPTARG ;;
    n) requests=$OPTARG ;;
    h) usage 0 ;;
    *) usage 2 >&2 ;;
    esac
done
[ $OPTIND -gt $# ] || usage 2 >&2
for number in "$values" "$concurrency" "$requests"; do
    case $number in
    '' | 0* | *[!0-9]*) echo "load.sh: '$number' is not a whole number above 0" >&2 && usage 2 >&2 ;;
    esac
done
[ "$concurrency" -le 300 ] || usage 2 >&2

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
[ -z "$body" ] || cp -- "$body" "$work/body"
cd "$work"

if [ -z "$format" ]; then
    format=$(printf %s "${body##*.}" | tr '[:upper:]' '[:lower:]')
    case $format in json | jsonl | npy | safetensors) ;; *) format=raw ;; esac
fi
case $format in
raw) type=octet-stream ;;
json | jsonl) type=$format ;;
npy | safetensors) type=x-$format ;;
many) type=x-safetensors ;;
*) usage 2 >&2 ;;
esac
target=${query:-'T=quint8&min_range=0&max_range=255'}
[ "$format" != many ] || target="$target&tensors=*"
case $target in *\?*) target=${target#/v1/} ;; *) target="quantize?$target" ;; esac

# The tensor counts from 0 to 255 over and over. In the range [0, 255] each value is its own code.
little_endian() { # NUMBER BYTES
    for shift in 0 8 16 24 32 40 48 56; do
        [ "$shift" -lt $(($2 * 8)) ] || break
        byte=$(($1 >> shift & 255))
        printf '%b' "\\0$((byte / 64))$((byte / 8 % 8))$((byte % 8))"
    done
}
ramp() { # BYTES-EACH: 1 for codes, 4 for floats
    i=0 power=0
    while [ $i -lt 256 ]; do
        [ $((i >> power)) -lt 2 ] || power=$((power + 1))
        float_bits=$((i ? (126 + power << 23) + (i << 23 - power) : 0))
        little_endian $(($1 == 1 ? i : float_bits)) "$1"
        i=$((i + 1))
    done >ramp
    while [ "$(wc -c <ramp)" -lt $((values * $1)) ]; do
        cat ramp ramp >longer && mv longer ramp
    done
    head -c $((values * $1)) ramp
}
list() { # SUFFIX of each number
    awk -v n="$values" -v suffix="$1" 'BEGIN { for (i = 0; i < n; i++) printf "%s%d%s", i ? "," : "[", i % 256, suffix; printf "]" }'
}

make_body() {
    case $format in
    raw) ramp 4 ;;
    json | jsonl) list .03125 ;;
    npy)
        header="{'descr': '<f4', 'fortran_order': False, 'shape': ($values,)}"
        printf '\223NUMPY\1\0' && little_endian ${#header} 2 && printf %s "$header" && ramp 4
        ;;
    *)
        header=$(awk -v n="$values" -v format="$format" 'BEGIN {
            width = format == "many" ? 768 : n
            for (i = 0; i < n; i += width) {
                count = n - i < width ? n - i : width
                printf "%s\"input%s\":{\"dtype\":\"F32\",\"shape\":[%.0f],\"data_offsets\":[%.0f,%.0f]}", i ? "," : "{", i ? i / width : "", count, 4 * i, 4 * (i + count)
            }
            printf "}" }')
        little_endian ${#header} 8 && printf %s "$header" && ramp 4
        ;;
    esac
}
[ -n "$body" ] || make_body >body

config_string() { # TEXT, as curl reads it in quotes
    printf %s "$1" | tr -d '\r\n' | sed 's/[\\"]/\\&/g'
}
send_batch() { # COUNT; prints "STATUS SECONDS FILE" for each request
    {
        [ -z "$token" ] || printf 'oauth2-bearer = "%s"\n' "$(config_string "$token")"
        seq "$1" | address=$(config_string "$url/v1/$target" | sed 's/ /%20/g') \
            awk '{ print "url = \"" ENVIRON["address"] "\"\noutput = reply." $1 }'
    } | curl --config - --silent --no-progress-meter --globoff --max-time 300 --parallel --parallel-immediate \
        --parallel-max "$concurrency" -H "Content-Type: application/$type" -H Expect: --data-binary @body \
        --write-out '%{http_code} %{time_total} %{filename_effective}\n' || true
}

# The codes start a JSON reply, and end any other.
if [ -n "$query$body" ]; then
    codes_of='tail' status=$(send_batch 1 | cut -d ' ' -f 1)
    [ "$status" = 200 ] || { echo "load.sh: the first request got status $status: $(cat reply.1 2>/dev/null)" >&2 && exit 1; }
    cat reply.1
elif [ "$format" = json ] || [ "$format" = jsonl ]; then
    codes_of='head' && printf '{"output":' && list ''
else
    codes_of='tail' && ramp 1
fi >expected

check_batch() { # adds "OUTCOME SECONDS" to the results; replies with one checksum share one check
    cksum reply.* >sums 2>/dev/null || true
    sort -u -k 1,2 sums | while read -r sum size file; do
        if $codes_of -c "$(wc -c <expected)" "$file" | cmp -s - expected; then echo "$sum $size"; fi
    done >right
    awk 'FILENAME == "right" { right[$1, $2] = 1 }
        FILENAME == "sums" { is_right[$3] = ($1, $2) in right }
        FILENAME == "timings" { print $1 == "000" ? "no_reply" : $1 != 200 ? $1 : is_right[$3] ? "ok" : "wrong", $2 }' right sums timings >>results
    rm -f reply.*
}

# Replies are checked between batches, off the clock. A batch keeps about 256 MB of them on disk.
batch=$((256000000 / ($(wc -c <body) + $(wc -c <expected) + 1)))
batch=$((batch > 1000 ? 1000 : batch < concurrency ? concurrency : batch))
sent=0 nanoseconds=0
while [ $sent -lt "$requests" ]; do
    count=$((requests - sent < batch ? requests - sent : batch))
    start=$(date +%s%N)
    send_batch $count >timings
    nanoseconds=$((nanoseconds + $(date +%s%N) - start)) sent=$((sent + count))
    check_batch
    printf '\r%d of %d requests' $sent "$requests" >&2
done
echo >&2

sort -k 2 -g results | awk -v requests="$requests" -v nanoseconds=$nanoseconds -v bytes="$(wc -c <body)" '
    function percentile(p) { return 1000 * times[int((ok * p + 99) / 100)] }
    $1 == "ok" { times[++ok] = $2; next }
    { errors[$1]++ }
    END {
        printf "%d right of %d, %.1f requests/s, %.3f GB/s\n", ok, requests, 1e9 * ok / nanoseconds, ok * bytes / nanoseconds
        if (ok)
            printf "p50 %.2f ms, p95 %.2f ms, p99 %.2f ms\n", percentile(50), percentile(95), percentile(99)
        for (status in errors)
            printf "errors: %d with status %s\n", errors[status], status
        exit ok != requests
    }'
