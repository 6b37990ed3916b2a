#!/bin/bash
# Packs the program for the guests, with this machine's own libraries and loader.
# The last release goes too, as build/released/quietcore, where git has its commit.
#   payload.sh BUILD_FOLDER
set -euo pipefail

build=$1 tree=$1/guest/quietcore
released_commit=e702e1a
released=$build/released-$released_commit

# Its own Makefile builds it, with none of the settings given to ours.
build_released() {
	rm -rf "$released"
	mkdir -p "$released/source"
	git archive "$released_commit" | tar -x -C "$released/source"
	MAKEFLAGS='' make -s -j"$(nproc)" -C "$released/source" BUILD=build build/quietcore build/guest/program
	strip -o "$released/stripped" "$released/source/build/guest/program"
	mv "$released/stripped" "$released/quietcore"
}

copy_libraries_of() {
	ldd "$1" | grep -o '/[^ ]*' | xargs cp -L -t "$tree/lib"
}

# No guest has cyclictest, so ours goes along, started by our loader.
copy_cyclictest() {
	local program
	program=$(command -v cyclictest) || return 0
	cp "$program" "$tree/lib"
	copy_libraries_of "$program"
	install /dev/stdin "$tree/build/cyclictest" <<-'SCRIPT'
		#!/bin/sh
		lib=/opt/quietcore/lib
		exec $lib/ld-linux-x86-64.so.2 --library-path $lib $lib/cyclictest "$@"
	SCRIPT
}

rm -rf "$tree"
mkdir -p "$tree"/{build,lib}
strip -o "$tree/build/quietcore" "$build/guest/program"
cp "$build"/guest/{sleepers,patient,control_loop} "$tree/build"
copy_libraries_of "$build/quietcore"
MAKEFLAGS='' make -s BUILD="$build" "$build"/guest/{roaming,paired}
install -D -s -t "$tree/build/bench" "$build"/guest/{roaming,paired}
copy_cyclictest
if [[ -e .git ]] && git cat-file -e "$released_commit^{commit}" 2>/dev/null; then
	[[ -f $released/quietcore ]] || build_released
	install -D -t "$tree/build/released" "$released/quietcore"
	copy_libraries_of "$released/source/build/quietcore"
fi
cp -r docs scripts tests Makefile README.md "$tree"
find "$build" -maxdepth 1 -name '*.deb' -exec cp {} "$tree/build" \;
chmod -R a+rX "$tree"
tar -cf "$build/guest/payload.tar" --owner=0 --group=0 -C "$build/guest" quietcore
