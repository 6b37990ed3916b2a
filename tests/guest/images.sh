#!/bin/bash
# Builds one of the guests' Debian disks or kernels, as a folder in the cache. It needs root.
#   images.sh CACHE debian-{12,13,peers,hosting}|linux-{5.10,5.10-rt,6.1,6.12,6.12-rt,newest}
# shellcheck disable=SC2016  # mmdebstrap's hooks expand their own variables
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin
umask 022

cache=$1 name=$2
work=$(mktemp -d "$cache/work.XXXXXX")
chmod 755 "$work"
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root out=$work/out
mkdir "$out"
packages=(systemd systemd-sysv libpam-systemd dbus dbus-user-session procps util-linux passwd strace
	python3 sudo make time irqbalance cpuset
	libnuma1 libhwloc15 libjansson4 libtraceevent1 libtracefs1 libinih1 libsystemd0 libbpf1 libdw1)
services=(redis-server redis-tools nginx wrk postgresql systemd-oomd podman crun busybox-static)
hosting=(docker.io docker-cli libvirt-daemon-system libvirt-clients qemu-system-x86 systemd-container iproute2)

# Packages' scripts run as root, and must reach neither this machine's /sys nor its devices.
bootstrap() {
	mmdebstrap --quiet --aptopt='Acquire::Check-Valid-Until "false"' --aptopt='Acquire::Retries "3"' \
		--skip=chroot/mount/dev --skip=chroot/mount/sys "$@" "$root"
}

# build_disk SUITE MORE_PACKAGES...
build_disk() {
	bootstrap --variant=apt --dpkgopt=force-unsafe-io --include="${packages[*]} ${*:2}" "$1"
	# Debian enables what it installs. Here a test starts what it wants.
	rm -f "$root"/etc/systemd/{system,user}/*.wants/{irqbalance,redis,nginx,postgresql,podman,netavark}* \
		"$root"/etc/systemd/system/*.wants/{docker,containerd,libvirt,virt}* \
		"$root"/etc/systemd/system/{redis.service,*.wants/{systemd-oomd,sysstat,cni}*,dbus-*.oom1.service}
	chroot "$root" useradd --create-home --uid 1000 tester
	echo guest >"$root/etc/hostname"
	echo '127.0.0.1 localhost guest' >"$root/etc/hosts"
	mkfs.ext4 -q -F -d "$root" "$out/disk.img" 4G >/dev/null
}

# download_kernel SUITE METAPACKAGE [unpatched]
# mmdebstrap only lends its apt, which knows Debian's archive. unpatched leaves out the security updates.
download_kernel() {
	local sources=()
	if [[ ${3-} == unpatched ]]; then
		sources=(--setup-hook 'sed -i "/ $BASE-security /d" "$1/etc/apt/sources.list"')
	elif [[ $1 == *-backports ]]; then
		sources=(--aptopt="APT::Default-Release \"$1\"" --setup-hook
			'sed -i "/ $BASE main/{p;s/ $BASE main/ $BASE-backports main/}" "$1/etc/apt/sources.list"')
	fi
	# A recent kernel comes as several packages.
	BASE=${1%-backports} METAPACKAGE=$2 bootstrap --variant=extract --include=base-files \
		"${sources[@]}" --extract-hook 'export APT_CONFIG="$MMDEBSTRAP_APT_CONFIG"; cd "$1" &&
			apt-cache depends --recurse --important "$METAPACKAGE" |
			grep -E "^linux-(image|binary|modules|base)-[0-9]" |
			xargs apt-get -qq -o APT::Sandbox::User=root download' "${1%-backports}"
}

# add_modules LIST MODULE...: puts them and what they need in the initial RAM disk, in a list to load.
add_modules() {
	local module file
	modprobe -d "$files" -S "$version" --show-depends --quiet --all "${@:2}" |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r file; do
		module=$(basename "${file%.xz}")
		xz -dcf "$file" >"$ram/modules/$module"
		echo "$module" >>"$ram/modules/$1"
	done
}

# build_kernel SUITE METAPACKAGE [unpatched]
build_kernel() {
	local files=$work/files ram=$work/ram version file
	download_kernel "$@"
	for file in "$root"/linux-*.deb; do dpkg -x "$file" "$files"; done
	mkdir -p "$ram"/{bin,modules,dev,root}
	[[ -d $files/lib ]] || ln -s usr/lib "$files/lib"
	version=$(ls "$files/lib/modules")
	depmod -b "$files" "$version"
	# ext4 needs it without saying so, in the kernels that have it.
	add_modules order crc32c_generic || true
	add_modules order virtio_pci virtio_blk ext4 9pnet_virtio 9p
	add_modules cards virtio_net e1000e vhost_net vhost_vsock overlay
	cp "$(command -v busybox)" "$ram/bin/"
	cat >"$ram/init" <<'INIT'
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
for module in $(cat /modules/order ${cards:+/modules/cards}); do insmod "/modules/$module" 2>/dev/null; done
mount -t ext4 /dev/vda /root
mkdir -p /root/job
mount -t 9p -o trans=virtio,msize=512000 job /root/job
[ -d /root/opt/quietcore ] || tar -xf /root/job/payload.tar -C /root/opt
mount --move /dev /root/dev
exec switch_root /root /bin/bash /job/init
INIT
	chmod +x "$ram/init"
	(cd "$ram" && find . | cpio --quiet -o -H newc) >"$out/initrd"
	install -m 644 "$(find "$files" -type f -name 'vmlinuz*' -print -quit)" "$out/vmlinuz"
}

case $name in
debian-12) build_disk bookworm libcgroup2 "${services[@]}" ;;
debian-13) build_disk trixie libcgroup3 "${services[@]}" ;;
debian-hosting) build_disk trixie libcgroup3 "${services[@]}" "${hosting[@]}" ;;
debian-peers) build_disk trixie libcgroup3 busybox-static stress-ng tuna ;;
linux-5.10) build_kernel bullseye linux-image-amd64 ;;
linux-5.10-rt) build_kernel bullseye linux-image-rt-amd64 unpatched ;; # its BPF ring has a sleeping lock
linux-6.1) build_kernel bookworm linux-image-amd64 ;;
linux-6.12) build_kernel bookworm linux-image-6.12-amd64 ;;
linux-6.12-rt) build_kernel bookworm linux-image-6.12-rt-amd64 ;;
linux-newest) build_kernel trixie-backports linux-image-amd64 ;;
*) echo "images.sh: no image $name" >&2 && exit 2 ;;
esac
chown -R --reference="$cache" "$out"
mv -T "$out" "$cache/$name"
