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

This page is a reference. The manual explains: it is the folder _docs_ of the
source, or of _/usr/share/doc/quietcore_.

# SYNTAX

The file is UTF-8 text in INI format. It has one or more *[partition* _NAME_*]*
sections, any number of *[threads* _NAME_*]* sections, and at most one *[machine]* section, in any order. Each section holds
lines of the form _KEY_ = _VALUE_.

- A *;* or *#* starts a comment anywhere in a line, even inside quotes. In
  *threads*, *match*, *vm* and *irqs* it does so only after a blank, as a name may hold one.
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
	Whether other work is moved off the partitions' CPUs, as it is by default.
	*own* rules out *tune*, *shrink-others = yes*, *irqs*, *hugepages*, *swap*, *kernel*, and the keys under
	*Its programs*.

*tune* = _NAME_, ...
	The kernel settings to adjust: *all*, *none*, or names from *TUNES* below.

*perf-paranoid* = _N_
	Lower kernel.perf\_event\_paranoid to _N_, from -1 to 4, until teardown. It is
	never raised. By default it is left alone.

*shrink-others* = _BOOLEAN_
	Narrow a top-level cgroup that claims a partition's CPUs, rather than refuse
	them. The default is *no*.

# A PARTITION SECTION

Every key is optional. An empty section asks for one core.

## Its CPUs

*cpus* = _LIST_
	The partition's CPUs, as in 2,4-6, or 0-7:2 for every second CPU. They must
	be online, and in no other partition. This key excludes *cores*, *node* and *near*.

*cores* = _N_|_N_%
	Have quietcore choose _N_ whole physical cores, or that share of the machine's,
	from 1% to 99%, rounded down to at least one. They come from several NUMA nodes
	only if they must. The default is 1, or with *vm* a CPU for each vCPU.

*node* = _N_
	The NUMA node on which to choose the cores. By default quietcore chooses
	the node too.

*near* = _DEVICE_
	Choose cores on this device's node first. It is a network interface, a disk, a
	sound or InfiniBand card, or a PCI address. This key excludes *node*.

*balance* = _BOOLEAN_
	Let the kernel spread threads over the CPUs, none of which isolcpus= may have
	taken from the scheduler. The default is *yes* for several CPUs with *units*,
	*slice*, *adopt* or *container*, and otherwise only while *quietcore run* needs it.

*memory* = local|bind
	Prefer the partition's NUMA node, which is the default, or use no other.

*hugepages* = _SIZE_
	Add this much, as in 512M, to the node's pool of huge pages of the default size,
	until teardown. The unit is required.

*swap* = _BOOLEAN_
	With *no*, keep the partition's programs out of swap. This needs cgroup v2.

*irqs* = _IRQ_, ...
	Steer these interrupts onto the partition's CPUs. Each is a number, a pattern
	for the names in _/proc/interrupts_, or a _DEVICE_, which stands for all its
	interrupts, spread one to a CPU. A range such as 4-6 is not
	allowed, and only one partition may ask for an interrupt. By default none is
	steered there.

	A number that does not exist is an error. A pattern that matches nothing
	gives only a warning, because a network card has no queues until its link is
	up.

## Its programs

With none of these keys, the partition is empty until *quietcore run* starts a
command in it. Each of *adopt*, *container* and *vm* excludes the other two,
*units* and *slice*. A unit or slice can belong
to only one partition, except that several may adopt different *threads* of one
unit. A unit's name without a suffix is taken to end in .service.

*units* = _SERVICE_, ...
	Services that start inside the partition, from their next restart. Spaces may
	separate them too. This key needs systemd on cgroup v2.

*slice* = _SLICE_
	An existing top-level slice that is to be the partition. Its name has no dash,
	and is not system.slice, user.slice or one of quietcore's own. This key needs
	systemd on cgroup v2.

*adopt* = _UNIT_
	One service or scope, which is isolated with no restart. This key needs systemd,
	and on cgroup v2 Linux 6.8.

*container* = [podman:|docker:]_NAME_
	One of root's containers, or a Quadlet unit, whenever it runs. On cgroup v2 this
	key needs Linux 6.8.

*vm* = _NAME_
	A QEMU guest of libvirt, whenever it runs. Each vCPU gets a CPU. This key needs
	cgroup v2 and Linux 6.8.

*threads* = _PATTERN_, ...
	With *adopt*, only the threads whose names match. With *vm*, those of QEMU's
	other threads, instead of the vCPUs. The kernel keeps 15 bytes of a
	name.

*leave-cgroup* = _BOOLEAN_
	It has no effect: a unit's processes are never moved out of its cgroup.

# A THREADS SECTION

Each is a rule. The first that matches a thread applies. Threads that no rule
gives CPUs run on those of the partition that no rule has taken. A thread that
pins itself is left there.

*in* = _NAME_
	The partition. It may be left out if the file has only one.

*match* = _PATTERN_, ...
	The threads' names. This key is required.

*cpus* = each|_LIST_
	A CPU to itself for each thread, or these of the partition's CPUs for them all.

*fifo* = _PRIO_
	Run them as SCHED\_FIFO, at a priority from 1 to 99. Of a program's threads, at
	most as many get it as the rule has CPUs.

*kernel* = _BOOLEAN_
	Match the kernel's threads, and not the program's. With *adopt*, *container* or
	*vm* it excludes *cpus*. The default is *no*.

# TUNES

Each has a price, which _docs/doctor.md_ gives. A tune that the list names always
applies, as in *none, mce* or *all, turbo*.

## Applied unless the list has none

- *watchdog*: remove the CPUs from kernel.watchdog\_cpumask.
- *pressure*: set cgroup.pressure to 0 in a cgroup that quietcore makes.

## Added by all

- *stat-interval*: raise vm.stat\_interval to 120.
- *governor*: set the CPUs' governor and energy preference to performance.
- *idle-latency*: keep the CPUs out of deep idle states.
- *numa-balancing*: set kernel.numa\_balancing to 0.
- *mce*: stop polling for machine checks.
- *rcu-normal*: allow no expedited RCU grace period.
- *khugepaged*: have khugepaged sleep for a day between scans.
- *drain-timers*: wait 2.5 s for timers to leave a new partition.

## Drastic, and applied only when named

- *cycle-cpus*: take each CPU offline and online, which briefly halts the machine.
- *turbo*: turn turbo off, on every CPU.
- *compaction*: set vm.compaction\_proactiveness to 0.
- *ksm*: stop merging equal pages.
- *rt-throttling*: lift real-time throttling, so that a FIFO thread can hang the kernel's work.
- *fair-server*: stop the CPUs' fair server, with the same risk.

# LIMITS

- At least one CPU must be left for housekeeping. In machine scope, it must be
  one that isolcpus= has not taken from the scheduler.
- A file may have up to 1 MiB, 1,024 partitions and 256 rules.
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
