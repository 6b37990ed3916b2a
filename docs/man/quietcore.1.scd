quietcore(1)

# NAME

quietcore - give a latency-critical program CPUs of its own

# SYNOPSIS

*quietcore* _COMMAND_ [_OPTIONS_]++
*quietcore* _COMMAND_ *--help*++
*quietcore* *--version*

# DESCRIPTION

quietcore gives a program a *partition*: a set of CPUs of its own. The other
CPUs are called *housekeeping*. It measures what that bought, and puts the
machine back.

A *spec file*, which *quietcore.conf*(5) describes, names any number of
partitions. The command setup makes two without a file: *worker*, and *load*
for a noisy program. The *scope* says how much of the machine may be changed.

In scope *machine*, other tasks, interrupts and kernel work leave the
partitions' CPUs. In scope *own*, the cpusets serve quietcore's children, and
nothing else moves. Each result states the isolation that was in force: machine,
own, affinity or none.

A _LIST_ is like 2,4-6 or 0-7:2. A time _T_ needs a unit: ns, us, ms, s, m, h or
d. A _SIZE_ may end in K, M or G.

An option may be given only once, except for *--output*, *--limit*, *--label*, and
compare's *--name* and *--prepare*.

This page is a reference. The manual explains: it is the folder _docs_ of the
source, or of _/usr/share/doc/quietcore_.

# COMMANDS

*plan* [_LAYOUT_] [*--scope* machine|own] [*--config* _SPEC_] [*--sysroot* _DIR_]
	Show which CPUs setup or _SPEC_ would get, and why. _DIR_ holds another machine's
	/sys and /proc. Links in it are not followed out of it, and no file over
	16 MiB is read.

*setup* [_LAYOUT_] [_SETUP_] [*--scope* machine|own] [*--dry-run*]
	Carve the partitions, or repair them if the same layout is up. The default
	scope is machine.

*apply* [_FILE_] [*--restart*] [*--dry-run*]
	Make the machine match a spec file, changing only what differs. *--restart*
	restarts the services that are not yet where the spec puts them.

*adopt* _PID_|*--unit* _UNIT_|*--container* _NAME_|*--vm* _NAME_ [*--pin* _PATTERN_] [*--fifo* _PRIO_] [*--threads* _PATTERN_] [*--name* _NAME_] [_LAYOUT_] [*--cpus* _LIST_] [*--balance*|*--no-balance*] [*--leave-cgroup*] [_SETUP_] [*--dry-run*]
	Give a running program, or its threads with such a name, a new partition.
	_PID_ means that process and its descendants. Several CPUs are balanced by
	default. *--leave-cgroup* takes a process out of a scope that it shares.
	*--container* is one of Podman's or Docker's, and *--vm* a libvirt guest, whose
	vCPUs get a CPU each. *--pin* gives each thread with such a name a CPU to
	itself, and *--fifo* runs those threads, or the vCPUs, as SCHED\_FIFO.

*keep* [_FILE_] [*--resume*] [*--or-setup* [_LAYOUT_] [_SETUP_] [*--scope* machine|own]]
	Apply a spec file, then stay and repair. SIGHUP reads the file again, and
	SIGTERM tears down. *--resume* starts from the spec in force instead. With
	*--or-setup*, it keeps what setup would make while there is no such file.

*repair* [*--dry-run*]
	Mend whatever has drifted from the spec in force.

*run* [*--in* _NAME_ [*--cores* _N_]] [*--if-broken* repair|warn|refuse] [*--cpus* _LIST_] [_IDENTITY_] [*--keep-fds*] [*--fifo* _PRIO_] [*--spread*|*--no-spread*] [*--memory* local|bind] [*--leave-cgroup*] [*--kill-after* _T_] [*--pages*] [*--exec*] [*--quiet*] -- _CMD_
	Start _CMD_ in a partition, and report its migrations and switches at exit.

	- *--if-broken*: what to do first if the isolation does not hold.
	- *--cpus*: its CPUs; with no partition up, by plain affinity.
	- *--fifo*: run it as SCHED\_FIFO.
	- *--spread*: pin its threads over the CPUs. *--no-spread*: never move them.
	- *--leave-cgroup*: start it even from a unit whose limits it would escape.
	- *--kill-after*: kill it _T_ after SIGTERM, and end what it leaves behind.
	- *--pages*: count its pages on each node, which can stall it.
	- *--exec*: become _CMD_, and leave no supervisor.
	- *--quiet*: print no report.

*status* [*--config* _SPEC_] [*--pages*] [*--output* _FILE_]
	Show whether the spec in force holds, each partition with its members and rules, and
	any drift from the spec. *--verbose* names what can still run on the
	partitions' CPUs. With _SPEC_, exit 3
	unless the machine matches that file. *--pages* counts how much of the
	members' memory is local, which can stall them. _FILE_ ends in .json or .prom.

