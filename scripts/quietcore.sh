#!/bin/sh
# Runs the checkout's quietcore, or else the installed one.
built=$(dirname "$(readlink -f "$0")")/../build/quietcore
[ -x "$built" ] && exec "$built" "$@"
command -v quietcore >/dev/null && exec quietcore "$@"
echo "quietcore is neither built nor installed: run make first." >&2
exit 1
