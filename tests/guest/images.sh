#!/bin/bash
# Builds the guests' Debian disk and kernels in a cache folder, once. It needs root.
set -euo pipefail
export PATH=$PATH:/usr/sbin:/sbin

cache=$1
work=$(mktemp -d "$cache/work.XXXXXX")
chmod 755 "$work"
trap 'rm -rf --one-file-system "$work"' EXIT
declare -A kernels=([6.1]=linux-image-amd64 [6.12]=linux-image-6.12-amd64)
packages=(systemd systemd-sysv dbus procps util-linux strace python3 sudo make time irqbalance cpuset
	libcgroup2 libnuma1 libhwloc15 libjansson4 libtraceevent1 libtracefs1)

hooks=()
for kernel in "${!kernels[@]}"; do
	hooks+=(--customize-hook "chroot \"\$1\" sh -ec 'mkdir /kernel-$kernel; cd /kernel-$kernel
		apt-get -qq -o APT::Sandbox::User=root download \$(apt-cache depends ${kernels[$kernel]} |
			sed -n \"s/.*Depends: \\(linux-image.*\\)/\\1/p\" | head -n 1)'")
done
mmdebstrap --quiet --variant=apt --include="${packages[*]}" "${hooks[@]}" \
	--aptopt='Acquire::Check-Valid-Until "false"' --aptopt='Acquire::Retries "3"' bookworm "$work/root"

build_kernel() {
	local files=$work/$1 ram=$work/$1/ram version module file
	dpkg -x "$work/root/kernel-$1"/*.deb "$files"
	rm -r "$work/root/kernel-$1"
	mkdir -p "$ram"/{bin,modules,dev,root} "$cache/$1"
	[[ -d $files/lib ]] || ln -s usr/lib "$files/lib"
	version=$(ls "$files/lib/modules")
	depmod -b "$files" "$version"
	for module in virtio_pci virtio_blk crc32c_generic ext4 9pnet_virtio 9p; do
		modprobe -d "$files" -S "$version" --show-depends $module
	done | awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r file; do
		module=$(basename "${file%.xz}")
		xz -dcf "$file" >"$ram/modules/$module"
		echo "$module" >>"$ram/modules/order"
	done
	cp "$(command -v busybox)" "$ram/bin/"
	cat >"$ram/init" <<'INIT'
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
for module in $(cat /modules/order); do insmod "/modules/$module" 2>/dev/null; done
mount -t ext4 /dev/vda /root
mkdir /root/job
mount -t 9p -o trans=virtio,msize=512000 job /root/job
tar -xf /root/job/payload.tar -C /root/opt
mount --move /dev /root/dev
exec switch_root /root /bin/bash /job/init
INIT
	chmod +x "$ram/init"
	(cd "$ram" && find . | cpio --quiet -o -H newc) >"$cache/$1/initrd"
	install -m 644 "$files"/boot/vmlinuz-* "$cache/$1/vmlinuz"
}

for kernel in "${!kernels[@]}"; do build_kernel "$kernel"; done
rm -f "$work"/root/etc/systemd/system/multi-user.target.wants/irqbalance.service
mkfs.ext4 -q -F -d "$work/root" "$work/disk.img" 2G >/dev/null
mv "$work/disk.img" "$cache/disk.img"
chown -R --reference="$cache" "$cache"
