#!/bin/bash
# Runs a command as root in a throwaway Debian guest: software emulation, no network.
# The payload's files are in /opt/quietcore. Exit status: the command's, or 125 if there was none.
#   boot.sh PAYLOAD.tar [--kernel 6.1|6.12] [--cgroup v2|v1|noprefix|hybrid] [--systemd]
#           [--shape usual|pair|memoryless] [--slow-disk] [--append ARGUMENT]...
#           [--timeout SECONDS] COMMAND
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/quietcore/guest-$(cksum <"$here/images.sh" | cut -d' ' -f1)
payload=$1 kernel=6.12 cgroup=v2 systemd=false shape=usual append='' limit=${GUEST_TIMEOUT:-600}
devices=()
shift
while [[ $1 == --* ]]; do
	case $1 in
	--kernel) kernel=$2 && shift ;;
	--cgroup) cgroup=$2 && shift ;;
	--shape) shape=$2 && shift ;;
	--append) append+=" $2" && shift ;;
	--timeout) limit=$2 && shift ;;
	--systemd) systemd=true ;;
	--slow-disk) # /dev/vdb, which answers after 20 ms
		devices=(-blockdev "null-co,node-name=slow,latency-ns=20000000,read-zeroes=on"
			-device "virtio-blk-pci,drive=slow,addr=0x10") ;;
	*) echo "boot.sh: no option $1" >&2 && exit 2 ;;
	esac
	shift
done

mkdir -p "$cache"
{
	flock 9
	if [[ ! -f $cache/disk.img ]]; then
		echo "Building the guests' images in $cache. This happens once, and needs root."
		if ((EUID == 0)); then "$here/images.sh" "$cache"; else sudo "$here/images.sh" "$cache"; fi
	fi
} 9>"$cache/lock" >&2

job=$(mktemp -d)
trap 'rm -rf "$job"' EXIT
cp "$payload" "$job/payload.tar"
printf '%s\n' "$1" >"$job/command"
cat >"$job/run" <<'RUN'
export PATH=/opt/quietcore/build:/usr/local/bin:/usr/sbin:/usr/bin HOME=/root QUIETCORE_GUEST=1
cd /opt/quietcore && bash /job/command >/job/output 2>&1 </dev/null
echo $? >/job/status
echo o >/proc/sysrq-trigger
sleep 30
RUN

if $systemd; then
	[[ $cgroup == v2 ]] || append+=' systemd.unified_cgroup_hierarchy=0'
	cat >"$job/init" <<'INIT'
printf '[Unit]\nWants=dbus.service\nAfter=dbus.service\n[Service]\nTasksMax=infinity\nExecStart=/bin/bash /job/run\n' \
	>/etc/systemd/system/job.service
exec /lib/systemd/systemd --unit=job.service
INIT
else
	mounts='mount -t cgroup2 none /sys/fs/cgroup'
	[[ $cgroup == v2 ]] || mounts="mount -t tmpfs none /sys/fs/cgroup; mkdir /sys/fs/cgroup/cpuset
mount -t cgroup -o cpuset$([[ $cgroup == v1 ]] || echo ,noprefix) none /sys/fs/cgroup/cpuset"
	cat >"$job/init" <<INIT
mount -t proc none /proc; mount -t sysfs none /sys; mount -t tmpfs -o mode=755 none /run
mkdir -p /dev/shm; mount -t tmpfs none /dev/shm; ln -s /proc/self/fd /dev/fd
$mounts
bash /job/run
INIT
fi

eight=(-m 1G -smp "8,sockets=2,cores=2,threads=2")
case $shape in
pair) machine=(-m 512M -smp 2) ;;
usual) machine=("${eight[@]}"
	-object "memory-backend-ram,id=m0,size=512M" -numa "node,memdev=m0,cpus=0-3"
	-object "memory-backend-ram,id=m1,size=512M" -numa "node,memdev=m1,cpus=4-7") ;;
memoryless) machine=("${eight[@]}"
	-object "memory-backend-ram,id=m0,size=1G" -numa "node,memdev=m0,cpus=0-3" -numa "node,cpus=4-7") ;;
esac

# One emulator thread: with several, the kernel's patching of its own code crashes a guest now and then.
timeout --foreground "$limit" qemu-system-x86_64 -accel tcg,thread=single -cpu Nehalem "${machine[@]}" \
	-nic none -display none -no-reboot -serial "file:$job/console" \
	-kernel "$cache/$kernel/vmlinuz" -initrd "$cache/$kernel/initrd" \
	-append "console=ttyS0 quiet panic=-1 mitigations=off no_timer_check$append" \
	-drive "file=$cache/disk.img,if=virtio,format=raw,snapshot=on" "${devices[@]}" \
	-virtfs "local,path=$job,mount_tag=job,security_model=none" </dev/null 2>"$job/qemu" || true

cat "$job/output" 2>/dev/null || true
[[ -s $job/status ]] && exit "$(<"$job/status")"
echo "boot.sh: the guest timed out or did not boot. The end of its console:" >&2
tail -n 30 "$job/qemu" "$job/console" >&2
exit 125
