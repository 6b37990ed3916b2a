#!/bin/bash
# A busy host's daily work, until it is killed: computing, paging, writing, forking, networking,
# and starting containers and services. It drops caches and reloads systemd, so only in a guest.
if [[ -z $QUIETCORE_GUEST ]]; then
	echo "noise.sh: this changes the whole machine, and runs only in a guest" >&2
	exit 2
fi
busybox ip link set lo up
stress-ng --quiet --temp-path /var/tmp --cpu 1 --cpu-load 20 --vm 1 --vm-bytes 16M \
	--hdd 1 --hdd-bytes 4M --hdd-opts fsync --fork 1 --sock 1 &
trap 'kill $!; wait; exit' TERM
for ((round = 0; ; round++)); do
	cat /proc/cpuinfo /proc/vmstat >/dev/null
	unshare --net true
	if [[ -d /run/systemd/system ]]; then
		systemd-run --quiet --wait --property MemoryMax=32M true
		((round % 8 == 4)) && systemctl daemon-reload
	fi
	((round % 4 == 2)) && echo 1 >/proc/sys/vm/drop_caches
	sleep 1
done
