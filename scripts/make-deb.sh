#!/bin/bash
# Packs what `make install` installs.
#   make-deb.sh BUILD_FOLDER VERSION
set -euo pipefail
umask 022

build=$1 version=$2
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/quietcore
architecture=$(dpkg --print-architecture)
libdir=/usr/lib/$(dpkg-architecture -q DEB_HOST_MULTIARCH)

make -s install BUILD="$build" DESTDIR="$root" PREFIX=/usr LIBDIR="$libdir" UNITDIR=/lib/systemd/system
strip --strip-unneeded "$root/usr/bin/quietcore" "$root$libdir/libquietcore.so.1"
strip --strip-debug "$root$libdir/libquietcore.a"
gzip -9n "$root"/usr/share/man/man?/*
install -D -m 644 LICENSE "$root/usr/share/doc/quietcore/copyright"
cp -r README.md docs "$root/usr/share/doc/quietcore"
rm -r "$root/usr/share/doc/quietcore/docs/man"
# The README's main job names these, and they run the installed program.
install -D -m 755 -t "$root/usr/share/doc/quietcore/scripts" scripts/{setup,teardown,quietcore}.sh

mkdir "$root/DEBIAN"
printf 'Source: quietcore\n\nPackage: quietcore\nArchitecture: any\n' >"$work/debian/control"
depends=$(cd "$work" && dpkg-shlibdeps -O "$root/usr/bin/quietcore")
cat >"$root/DEBIAN/control" <<CONTROL
Package: quietcore
Version: $version
Architecture: $architecture
Maintainer: ${DEB_MAINTAINER:-The quietcore authors}
Installed-Size: $(du -sk "$root" | cut -f1)
Depends: ${depends#shlibs:Depends=}
Section: admin
Priority: optional
Description: give a latency-critical program CPUs of its own
 quietcore isolates CPUs on a running machine, measures what that bought,
 and puts the machine back exactly. Its systemd units are left disabled.
CONTROL
echo /etc/default/quietcore >"$root/DEBIAN/conffiles"
echo 'activate-noawait ldconfig' >"$root/DEBIAN/triggers"
install -m 755 scripts/install/prerm "$root/DEBIAN/prerm"
dpkg-deb --root-owner-group -Zxz --build "$root" "$build/quietcore_${version}_$architecture.deb"
