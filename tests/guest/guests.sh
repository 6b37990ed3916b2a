#!/bin/bash
# Boots each guest of the table, two at a time, and runs its tests.
#   guests.sh BUILD_FOLDER quick|slow [NAME_PATTERN]
set -uo pipefail

build=$1 wanted=$2 pattern=${3:-.}
odd=test_odd_machines
live=test_specs.Specs.test_one_partition_changes_while_a_loop_in_another_sees_nothing
redis=test_services.Services.test_the_stock_redis_unit
thread=test_adopting.Adopting.test_one_thread_of_a_service_keeps_its_limits
spinner=test_recovery.Recovery.test_a_fifo_spinner_that_never_yields_blocks_nothing
released=test_restoring.Restoring.test_a_machine_that_the_released_program_set_up
killed=test_sweeps.Sweeps.test_setup_killed
kept=test_keeping.Keeping.test_it_repairs_rereads_survives_a_crash_and_tears_down
basics='test_main_job test_recovery test_neighbours'
booted=$(printf -- '--append %s ' nohz_full=3 rcu_nocbs=3 irqaffinity=0-2 isolcpus=managed_irq,3 tsc=nowatchdog)
explaining='--shape pair --slow-disk'
specs='test_specs test_restoring'
programs='test_services test_adopting test_keeping.Keeping'
homes='test_homes.InPlace test_homes.Units'
hosting='--debian hosting --cards'
hosted='test_hosting.Containers test_hosting.VirtualMachines test_hosting.Trading'
rules='test_rules test_resources'
# name | pace | boot.sh's options | tests. The longest come first.
# The pace is quick (make test) or slow (make test-slow).
# With --reboots the tests run after each boot; a row may instead give each boot its own: A then B.
guests="
debian-13        | quick | --debian 13 --systemd                 | test_twins.Core $redis $thread
6.1-v2           | quick | --kernel 6.1                          | test_main_job test_specs $released
rules            | quick | --debian 13 --systemd --cards         | $rules test_jobs
6.12-systemd     | quick | --systemd                             | test_steps test_main_job test_systemd
6.12-v2          | quick | --slow-disk                           | test_steps test_running $killed $kept
6.1-v1           | quick | --kernel 6.1 --cgroup v1              | test_steps test_main_job test_recovery
twins-257        | slow  | --debian 13 --systemd                 | test_twins
twins-252        | slow  | --systemd                             | test_twins
sweep-all-keys   | slow  | $hosting --systemd                    | test_sweeps.AllKeys
hosting-6.12     | slow  | $hosting --systemd                    | $hosted test_twins.Hosted
hosting-newest   | slow  | $hosting --systemd --kernel newest    | $hosted $rules
hosting-reboot   | slow  | $hosting --reboots                    | test_hosting.BeforeReboot then test_hosting.AfterReboot
walk-hosting     | slow  | $hosting --systemd                    | test_walk
rules-252        | slow  | --systemd --cards                     | $rules test_jobs
rules-6.12-rt    | slow  | --kernel 6.12-rt --cards              | $rules
rules-6.1        | slow  | --kernel 6.1 --systemd --cards --append threadirqs | $rules
rules-6.1-v1     | slow  | --kernel 6.1 --cgroup v1 --cards      | $rules
rules-5.10       | slow  | --kernel 5.10 --cards                 | $rules
walk-6.12        | slow  | --debian 13 --systemd                 | test_walk test_readme
walk-newest      | slow  | --kernel newest --debian 13 --systemd | test_walk $homes
homes-257        | slow  | --debian 13 --systemd                 | test_homes test_upgrading test_advice
homes-252        | slow  | --systemd                             | $homes test_irqbalance
homes-6.1        | slow  | --kernel 6.1 --systemd                | test_homes.Units test_using.Commands
using            | slow  | --debian 13 --systemd                 | test_using test_default_partition test_irqbalance
sweep-6.12-v2    | slow  |                                       | test_sweeps
sweep-6.1-v1     | slow  | --kernel 6.1 --cgroup v1              | test_sweeps
sweep-6.1-v2     | slow  | --kernel 6.1                          | test_sweeps
all-debian-13    | slow  | --debian 13 --systemd                 | test_main_job $specs $programs
all-6.12-systemd | slow  | --systemd                             | $basics $specs $programs test_launching test_kernels
all-6.1-v1       | slow  | --kernel 6.1 --cgroup v1              | test_neighbours $specs $programs test_launching
all-6.1-v2       | slow  | --kernel 6.1 --slow-disk              | test_recovery test_neighbours test_restoring test_running.Causes
6.1-systemd      | slow  | --kernel 6.1 --systemd                | $live $programs
newest           | slow  | --kernel newest --debian 13 --systemd | test_main_job test_kernels $live test_restoring $programs
trials           | slow  | --shape pair --debian 13 --systemd    | test_trials.Answers test_following
trials-257       | slow  | $hosting --systemd                    | test_trials.Switching
trials-6.1-v1    | slow  | --kernel 6.1 --cgroup v1              | test_trials.Switching
trials-5.10      | slow  | --kernel 5.10                         | test_trials.Switching
following-hosted | slow  | $hosting --systemd                    | test_following.Commands
explain-newest   | slow  | $explaining --kernel newest --debian 13 --systemd | test_explaining
explain-6.12     | slow  | $explaining --debian 13 --systemd     | test_explaining
explain-6.1-v1   | slow  | $explaining --kernel 6.1 --cgroup v1  | test_explaining
6.12-explain     | slow  | $explaining                           | test_explaining.Causes
freezes-5.10     | slow  | --shape pair --kernel 5.10 --debian 13 | test_freezes.Freezes
freezes-6.1      | slow  | --shape pair --kernel 6.1 --debian 13 | test_freezes.Freezes
freezes-6.12     | slow  | --shape pair --debian 13 --systemd    | test_freezes.Freezes
freezes-6.12-rt  | slow  | --shape pair --kernel 6.12-rt --debian 13 | test_freezes.Freezes
freezes-newest   | slow  | --shape pair --kernel newest --debian 13 | test_freezes.Freezes
freezes-tickless | slow  | --shape pair --append nohz_full=1     | test_freezes.Tickless
6.12-neighbours  | slow  |                                       | test_neighbours
reboot           | slow  | --debian 13 --reboots                 | test_keeping.BeforeReboot then test_keeping.AfterReboot
5.10-systemd     | slow  | --kernel 5.10 --systemd               | test_main_job test_kernels.Fenced
5.10-v2          | slow  | --kernel 5.10                         | test_main_job test_kernels.Fenced
5.10-v1          | slow  | --kernel 5.10 --cgroup v1             | test_main_job
6.12-rt          | slow  | --kernel 6.12-rt                      | test_main_job test_kernels $spinner test_sleeping_locks.RawRing
5.10-rt          | slow  | --kernel 5.10-rt --shape pair         | test_sleeping_locks.SleepingRing
tuning-6.12      | slow  |                                       | test_tuning
tuning-6.1-v1    | slow  | --kernel 6.1 --cgroup v1              | test_tuning
quiet-6.12       | slow  | --shape four                          | test_quiet test_tick.NotBooted
quiet-newest     | slow  | --shape four --kernel newest          | test_quiet test_tick.NotBooted
quiet-6.1-v1     | slow  | --shape four --kernel 6.1 --cgroup v1 | test_quiet
hardware         | slow  | --shape four                          | test_hardware
tick-6.12        | slow  | --shape four $booted                  | test_tick.Booted
tick-newest      | slow  | --shape four $booted --kernel newest  | test_tick.Booted
6.1-hybrid       | slow  | --kernel 6.1 --cgroup hybrid --systemd | test_main_job test_adopting
6.1-isolcpus     | slow  | --kernel 6.1 --append isolcpus=6-7 --append nohz_full=6-7 | $odd.Isolcpus
6.12-isolcpus    | slow  | --append isolcpus=6-7 --append nohz_full=6-7 --shape memoryless | $odd.Isolcpus $odd.Memoryless
6.1-noprefix     | slow  | --kernel 6.1 --cgroup noprefix --shape pair | $odd.TwoCpus
6.12-two-cpus    | slow  | --shape pair                          | $odd.TwoCpus
6.12-no-cpuset   | slow  | --shape pair --append cgroup_disable=cpuset | $odd.NoCpuset"

