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
function that gives an integer gives a negative errno on failure. One that gives
a pointer gives NULL, and sets errno. An object may be used by one thread at a
time.

## Threads

int *qc\_worker\_cpus*(int \*cpus, size\_t capacity)
	Stores up to _capacity_ of the worker's CPUs, and gives how many there are.
	They are those of the partition that the thread is in, or else of the one
	named worker, or the only one. With no such partition, they are those of the
	last core that the process may use.

int *qc\_thread\_pin*(int cpu)
	Pins the calling thread. It gives -EINVAL for a CPU outside the process's
	cpuset: start the program with *quietcore run* to join the worker's.

const char\* *qc\_thread\_isolation*(void)
	"machine", "own", "affinity" or "none", for the calling thread.

int *qc\_thread\_counts*(int64\_t \*migrations, int64\_t \*voluntary, int64\_t \*involuntary)
	The calling thread's counts since it started, or QC\_UNAVAILABLE. It reads
	/proc, so call it outside the timed loop.

## Memory

qc\_memory\* *qc\_memory\_new*(size\_t size)
	Zeroed, pre-touched memory, bound to the calling thread's node and locked.
	*qc\_memory\_data*() gives its address, and *qc\_memory\_free*() releases it.

int *qc\_memory\_check\_bound*(memory), int *qc\_memory\_check\_locked*(memory)
	0 if binding or locking worked, or else why not. The memory is usable either
	way.

int64\_t *qc\_memory\_pages\_on*(memory, int node)
	Asks the kernel how many of its *qc\_memory\_pages*() are on _node_ now.
	*qc\_memory\_node*() gives the node that was asked for.

## Recording

qc\_recorder\* *qc\_recorder\_new*(const char \*name)
	A recorder of constant size, in local memory. It counts the migrations and
	switches of the thread that creates it. *qc\_recorder\_free*() releases it.

void *qc\_recorder\_add*(recorder, int64\_t nanoseconds)
	Records a value, with no allocation, lock or system call. *qc\_now\_ns*()
	reads CLOCK\_MONOTONIC.

void *qc\_recorder\_stop*(recorder)
	Ends the counting. Call it before the thread exits, or its counts are
	unavailable. Saving implies it.

int *qc\_recorder\_save*(recorder, const char \*path)++
int *qc\_recorders\_save*(qc\_recorder \*const \*recorders, size\_t count, const char \*path)
	Atomically writes a result for *quietcore report*, with a series for each
	recorder.

## Spikes

qc\_spikes\* *qc\_spikes\_new*(size\_t capacity)
	Keeps the _capacity_ longest moments of the thread that creates it, in fixed,
	local memory. *qc\_spikes\_free*() releases it.

void *qc\_spikes\_add*(spikes, int64\_t start\_ns, int64\_t length\_ns)
	Offers a moment, with no allocation, lock or system call. _start\_ns_ is from
	*qc\_now\_ns*(). One that is too short to be kept costs a comparison.

int *qc\_spikes\_save*(spikes, const char \*path)++
int *qc\_spikes\_save\_all*(qc\_spikes \*const \*lists, size\_t count, const char \*path)
	Atomically writes a file for *quietcore explain --spikes*. Adding may go on
	afterwards. If another thread has added to a list, its rows name no thread.

*qc\_version*() gives the library's version.

# SEE ALSO

*quietcore*(1)
