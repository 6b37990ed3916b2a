#!/bin/bash
# Runs a command as root in a throwaway Debian guest: software emulation, no network.
# The payload's files are in /opt/quietcore. Exit status: the command's, or 125 if there was none.
#   boot.sh PAYLOAD.tar [--debian 12|13|peers|hosting] [--kernel 5.10|5.10-rt|6.1|6.12|6.12-rt|newest]
#           [--cgroup v2|v1|noprefix|hybrid] [--systemd] [--reboots]
#           [--shape usual|pair|four|memoryless] [--slow-disk] [--cards] [--counts]
#           [--append ARGUMENT]... [--timeout SECONDS] COMMAND
# --debian peers is Debian 13 with the tools that the benchmarks need, and hosting has Docker and libvirt.
# --cards adds two network cards with no cable: eth0 is a virtio one on node 1, and eth1 an Intel one.
# With --counts the guest's clock counts the instructions of all its CPUs, each as a nanosecond.
# --reboots implies --systemd. A command that calls `systemctl reboot` and then succeeds runs again,
# on the same disk. QUIETCORE_BOOT counts the boots from 1, and the timeout covers them all.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/quietcore/guest-$(cksum <"$here/images.sh" | cut -d' ' -f1)
payload=$1 debian=12 kernel=6.12 cgroup=v2 systemd=false reboots=false shape=usual append=''
limit=${GUEST_TIMEOUT:-600}
devices=() clock=() cpu=Nehalem
shift
while [[ $1 == --* ]]; do
	case $1 in
	--debian) debian=$2 && shift ;;
	--kernel) kernel=$2 && shift ;;
	--cgroup) cgroup=$2 && shift ;;
	--shape) shape=$2 && shift ;;
	--append) append+=" $2" && shift ;;
	--timeout) limit=$2 && shift ;;
	--systemd) systemd=true ;;
	--reboots) systemd=true reboots=true ;;
	--counts) # QEMU 7.2 would then garble the flags after cmpxchg16b now and then
		clock=(-icount "shift=0,sleep=off") cpu+=,-cx16 ;;
	--slow-disk) # /dev/vdb, which answers after 20 ms
		devices+=(-blockdev "null-co,node-name=slow,latency-ns=20000000,read-zeroes=on"
			-device "virtio-blk-pci,bus=pci.0,drive=slow,addr=0x10") ;;
	--cards)
		append+=' cards=1 net.ifnames=0'
		devices+=(-device "e1000e,addr=0x12,romfile=" -device "pxb,id=far,bus_nr=8,numa_node=1,addr=0x11"
			-device "virtio-net-pci,bus=far,addr=1,romfile=") ;;
	*) echo "boot.sh: no option $1" >&2 && exit 2 ;;
	esac
	shift
done

need_image() {
	local as_root=()
	((EUID == 0)) || as_root=(sudo)
	mkdir -p "$cache"
	{
		flock 9
		[[ -d $cache/$1 ]] && return
		echo "Building $1 in $cache. This happens once, and needs root."
		"${as_root[@]}" "$here/images.sh" "$cache" "$1"
	} 9>"$cache/$1.lock" >&2
}

need_image "debian-$debian"
need_image "linux-$kernel"

job=$(mktemp -d)
trap 'rm -rf "$job"' EXIT
cp "$payload" "$job/payload.tar"
printf '%s\n' "$1" >"$job/command"
cat >"$job/run" <<'RUN'
export PATH=/opt/quietcore/build:/usr/local/bin:/usr/sbin:/usr/bin HOME=/root QUIETCORE_GUEST=1
export QUIETCORE_BOOT=$(</job/boot)

# Start-up is over, no job is left, and the cgroups of what has ended are gone.
settle() {
	local before now
	systemctl is-system-running --wait >/dev/null
	until now=$(find /sys/fs/cgroup -type d); [[ $now == "$before" && -z $(systemctl list-jobs --no-legend) ]]; do
		before=$now
		sleep 0.3
	done
}

[[ -d /run/systemd/system ]] && settle
cd /opt/quietcore && bash /job/command >>/job/output 2>&1 </dev/null
status=$?
if [[ $status == 0 && -d /run/systemd/system && $(systemctl is-system-running) == stopping ]]; then
	touch /job/rebooting
	exit
fi
echo $status >/job/status
echo o >/proc/sysrq-trigger
sleep 30
RUN

