#!/bin/sh
# Carves the partitions, and lets ordinary users read perf counters until teardown.
exec "$(dirname "$(readlink -f "$0")")/quietcore.sh" setup --perf-paranoid 1 "$@"