# The guest's command for a row's tests. At each `then` it reboots, if all has passed so far.
command_for() {
	local words word boot=1 tests='' run="SWEEP_STRIDE=${SWEEP_STRIDE:-1} python3 tests/run.py"
	# Not through logind, where libvirt would have it wait.
	local reboot='systemctl start --no-block --job-mode=replace-irreversibly reboot.target'
	read -ra words <<<"$1"
	for word in "${words[@]}"; do
		if [[ $word == 'then' ]]; then
			echo "if ((QUIETCORE_BOOT == $boot)); then $run$tests && $reboot; exit; fi"
			boot=$((boot + 1)) tests=''
		else
			tests+=" guest.$word"
		fi
	done
	echo "$run$tests"
}

run_guest() {
	local name=$1 log=$build/guest/$1.log began=$SECONDS options
	read -ra options <<<"$2"
	tests/guest/boot.sh "$build/guest/payload.tar" "${options[@]}" "$(command_for "$3")" >"$log" 2>&1 ||
		grep -qE ', [1-9][0-9]* failed' "$log" || echo "0 passed, 1 failed, 0 skipped" >>"$log"
	printf '== guest %s (%d s)\n%s\n' "$name" $((SECONDS - began)) "$(<"$log")"
}

rm -f "$build"/guest/*.log
started=false
while IFS='|' read -r name pace options tests; do
	name=${name// /} pace=${pace// /}
	[[ -n $name && $name =~ $pattern ]] || continue
	case $pace in
	"$wanted") ;;
	quick | slow) continue ;;
	*) echo "guests.sh: $name has no pace '$pace'" >&2 && wait && exit 2 ;;
	esac
	started=true
	while (($(jobs -pr | wc -l) >= 2)); do wait -n; done
	run_guest "$name" "$options" "$tests" &
done <<<"$guests"
wait
if ! $started; then
	echo "guests.sh: no $wanted guest matches '$pattern'" >&2
	exit 2
fi
! grep -qE ', [1-9][0-9]* failed' "$build"/guest/*.log