if $systemd; then
	[[ $cgroup == v2 ]] || append+=' systemd.unified_cgroup_hierarchy=0'
	cat >"$job/job.service" <<'UNIT'
[Unit]
Wants=multi-user.target dbus.service
After=multi-user.target dbus.service
RequiresMountsFor=/job
[Service]
ExecStart=/bin/bash /job/run
TasksMax=infinity
# A reboot waits for the command to end, so that its results count.
KillMode=mixed
KillSignal=SIGCONT
TimeoutStopSec=infinity
UNIT
	# Timers would start units in the middle of a test. The rest only cost time.
	cat >"$job/init" <<'INIT'
if [[ ! -e /etc/systemd/system/job.service ]]; then
	cp /job/job.service /etc/systemd/system
	mkdir -p /etc/systemd/system-generators
	cd /lib/systemd
	# An empty file masks the one of that name in /lib.
	for file in system-generators/* system/{*.timer,getty.target,proc-sys-fs-binfmt_misc.automount} \
		system/{dev-hugepages,sys-kernel-config,sys-fs-fuse-connections}.mount \
		system/{modprobe@,ldconfig,e2scrub_reap}.service \
		system/systemd-{sysusers,journal-catalog-update,journal-flush,update-done,pstore}.service \
		system/systemd-{binfmt,firstboot,modules-load,random-seed,update-utmp{,-runlevel}}.service; do
		: >"/etc/systemd/$file"
	done
	cd /
fi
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

node=512
[[ $debian == hosting ]] && node=1024
eight=(-m $((2 * node))M -smp "8,sockets=2,cores=2,threads=2")
case $shape in
pair) machine=(-m 512M -smp 2) ;;
four) machine=(-m 1G -smp 4) ;;
usual) machine=("${eight[@]}"
	-object "memory-backend-ram,id=m0,size=${node}M" -numa "node,memdev=m0,cpus=0-3"
	-object "memory-backend-ram,id=m1,size=${node}M" -numa "node,memdev=m1,cpus=4-7") ;;
memoryless) machine=("${eight[@]}"
	-object "memory-backend-ram,id=m0,size=$((2 * node))M" -numa "node,memdev=m0,cpus=0-3" -numa "node,cpus=4-7") ;;
esac

disk=$cache/debian-$debian/disk.img snapshot=on
if $reboots; then
	cp --reflink=auto --sparse=always "$disk" "$job/disk.img"
	disk=$job/disk.img snapshot=off
fi

# With norandmaps the emulator reuses the code that it has translated: programs start three times as fast.
quicker='norandmaps mitigations=off cryptomgr.notests init_on_alloc=0 hardened_usercopy=off lsm=yama,bpf'

# One emulator thread: with several, the kernel's patching of its own code crashes a guest now and then.
# Each boot has its own emulator, so that a panic cannot pass for a reboot.
emulate() {
	timeout --foreground "$1" qemu-system-x86_64 -accel tcg,thread=single -cpu "$cpu" "${machine[@]}" \
		"${clock[@]}" -nic none -display none -no-reboot -serial "file:$job/console" \
		-kernel "$cache/linux-$kernel/vmlinuz" -initrd "$cache/linux-$kernel/initrd" \
		-append "console=ttyS0 quiet panic=-1 no_timer_check $quicker$append" \
		-drive "file=$disk,id=disk,if=none,format=raw,cache=unsafe,snapshot=$snapshot" \
		-fsdev "local,id=job,path=$job,security_model=none" \
		-device virtio-9p-pci,fsdev=job,mount_tag=job -device virtio-blk-pci,drive=disk \
		"${devices[@]}" </dev/null 2>"$job/qemu" || true
}

problem='timed out or did not boot'
deadline=$((SECONDS + limit))
for ((boot = 1; (left = deadline - SECONDS) > 0; boot++)); do
	echo $boot >"$job/boot"
	rm -f "$job/rebooting"
	emulate "$left"
	[[ -e $job/rebooting ]] || break
	if ! $reboots; then
		problem='shut down, which needs --reboots'
		break
	fi
	if ! grep -q 'reboot: Restarting system' "$job/console"; then
		problem='began to shut down, and did not restart'
		break
	fi
done

cat "$job/output" 2>/dev/null || true
[[ -s $job/status ]] && exit "$(<"$job/status")"
echo "boot.sh: the guest $problem. The end of its console:" >&2
tail -n 30 "$job/qemu" "$job/console" >&2
exit 125
