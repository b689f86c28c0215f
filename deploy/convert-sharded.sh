#!/bin/bash
# Writes the folder that `quantd convert` would, by sending a model's shards to replicas in parallel.
# It needs curl and jq. Each shard goes twice: for its report, and for its conversion.
set -euo pipefail
export LC_ALL=C

usage() {
    cat >&2 <<'END'
Usage: convert-sharded.sh [-j AT_ONCE] MODEL_FOLDER NEW_FOLDER QUERY URL...
  as in: convert-sharded.sh model model-w4 'scheme=W4A16&method=mse' http://a:8080 http://b:8080
It sends two shards at once for each URL, unless -j says otherwise. QUANTD_TOKEN is the bearer token.
END
    exit 2
}

fail() {
    echo "convert-sharded.sh: $*" >&2
    exit 1
}

at_once=
if [ "${1:-}" = -j ] && [ $# -ge 2 ]; then
    at_once=$2
    shift 2
fi
[ $# -ge 4 ] || usage
source=$1 target=${2%/} query=$3
urls=("${@:4}")
at_once=${at_once:-$((2 * ${#urls[@]}))}
index=model.safetensors.index.json

if [ -e "$target" ] || [ -L "$target" ]; then
    fail "$target exists already; name a new folder, or remove it"
fi
[ -f "$source/config.json" ] || fail "$source has no config.json"
jq -e '.quantization_config == null' "$source/config.json" >/dev/null || fail "the model is quantized already"
if [ -f "$source/model.safetensors" ]; then
    shards=(model.safetensors) index=
elif [ -f "$source/$index" ]; then
    mapfile -t shards < <(jq -r '[.weight_map[]] | unique[]' "$source/$index")
    [ ${#shards[@]} -gt 0 ] || fail "$index lists no shard"
else
    fail "$source has neither model.safetensors nor $index"
fi
for shard in "${shards[@]}"; do
    [[ $shard != */* && $shard == *.safetensors ]] || fail "$index points outside the folder, to $shard"
    [ -f "$source/$shard" ] || fail "the shard $shard is missing from $source"
done

work=$(mktemp -d "$(dirname "$target")/.quantd-partial-XXXXXX")
new=$work/new
mkdir "$new"
clean_up() {
    mapfile -t running < <(jobs -pr)
    [ ${#running[@]} = 0 ] || kill "${running[@]}" 2>/dev/null || true
    wait
    rm -rf "$work"
}
trap clean_up EXIT
# In a file, so that the token is not in the list of processes.
printf '%s\n' "${QUANTD_TOKEN:+Authorization: Bearer $QUANTD_TOKEN}" >"$work/headers"

# post NUMBER FORMAT OUTPUT: a busy or absent replica passes the shard on to the next.
post() {
    local try status
    for ((try = 0; try < 120; try++)); do
        rm -f "$3"
        curl -gs -X POST -T - -H "@$work/headers" -H "Content-Length: $(wc -c <"$source/${shards[$1]}")" \
            -H 'Transfer-Encoding:' -o "$3" -w '%{http_code} %{exitcode}' \
            "${urls[($1 + try) % ${#urls[@]}]}/v1/quantize_checkpoint?$query&format=$2" \
            <"$source/${shards[$1]}" >"$work/$1.status" &
        wait $! || true
        status=$(<"$work/$1.status")
        case $status in
        '200 0') return ;;
        *' 23') fail "cannot write $3; is the disk full?" ;;
        4*' 0' | '500 0') fail "${shards[$1]}: $(jq -r .error "$3" 2>/dev/null || echo "status ${status% *}")" ;;
        esac
        [ $(((try + 1) % ${#urls[@]})) != 0 ] || sleep 1
    done
    fail "${shards[$1]}: no replica took it in $try tries"
}

convert_shard() {
    trap 'kill $! 2>/dev/null; exit 1' TERM
    post "$1" json "$work/$1.report"
    post "$1" safetensors "$new/${shards[$1]}"
    local length
    length=$(od -An -N8 -tu8 "$new/${shards[$1]}")
    head -c $((8 + length)) "$new/${shards[$1]}" | tail -c +9 |
        jq --arg shard "${shards[$1]}" 'del(.__metadata__) | map_values($shard)' >"$work/$1.map"
}

pending=() reports=() maps=()
for number in "${!shards[@]}"; do
    if [ ${#pending[@]} -ge "$at_once" ]; then
        wait "${pending[0]}"
        pending=("${pending[@]:1}")
    fi
    convert_shard "$number" &
    pending+=($!) reports+=("$work/$number.report") maps+=("$work/$number.map")
done
for job in "${pending[@]}"; do
    wait "$job"
done

# A shard lists a head that it lacks as ignored, though another shard may have converted it.
jq -s '(map(.tensors[]) | sort_by(.name)) as $tensors
    | (map(.squared_signal) | add) as $signal | (map(.squared_error) | add) as $error
    | (map(.quantization_config.ignore[]) | unique) as $ignored
    | .[0] + {bytes_in: map(.bytes_in) | add, bytes_out: map(.bytes_out) | add,
              sqnr_db: (if $error > 0 then ($signal / $error | log10 * 10000 | round) / 1000 else null end),
              squared_signal: $signal, squared_error: $error, tensors: $tensors}
    | .quantization_config.ignore = $ignored - [$tensors[] | select(.converted) | .name | rtrimstr(".weight")]' \
    "${reports[@]}" >"$new/quantd_report.json"
jq -e 'any(.tensors[]; .converted)' "$new/quantd_report.json" >/dev/null || fail "the model has nothing to convert"

# As text, since jq would turn 1.0 into 1, and Python cares.
jq -jRs --slurpfile report "$new/quantd_report.json" 'ltrimstr("\ufeff") | sub("^\\s+"; "") | sub("\\s*}\\s*\\z"; "")
    | . + (if . == "{" then "" else "," end) + "\n  \"quantization_config\": \($report[0].quantization_config)\n}\n"' \
    "$source/config.json" >"$new/config.json"
if [ -n "$index" ]; then
    jq -s --slurpfile old "$source/$index" --slurpfile report "$new/quantd_report.json" \
        '{metadata: (($old[0].metadata // {} | del(.total_size)) + {total_size: $report[0].bytes_out}), weight_map: add}' \
        "${maps[@]}" >"$new/$index"
    missing=$(jq -rs --slurpfile old "$source/$index" '($old[0].weight_map | keys) - [.[0].tensors[].name] | .[0] // empty' \
        "$new/quantd_report.json")
    [ -z "$missing" ] || fail "the index lists tensor $missing, which no shard has"
fi

while IFS= read -r -d '' file; do
    case $file in
    *.bin | *.pt | *.pth | *.ckpt | *.h5 | *.msgpack | *.onnx | *.onnx_data | *.gguf | *.ot | *.tflite) continue ;;
    *.mlmodel | *.npz | *.pb | *.keras | *.nemo | *.index.json) continue ;;
    */*) mkdir -p "$new/${file%/*}" ;;
    *.safetensors | config.json | quantd_report.json) continue ;;
    esac
    cat "$source/$file" >"$new/$file"
done < <(find -L "$source" -mindepth 1 -name '.*' -type d -prune -o -type f -printf '%P\0')

mv -T "$new" "$target"
jq -r '"\(.scheme): \(.bytes_in) bytes to \(.bytes_out), with an SQNR of \(.sqnr_db) dB"' "$target/quantd_report.json"
