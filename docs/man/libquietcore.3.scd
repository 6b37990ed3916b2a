libquietcore(3)

# NAME

libquietcore - pin a thread, give it local memory, and record its timings

# SYNOPSIS

```
#include <quietcore.h>

cc program.c $(pkg-config --cflags --libs quietcore)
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
	Ends the counting. Call it before the thread exits, or its counts are
	unavailable. Saving implies it, and a second call does nothing.

int *qc\_recorder\_save*(recorder, const char \*path)++
int *qc\_recorders\_save*(qc\_recorder \*const \*recorders, size\_t count, const char \*path)
	Each writes a result for *quietcore report*, with a series for each recorder.
	See *Saving*.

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

# SEE ALSO

*quietcore*(1)
