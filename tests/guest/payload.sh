#!/bin/bash
# Packs the program for the guests, with this machine's own libraries and loader.
#   payload.sh BUILD_FOLDER
set -euo pipefail

build=$1 tree=$1/guest/quietcore
rm -rf "$tree"
mkdir -p "$tree"/{build,lib}
strip -o "$tree/build/quietcore" "$build/guest/program"
cp "$build"/guest/{sleepers,control_loop} "$tree/build"
ldd "$build/quietcore" | grep -o '/[^ ]*' | xargs cp -L -t "$tree/lib"
cp -r docs scripts tests README.md "$tree"
find "$build" -maxdepth 1 -name '*.deb' -exec cp {} "$tree/build" \;
chmod -R a+rX "$tree"
tar -cf "$build/guest/payload.tar" --owner=0 --group=0 -C "$build/guest" quietcore
