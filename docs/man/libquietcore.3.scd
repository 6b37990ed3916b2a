libquietcore(3)

# NAME

libquietcore - pin a thread, give it local memory, and record its timings

# SYNOPSIS

```
#include <quietcore.h>

cc program.c $(pkg-config --cflags --libs quietcore)
cc -static program.c $(pkg-config --static --cflags --libs quietcore)
```

# DESCRIPTION

The library needs no root and no partition, and never prints or exits. A
function that returns an integer returns a negative errno on failure. One that
returns a pointer returns NULL, and sets errno. An object may be used by one
thread at a time. The caller owns each object that a *\_new* function returns,
and passes it to the matching *\_free* function, which ignores NULL. No other
pointer may be NULL unless this page says what NULL does.

const char\* *qc\_version*(void)
	Returns the library's version, as a static string.

int64\_t *qc\_now\_ns*(void)
	Returns the time on CLOCK\_MONOTONIC, in nanoseconds.

## Threads

int *qc\_worker\_cpus*(int \*cpus, size\_t capacity)
	Stores up to _capacity_ of the worker's CPUs, lowest first, and returns how
	many there are. They are those of the partition that the thread is in, or
	else of the one named worker, or the only one. With no such partition, they
	are those of the last core that the process may use. It returns -EINVAL if
	_cpus_ is NULL and _capacity_ is not 0. If the topology cannot be read, it
	returns the last errno, or -EIO if there is none.

int *qc\_thread\_pin*(int cpu)
	Pins the calling thread, and returns 0. It returns -EINVAL for a CPU that
	does not exist, is offline or is outside the process's cpuset: start the
	program with *quietcore run* to join the worker's. Other errors are -ENOMEM
	and those of *sched\_setaffinity*(2).

const char\* *qc\_thread\_isolation*(void)
	Returns a static string for the calling thread: "machine" or "own" in a
	partition of that scope, "affinity" if it is only pinned to one CPU, or else
	"none".

int *qc\_thread\_counts*(int64\_t \*migrations, int64\_t \*voluntary, int64\_t \*involuntary)
	Stores the calling thread's counts since it started, with QC\_UNAVAILABLE for
	one that the kernel does not give. Any pointer may be NULL. It returns 0, or
	\-ENOENT if no count can be read. It reads /proc, so call it outside the timed
	loop.

## Memory

qc\_memory\* *qc\_memory\_new*(size\_t size)
	Returns zeroed, pre-touched memory, bound to the calling thread's node and
	locked. Pin the thread first. It succeeds even if binding or locking fails.
	It fails with EINVAL if _size_ is 0, ENOMEM, or another error of *mmap*(2).

void\* *qc\_memory\_data*(memory)
	Returns the first byte, at the start of a page. It is valid until the memory
	is freed.

int *qc\_memory\_node*(memory)
	Returns the node that was asked for, which is the thread's own or the nearest
	that has memory; or -ENODEV if none could be found.

int *qc\_memory\_check\_bound*(memory)++
int *qc\_memory\_check\_locked*(memory)
	Each returns 0 if binding or locking worked, or else the error of *mbind*(2)
	or *mlock*(2). Binding gives -EINVAL if no node could be found. The memory is
	usable either way.

int64\_t *qc\_memory\_pages*(memory)
	Returns how many pages the memory takes.

int64\_t *qc\_memory\_pages\_on*(memory, int node)
	Asks the kernel how many of the pages are on _node_ now. It returns that
	number, -EINVAL if _node_ is negative, or the error of *move\_pages*(2).

void *qc\_memory\_free*(memory)
	Unmaps the memory.

## Recording

qc\_recorder\* *qc\_recorder\_new*(const char \*name)
	Returns a recorder of constant size, in local memory. It copies _name_, and
	counts the time, migrations and switches of the calling thread. It fails with
	EINVAL if _name_ is NULL, ENOMEM, or another error of *mmap*(2).

void *qc\_recorder\_add*(recorder, int64\_t nanoseconds)
	Records a value, with no allocation, lock or system call. A negative value is
	recorded as 0.

