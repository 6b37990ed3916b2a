#!/bin/sh
# Puts everything back, perf_event_paranoid too.
exec "$(dirname "$(readlink -f "$0")")/quietcore.sh" teardown "$@"
