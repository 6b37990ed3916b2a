#!/bin/bash
# Packs the program for the guests, with this machine's own libraries and loader.
# Each release goes too, as build/released/COMMIT/quietcore, where git has its commit.
#   payload.sh BUILD_FOLDER [TOOL...]
set -euo pipefail

build=$1 tree=$1/guest/quietcore
releases=(e702e1a 84ed93f)

# Its own Makefile builds it, with none of the settings given to ours.
build_released() {
	local commit=$1 released=$2
	rm -rf "$released"
	mkdir -p "$released/source"
	git archive "$commit" | tar -x -C "$released/source"
	MAKEFLAGS='' make -s -j"$(nproc)" -C "$released/source" BUILD=build CFLAGS=-O0 build/quietcore build/guest/program
	strip -o "$released/stripped" "$released/source/build/guest/program"
	mv "$released/stripped" "$released/quietcore"
}

copy_libraries_of() {
	ldd "$1" | grep -o '/[^ ]*' | xargs cp -L -t "$tree/lib"
}

# No guest has cyclictest or perf, so ours goes along, started by our loader.
copy_tool() {
	local program
	program=$(command -v "$1") || return 0
	cp "$program" "$tree/lib"
	copy_libraries_of "$program"
	install /dev/stdin "$tree/build/$1" <<-SCRIPT
		#!/bin/sh
		lib=/opt/quietcore/lib
		exec \$lib/ld-linux-x86-64.so.2 --library-path \$lib \$lib/$1 "\$@"
	SCRIPT
}

rm -rf "$tree"
mkdir -p "$tree"/{build,lib}
strip -o "$tree/build/quietcore" "$build/guest/program"
cp "$build"/guest/{sleepers,patient,quoter,engine,control_loop} "$tree/build"
copy_libraries_of "$build/quietcore"
MAKEFLAGS='' make -s BUILD="$build" "$build"/guest/{roaming,paired,bystander}
install -D -s -t "$tree/build/bench" "$build"/guest/{roaming,paired,bystander}
for tool in cyclictest "${@:2}"; do copy_tool "$tool"; done
for commit in "${releases[@]}"; do
	if [[ ! -e .git ]] || ! git cat-file -e "$commit^{commit}" 2>/dev/null; then continue; fi
	released=$build/released-$commit
	[[ -f $released/quietcore ]] || build_released "$commit" "$released"
	install -D -t "$tree/build/released/$commit" "$released/quietcore"
	copy_libraries_of "$released/source/build/quietcore"
done
cp -r docs scripts tests Makefile README.md "$tree"
find "$build" -maxdepth 1 -name '*.deb' -exec cp {} "$tree/build" \;
chmod -R a+rX "$tree"
tar -cf "$build/guest/payload.tar" --owner=0 --group=0 -C "$build/guest" quietcore