void *qc\_recorder\_stop*(recorder)
	Fixes the time, migrations, switches and isolation that the next save writes,
	even if more values are added before it. Call it before the thread exits, or
	its counts are unavailable. It does nothing if it was called since the last
	save, or if no value was added since.

int *qc\_recorder\_save*(recorder, const char \*path)++
int *qc\_recorders\_save*(qc\_recorder \*const \*recorders, size\_t count, const char \*path)
	Each writes a result for *quietcore report*, with a series for each recorder.
	A series has all values so far, and the counts from the recorder's start up to
	now, or up to *qc\_recorder\_stop*(). Adding may go on afterwards, so a
	long-lived process can save periodically. With no new value since the last
	save, a series is as it was then. Any thread may save: the counts are always
	those of the thread that made the recorder. See *Saving*.

void *qc\_recorder\_free*(recorder)
	Frees the recorder, without saving it.

## Spikes

qc\_spikes\* *qc\_spikes\_new*(size\_t capacity)
	Returns a list that keeps the _capacity_ longest moments of the calling
	thread, in fixed, local memory. It fails with EINVAL unless _capacity_ is from
	1 to QC\_MOST\_SPIKES, ENOMEM, or another error of *mmap*(2).

void *qc\_spikes\_add*(spikes, int64\_t start\_ns, int64\_t length\_ns)
	Offers a moment, with no allocation, lock or system call. _start\_ns_ is from
	*qc\_now\_ns*(). One that is too short to be kept costs a comparison. A length
	below 1 is ignored.

int *qc\_spikes\_save*(spikes, const char \*path)++
int *qc\_spikes\_save\_all*(qc\_spikes \*const \*lists, size\_t count, const char \*path)
	Each writes a CSV file for *quietcore explain --spikes*. Adding may go on
	afterwards. If another thread has added a moment that a list kept, that list's
	rows name no thread. See *Saving*.

void *qc\_spikes\_free*(spikes)
	Frees the list, without saving it.

## Saving

Each function that saves replaces the file atomically, so a failure leaves the
old file as it was. No thread may be adding meanwhile. The caller still owns
what was saved.

Each returns 0; -EINVAL if _count_ is 0, a pointer is NULL, _path_ is not a
regular file, or the caller is root and _path_ leads through another user's
symbolic link; -ENOMEM; or the error of writing the file, such as -ENOENT,
\-EACCES or -ENOSPC.

## Forking

After *fork*(2), a write to private memory normally faults, even if the memory
is locked. The library keeps its blocks, recorders and spike lists out of that:
the parent takes no page fault in them, and their pages stay where they are. The
child has a private copy at the same address. It is bound to the same node, but
is not locked, and the child's first write to each page faults. The rest of the
parent's memory, such as its stacks, faults as usual.

The forking thread makes the copy, so each fork takes as long as copying every
block into fresh pages, which is of the order of 0.5 ms for each MiB. Each child
holds that much memory until it exits or calls *execve*(2).
*system*(3), *popen*(3) and *posix\_spawn*(3) copy nothing and cause
no fault, so prefer them for running a program.

Other threads run on during the copy, so the child may see only some of what
they write meanwhile. To prevent that, take their lock in a *pthread\_atfork*(3)
handler. A handler that uses a block must be registered after the library is
loaded.

In these cases the child shares a block's pages instead. It still has the
contents, privately, but the parent's next write to each page faults:

- The copy cannot be mapped, or the copies would take more than half of the
  memory that the machine and the process's cgroups have to spare.
- The block holds the forking thread's stack.
- *mprotect*(2) has made a part of the block unwritable. Before Linux 5.14 the
  library cannot tell, so there a block must stay readable.
- The child is made by *\_Fork*(3) or *clone*(2), which run no handlers.

## Static linking

hwloc's archive calls libudev, of which most systems have no archive, so the
static flags name *libquietcore-noudev*, a stand-in that finds no devices. A
program that uses libudev itself, and links these flags' libraries statically,
must put *-ludev* before them. The linker warns of *dlopen*(3) in hwloc and of
*getaddrinfo*(3) in libnuma. The library needs neither to work.

# SEE ALSO

*quietcore*(1)
