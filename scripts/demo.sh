#!/bin/bash
# The main job, two experiments and the cause of a stall, on one screen.
#   demo.sh BUILD_FOLDER [machine|own|affinity]
set -euo pipefail

out=$1/demo
scope=${2:-}
PATH=$(realpath "$1"):$PATH
mkdir -p "$out"
rm -f "$out"/*.{json,html,svg} # a run under sudo leaves files that its user cannot write

step() { printf '\n== %s\n' "$*"; }
# These pick from a result's text. The reports have the rest.
verdict() { sed '/^(quietcore /,$d'; }
latency_table() { sed -n '/^Latency$/,/^$/{/^Latency$/d;/^$/d;p}'; }
fail() { echo "make demo: $*" >&2 && exit 1; }

[[ $scope =~ ^(|machine|own|affinity)$ ]] || fail "ISOLATE must be machine, own or affinity."
[[ $(quietcore status --json 2>/dev/null) != *'"up": true'* ]] ||
	fail "partitions are up already. Run 'sudo quietcore teardown' first."
worker=$(quietcore plan --scope own | awk '$1 == "worker" { sub(/,$/, "", $3); print $3 }')

if [[ $scope == machine || $scope == own ]]; then
	quietcore run --isolate "$scope" --quiet -- true || fail "scope $scope cannot be had here."
elif [[ -z $scope ]] && why=$(quietcore run --isolate own --quiet -- true 2>&1); then
	scope=own
elif [[ -z $scope ]]; then
	scope=affinity
	((EUID == 0)) || why="that needs root."
	echo "Cpusets cannot be made here: ${why#quietcore: }"
fi
case $scope in
machine) echo "Using scope machine: everything that can move leaves the worker's CPUs." ;;
own) echo "Using scope own: two cpusets for our own children. Nothing else is moved." ;;
affinity) echo "Using plain affinity: no cpusets, and nothing else is moved." ;;
esac
[[ $scope == machine ]] || echo "For the full thing: sudo make demo ISOLATE=machine"
isolate=(--isolate "$scope")
[[ $scope != affinity ]] || isolate=()

work=(quietcore measure work --duration 4s --worker-cpus "$worker"
	--load 'quietcore prog --threads 4 --iterations 400000000')
step "1/4 A worker beside a noisy program: first sharing CPUs, then apart"
"${work[@]}" --load-cpus "$worker" --output "$out/sharing.json" >/dev/null
"${work[@]}" "${isolate[@]}" --output "$out/apart.json" >/dev/null
quietcore report "$out/sharing.json" "$out/apart.json" --output "$out/main.html" | verdict

step "2/4 What a migration costs"
quietcore experiment migrate --budget 6s --output "$out/migrate.json" --output "$out/migrate.html" | verdict ||
	(($? == 2)) # one physical core is too few for it, as it has just said

step "3/4 What placement gains, and its price"
placement=$(quietcore experiment placement --duration 3s --rounds 2 "${isolate[@]}" \
	--output "$out/placement.json" --output "$out/placement.svg" --output "$out/report.html")
verdict <<<"$placement"
latency_table <<<"$placement"

step "4/4 Why a program stalls: sha256sum, with gzip on the same CPU"
pinned=(quietcore run --cpus "${worker##*[,-]}" --exec --)
"${pinned[@]}" gzip </dev/zero >/dev/null &
rival=$!
"${pinned[@]}" sha256sum /dev/zero &
patient=$!
trap 'kill "$rival" "$patient"' EXIT
quietcore explain "$patient" --duration 2s --output "$out/explain.html" 2>&1 | grep -v '^quietcore: watching' | verdict

printf '\nAlso in %s: main.html, migrate.html and explain.html.\nThe HTML report is %s\n' "$out" "$out/report.html"
