#!/bin/bash
# Under sudo, runs a build as the user who owns the tree, so that `make clean` needs no sudo.
#   as_owner.sh BUILD_FOLDER COMMAND...
set -euo pipefail

build=$1
shift
if ((EUID != 0)) || [[ ${SUDO_UID:-} != "$(stat -c %u .)" ]] || ! command -v setpriv >/dev/null; then
	exec "$@"
fi
# The user could not replace what root built before.
if [[ -e $build && -n $(find "$build/" ! -uid "$SUDO_UID" -print -quit) ]]; then
	exec "$@"
fi
HOME=$(getent passwd "$SUDO_UID" | cut -d: -f6)
exec setpriv --reuid="$SUDO_UID" --regid="$SUDO_GID" --init-groups "$@"
