quietcore.conf(5)

# NAME

quietcore.conf - the CPU partitions that a machine should have

# SYNOPSIS

_/etc/quietcore.conf_

# DESCRIPTION

A spec file describes a machine's partitions. A partition is a set of CPUs that
is set aside for a program. The CPUs in no partition are the housekeeping CPUs,
which run everything else.

*quietcore apply* makes the machine match the file, and changes only what
differs. *quietcore keep* does the same, and then stays to repair it. Both read
_/etc/quietcore.conf_ unless they are given another file.

To check a file without changing anything, run *quietcore apply --dry-run*
_FILE_. A mistake in the file gives exit status 2, with the line and the cause,
before anything changes.

# SYNTAX

The file is UTF-8 text in INI format. It has one or more *[partition* _NAME_*]*
sections, and at most one *[machine]* section, in any order. Each section holds
lines of the form _KEY_ = _VALUE_.

- A *;* or *#* starts a comment anywhere in a line, even inside quotes. In
  *threads* and *irqs* it does so only after a blank, as a name may hold one.
- A key may appear once in a section. Its value must not be empty, and must fit
  on one line. An unknown key or section is an error.
- The items of a list are separated by commas.
- A boolean is *yes*, *true*, *on* or *1*; or *no*, *false*, *off* or *0*.
- A pattern uses the shell's wildcards, as in *glob*(7).
- Letter case makes no difference in keys, section types, booleans, scopes,
  memory modes and the names of tunes.
- Indentation, quotes around a whole value, CRLF line ends and a byte-order mark
  are ignored.

A partition's _NAME_ consists of letters, digits, \_ and -, and starts with a
letter or digit. It may not be *housekeeping*. Names that differ only in letter
case, or in - and \_, count as the same. *quietcore run* uses the partition
named *worker* by default, and *quietcore measure --load* the one named *load*.

# THE MACHINE SECTION

*scope* = machine|own
	In *machine* scope, other tasks, interrupts and kernel work are moved off
	the partitions' CPUs. In *own* scope, the partitions only confine the
	programs that quietcore starts, and nothing else moves. The default is
	*machine*.

	Own scope rules out *tune*, *shrink-others = yes*, *irqs*, and all the keys
	under *Its programs* below.

*tune* = _NAME_, ...
	The kernel settings to adjust: *all*, *none*, or names from *TUNES* below.
	By default only *watchdog* and *pressure* apply.

*perf-paranoid* = _N_
	Lower kernel.perf\_event\_paranoid to _N_, from -1 to 4, until teardown. It is
	never raised. By default it is left alone.

*shrink-others* = _BOOLEAN_
	If another top-level cgroup claims a partition's CPUs, narrow that cgroup
	until teardown. The default is *no*, and quietcore then refuses to take the
	CPUs.

# A PARTITION SECTION

Every key is optional. An empty section asks for one core.

## Its CPUs

*cpus* = _LIST_
	The partition's CPUs, as in 2,4-6, or 0-7:2 for every second CPU. They must
	be online, and in no other partition. This key excludes *cores* and *node*.

*cores* = _N_
	Have quietcore choose _N_ whole physical cores of one NUMA node. It leaves the
	core of the lowest CPU for housekeeping. The default is 1.

*node* = _N_
	The NUMA node on which to choose the cores. By default quietcore chooses
	the node too.

*balance* = _BOOLEAN_
	Let the kernel spread threads over the partition's CPUs, which cannot be CPUs
	that isolcpus= took from the scheduler. The default is *yes* for several CPUs
	with *units*, *slice* or *adopt*. Any other partition is balanced only while
	a command under *quietcore run* needs it. With *no* it never is.

*memory* = local|bind
	With *local*, the default, pages come from the partition's NUMA node, and from
	another when that one is full. With *bind* they never come from another.

*irqs* = _IRQ_, ...
	Steer these interrupts onto the partition's CPUs. Each is a number, or a
	pattern for the names in _/proc/interrupts_. A range such as 4-6 is not
	allowed, and only one partition may ask for an interrupt. By default none is
	steered there.

	A number that does not exist is an error. A pattern that matches nothing
	gives only a warning, because a network card has no queues until its link is
	up.

## Its programs

With none of these keys, the partition is empty until *quietcore run* starts a
command in it. *adopt* excludes *units* and *slice*. A unit or slice can belong
to only one partition, except that several may adopt different *threads* of one
unit. A unit's name without a suffix is taken to end in .service.

*units* = _SERVICE_, ...
	Services that are to start inside the partition. Spaces may separate them
	too. A service that is running moves when it next restarts, as it does with
	*quietcore apply --restart*. This key needs systemd on cgroup v2.

*slice* = _SLICE_
	An existing slice that is to be the partition, such as machine.slice. It
	must be at the top level, so its name has no dash. It cannot be system.slice,
	user.slice or one of quietcore's own. Without *cpus*, *cores* or *node*, a
	slice that has AllowedCPUs= keeps those CPUs. This key needs systemd on
	cgroup v2. By default, quietcore makes a slice or cgroup of its own.

