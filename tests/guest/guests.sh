#!/bin/bash
# Boots each guest of the table, two at a time, and runs its tests.
#   guests.sh BUILD_FOLDER [NAME_PATTERN]
set -uo pipefail

build=$1 pattern=${2:-.}
odd=test_odd_machines
every='test_main_job test_recovery test_neighbours'
# name | boot.sh's options | tests. The longest come first.
guests="
6.12-systemd    | --systemd                            | $every test_systemd
6.1-v1          | --kernel 6.1 --cgroup v1             | $every
6.1-v2          | --kernel 6.1 --slow-disk             | $every test_running.Causes
6.12-v2         | --slow-disk                          | test_running
sweep-6.1-v1    | --kernel 6.1 --cgroup v1             | test_sweeps
sweep-6.1-v2    | --kernel 6.1                         | test_sweeps
sweep-6.12-v2   |                                      | test_sweeps
6.1-hybrid      | --kernel 6.1 --cgroup hybrid --systemd | test_main_job
6.1-noprefix    | --kernel 6.1 --cgroup noprefix --shape pair | $odd.TwoCpus
6.12-two-cpus   | --shape pair                         | $odd.TwoCpus
6.12-isolcpus   | --append isolcpus=6-7 --append nohz_full=6-7 --shape memoryless | $odd.Isolcpus $odd.Memoryless
6.1-isolcpus    | --kernel 6.1 --append isolcpus=6-7 --append nohz_full=6-7 | $odd.Isolcpus
6.12-no-cpuset  | --shape pair --append cgroup_disable=cpuset | $odd.NoCpuset"

run_guest() {
	local name=$1 log=$build/guest/$1.log began=$SECONDS options tests
	read -ra options <<<"$2"
	read -ra tests <<<"$3"
	tests/guest/boot.sh "$build/guest/payload.tar" "${options[@]}" \
		"SWEEP_STRIDE=${SWEEP_STRIDE:-1} python3 tests/run.py ${tests[*]/#/guest.}" >"$log" 2>&1 ||
		grep -qE ', [1-9][0-9]* failed' "$log" || echo "0 passed, 1 failed, 0 skipped" >>"$log"
	printf '== guest %s (%d s)\n%s\n' "$name" $((SECONDS - began)) "$(<"$log")"
}

rm -f "$build"/guest/*.log
while IFS='|' read -r name options tests; do
	name=${name// /}
	[[ -n $name && $name =~ $pattern ]] || continue
	while (($(jobs -pr | wc -l) >= 2)); do wait -n; done
	run_guest "$name" "$options" "$tests" &
done <<<"$guests"
wait
! grep -qE ', [1-9][0-9]* failed' "$build"/guest/*.log
