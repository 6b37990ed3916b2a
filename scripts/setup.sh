#!/bin/sh
# Carves the partitions, and lets ordinary users read perf counters until teardown.
case " $* " in
*" --perf-paranoid"[\ =]*) ;;
*) set -- --perf-paranoid 1 "$@" ;;
esac
exec "$(dirname "$(readlink -f "$0")")/quietcore.sh" setup "$@"