*adopt* = _UNIT_
	One service or scope unit, which is isolated where it stands, with no restart.
	While the unit is not running, the machine has the CPUs back. This key needs
	systemd, and on cgroup v2 Linux 6.8. There the unit is isolated again before
	each start. To adopt a process by its PID, use *quietcore adopt* instead.

*threads* = _PATTERN_, ...
	With *adopt*, move only the threads whose names match. The kernel keeps only
	15 bytes of a thread's name. On cgroup v2 this is refused for a scope, and for
	a service that has Delegate=, is watched by systemd-oomd, or has several
	processes and KillMode=control-group.

*leave-cgroup* = _BOOLEAN_
	It has no effect: a unit's processes are never moved out of its cgroup.

# TUNES

A tune is a named adjustment to the kernel that removes one source of jitter, at
some price. Teardown restores the old values. A tune that the machine lacks is
skipped. Tunes that act on particular CPUs leave out a partition with
*balance = yes* and none of the keys under *Its programs*.

A tune that the list names always applies. For example, *tune = none, mce* gives
only *mce*, and *tune = all, turbo* adds *turbo* to *all*.

## Applied unless the list has none

*watchdog*
	Remove the CPUs from kernel.watchdog\_cpumask. Lockups there are not reported.

*pressure*
	Set cgroup.pressure to 0 in a cgroup that quietcore makes, not in a slice or a
	program's own.	The partition has no pressure figures.

## Added by all

*stat-interval*
	Raise vm.stat\_interval to at least 120. Memory statistics are staler.

*governor*
	Set the CPUs' governor and energy preference to performance. They use more
	power.

*idle-latency*
	Keep the CPUs out of deep idle states, by setting their
	pm\_qos\_resume\_latency\_us to n/a. They use more power, and leave less turbo
	headroom.

*numa-balancing*
	Set kernel.numa\_balancing to 0. No program's pages migrate automatically.

*mce*
	Turn off polling for machine checks. Corrected errors may go unlogged.

*rcu-normal*
	Set _/sys/kernel/rcu\_normal_ to 1, so that no expedited grace period
	interrupts the CPUs. Unmounting is slower, as is starting and stopping
	containers.

*khugepaged*
	Raise its scan\_sleep\_millisecs to at least a day. No program's pages are
	merged into huge pages in the background.

*drain-timers*
	Leave a new partition empty for 2.5 s before isolating it, so that other CPUs
	take over its timers. This acts only on cgroup v2, from Linux 6.1.

## Applied only when named

*cycle-cpus*
	Take each CPU offline and online as it joins a partition, which evicts its
	timers and queued work. The whole machine halts briefly for each CPU, and
	programs and drivers see hotplug events.

*turbo*
	Set intel\_pstate/no\_turbo to 1, or cpufreq/boost to 0. Every CPU loses its
	top speed.

*compaction*
	Set vm.compaction\_proactiveness to 0. More compaction happens during
	allocation.

*ksm*
	Set _/sys/kernel/mm/ksm/run_ to 0. No further pages are shared, so virtual
	machines take more memory.

*rt-throttling*
	Set kernel.sched\_rt\_runtime\_us to -1. A SCHED\_FIFO thread that never sleeps
	can then hang kernel work.

*fair-server*
	Set the runtime of the CPUs' fair server to 0, with the same risk. It needs
	debugfs, and on Linux 6.12 *rt-throttling* too.

# LIMITS

- At least one CPU must be left for housekeeping. In machine scope, it must be
  one that isolcpus= has not taken from the scheduler.
- A file may have up to 1 MiB and 1,024 partitions.
- A partition's name may have up to 64 characters.
- A line may have up to 4,000 bytes. If quietcore was built with an inih library
  other than Debian's, a line may have only 198 bytes besides its comment.

# FILES

_/etc/quietcore.conf_
	The default spec file. If it exists, quietcore.service applies it at boot and
	keeps it in force. After an edit, run *systemctl reload quietcore*.

_/run/quietcore.json_
	The spec in force, with the CPUs that were chosen. Anyone can read it.

# EXAMPLE

This file is for a machine with at least four cores. A service starts on CPUs
2-3, which also take its network interrupts. The matching threads of another
service, which is running already, get one more core.

```
[machine]
tune = all

[partition feed]
cpus = 2-3
irqs = eth0-rx-*
units = feed.service

[partition engine]
cores = 1
adopt = engine.service
threads = match-*
```

These commands check it, apply it, and confirm that the machine matches it:

```
quietcore apply --dry-run
sudo quietcore apply --restart
quietcore status --config /etc/quietcore.conf
```

# SEE ALSO

*quietcore*(1), *systemd.slice*(5), *cpuset*(7), *glob*(7)