*teardown* [_NAME_] [*--restart*]
	Undo one partition, or everything, and verify it, after a crash too.
	*--restart* restarts the services that were in it.

*doctor* [*--cpus* _LIST_] [*--config* _SPEC_] [*--sysroot* _DIR_]
	List what will still cause jitter, each with its fix. Say whether the tick
	has stopped, and give a line of boot arguments for this machine. _SPEC_ is
	examined in place of the partitions that are up.

*prog* [*--threads* _N_] [*--iterations* _N_]
	Compute pi, as a noisy program.

*measure spin* [*--clock* auto|monotonic]++
*measure wake* [*--interval* _T_]++
*measure work* [*--work-steps* _N_]
	Measure the gaps in a busy loop, the lateness of periodic sleeps, or the time
	of equal units of work, on one pinned thread a CPU. All take *--cpus* _LIST_,
	*--duration* _T_, *--load* _CMD_, _IDENTITY_, *--fifo* _PRIO_, *--threshold* _T_ (what
	counts as a stall), *--dma-latency* _US_, and *--explain*, which names the
	cause of each stall.

*experiment migrate* [*--size* _SIZE_] [*--passes* _N_] [*--interval* _N_] [*--cpus* _A,B_] [*--pattern* sequential|chase] [*--mode* pinned|migrating|control] [*--sweep*] [*--budget* _T_]
	Find what changing core costs, from paired trials. *--mode* runs one side
	alone, or pinned against pinned. *--sweep* covers every working set and kind
	of pair.

*experiment placement* [*--cpus* _LIST_] [*--rounds* _N_] [*--samples* _N_] [*--duration* _T_] [*--worker* _CMD_] [*--samples-from* _FILE_] [*--load* _CMD_] [_IDENTITY_] [_READING_]
	Find what a CPU of its own gains a worker, and what it costs the load.

*experiment tune* [*--tune* _NAME_,...] [*--rounds* _N_] [*--statistic* _STAT_] [*--measure* wake|work] [*--duration* _T_] [*--worker* _CMD_] [*--samples-from* _FILE_] [*--load* _CMD_] [_IDENTITY_] [_READING_] [_LAYOUT_] [*--shrink-others*]
	Find which tunes help, and print the tune line for a spec file.

*experiment adopt* _PID_|*--unit* _UNIT_|*--container* _NAME_|*--vm* _NAME_ [*--probe* _CMD_ [*--metric* _REGEX_] [_IDENTITY_]] [*--budget* _T_] [*--keep*] [*--threshold* _T_] [*--control*] [the options of *adopt*]
	Switch a running program's partition on and off in shuffled rounds, for about
	30 s, and say whether it helps, harms or is unclear. *--probe* also compares
	your own client, by its run time or by *--metric*. *--keep* leaves the
	partition up if it helps. *--control* leaves both sides free. It exits 3 if
	it harms, or is not kept.

*compare* [*--runs* _N_] [*--budget* _T_] [*--warmup* _N_] [*--prepare* _CMD_]... [*--name* _NAME_]... [*--metric* _REGEX_] [*--cpus* _LIST_] [*--max-change* _N_%] [_IDENTITY_] _CMD\_A_ [_CMD\_B_]
	Time two shell commands in shuffled pairs, or one as a baseline for report.

	- *--runs*, *--budget*: when to stop. By default, once the ratio is known to
	  about 1%, or after 8 s and 10 pairs.
	- *--warmup*: how many untimed runs come first.
	- *--prepare*: run before each run, untimed. Give one, or one for each command.
	- *--name*: what to call each command.
	- *--metric*: compare the first group of this extended regular expression in
	  the output; less is better.

*watch* _PID_ [*--duration* _T_] [*--interval* _T_]
	Follow the CPU, migrations and switches of each thread of a process.

*explain* _PID_...|*--unit* _UNIT_|*--container* _NAME_|*--vm* _NAME_|*--in* _NAME_|-- _CMD_ [*--duration* _T_] [*--threads* _PATTERN_] [*--threshold* _T_] [*--spikes* _FILE_] [*--faults*] [*--follow* [*--every* _T_]] [_IDENTITY_]
	Say what freezes or stalls a program's threads, where in its code, and
	whether isolation would help. A _PID_ includes its descendants. It watches for
	10 s, or until _CMD_ ends. _FILE_ is the program's own table of slow moments,
	with the columns start\_ns, length\_ns and perhaps tid. *--faults* times each
	page fault, which slows those of every program.

	*--follow* runs until it is stopped, and prints a line for each stall and
	freeze over the threshold, which is then 20 ms. It rewrites each *--output*
	every _T_ (default 60 s), soon after a stall, and on SIGUSR1, and carries on
	from a .json one. quietcore-explain@_UNIT_.service runs it for a unit.

*report* [*--label* _NAME_]... [_READING_] [*--max-change* _N_%] _FILE_...
	Render and compare saved results, plain samples, CSV, TSV, tables of counts,
	and the files of cyclictest, oslat, rtla, jitterdebugger, sockperf,
	HdrHistogram, hyperfine and Google Benchmark. Give *--label* once for each
	file, in order, to name it in the report.

# OPTIONS

## LAYOUT

*--worker-cpus* _LIST_
	The worker's CPUs.

*--cores* _N_, *--node* _N_
	Or choose that many whole cores, or a share such as 25%, on that NUMA node. The
	default is one core.
	setup takes as many again for the load, if they can be spared.

*--load-cpus* _LIST_
	The load's CPUs, or none for no load partition.

## SETUP

*--memory* local|bind
	With local, the default, pages come from another node when the partition's own
	is full. With bind they never do.

*--perf-paranoid* _N_
	Lower perf\_event\_paranoid to _N_ until teardown. It is never raised.

*--shrink-others*
	Narrow other cgroups that claim the CPUs, until teardown.

*--tune* _NAME_,...
	*all*, *none*, or any of these, which *quietcore.conf*(5) lists with what they set:
	watchdog, pressure, stat-interval, governor, idle-latency, numa-balancing, mce,
	rcu-normal, khugepaged, drain-timers, cycle-cpus, turbo, compaction, ksm,
	rt-throttling and fair-server.

*--in* _NAME_
	For run, measure, experiment and compare: the partition. Except for compare, the
	default is the one that has the CPUs of *--cpus*, else worker, else the only one.
	With *--cores*, run, measure and compare take that many of its cores that no other
	such job has, and wait their turn if there are too few.

*--isolate* machine|own
	For run, measure, experiment and compare, with _LAYOUT_ and _SETUP_: set up for this
	command only, and tear down however it ends.

## IDENTITY

For the commands of run, explain and compare, and for *--load* and *--worker*.

*--user* _USER_
	Run it as _USER_, and close other descriptors than 0 to 2 and systemd's, unless
	run is given *--keep-fds*.

*--rtprio* _PRIO_, *--memlock* _SIZE_|unlimited
	Set those limits.

*--clean-env*
	Give it a fresh environment. Only TERM, LANG, TZ and systemd's socket and
	watchdog variables are kept.

## READING

*--unit* ns|us|ms|s
	The unit of samples whose heading names none.

*--column* _NAME_|_N_|all, *--decimal* point|comma, *--rows* samples|counts
	Settle a file that could be read in two ways.

## Output

Each command begins with its answer, and keeps within 80 columns and 40 lines.

*--verbose*
	Print every detail, however long. A .txt file has them too.

*--json*
	Print one JSON document. Every command but run and keep takes it.

*--output* _FILE_
	For measure, experiment, compare, explain and report: also write .json, .html,
	.md, .svg, .csv, .hgrm, .txt, .prom or .trace. It may be repeated. Root refuses a path
	that leads through another user's symbolic link.

*--title* _TEXT_
	For the same commands: the heading of the report.

*--limit* _STAT_=_T_,...
	For the same commands: exit 3 unless each series keeps each limit, as in
	p99.9=20us,max=100us. The statistic *stall* is a series' longest stall.

*--max-change* _N_%
	For compare and report: exit 3 if the second is surely slower by more than
	that. With *--strict*, also unless that is ruled out.

# EXIT STATUS

0: done. 1: failed. 2: bad usage or input, with nothing changed. 3: it ran, but
a limit or *--max-change* was exceeded, the run is invalid, isolation harms, or the isolation no longer holds.

*run* gives the command's status as a shell would; 125 for its own failure, 126
if the command cannot be run, and 127 if it is not found. If SIGINT killed the
command, it kills run too, so that a shell leaves its loop.

# FILES

_/run/quietcore/journal_
	Every old value, until teardown.

_/run/quietcore.json_
	The spec in force, for anyone to read.

_/etc/quietcore.conf_
	The default spec file: see *quietcore.conf*(5). If it exists, quietcore.service keeps it.

_/etc/default/quietcore_
	Otherwise, the options with which quietcore.service sets up at boot.
	For quietcore-explain@.service, QUIETCORE\_EXPLAIN\_OPTIONS and QUIETCORE\_TEXTFILES.

_/var/lib/quietcore/UNIT.html_, _UNIT.json_
	The worst and the latest stalls, from quietcore-explain@_UNIT_.service.

_/var/lib/prometheus/node-exporter/quietcore-UNIT.prom_
	Its counters.

# ENVIRONMENT

*NO\_COLOR*
	If not empty, no colour is used.

# EXAMPLE

```
sudo quietcore setup --cores 1
sudo quietcore run --user nobody -- sha256sum /bin/bash
sudo quietcore measure work --duration 10s --load 'quietcore prog'
sudo quietcore teardown
```

# SEE ALSO

*quietcore.conf*(5), *libquietcore*(3), *cpuset*(7), *numa*(7), *sched*(7)
