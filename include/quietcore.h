/*
 * libquietcore: pin a thread, give it local memory, and record its timings.
 *
 * It needs no root and no partition, and never prints or exits. A function that returns an integer
 * returns a negative errno on failure; one that returns a pointer returns NULL and sets errno. An
 * object may be used by one thread at a time. A pointer must not be NULL unless its function says
 * what NULL does. See libquietcore(3).
 */
#ifndef QUIETCORE_H
#define QUIETCORE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define QC_API __attribute__((visibility("default")))

/* A count that could not be measured. */
#define QC_UNAVAILABLE (-1)

/* Returns the version of the library that is running, as a static string. Do not free it. */
QC_API const char *qc_version(void);

/* Returns the time on CLOCK_MONOTONIC, in nanoseconds. It cannot fail. */
QC_API int64_t qc_now_ns(void);

/*
 * Stores up to capacity of the worker's CPUs in the caller's array, lowest first. They are those of
 * the partition that the calling thread is in, or else of the one named worker, or the only one.
 * With no such partition, they are those of the last core that this process may use. cpus may be
 * NULL if capacity is 0.
 *
 * Returns how many CPUs there are, which may be more than capacity; -EINVAL if cpus is NULL and
 * capacity is not 0; or, if the topology cannot be read, the last errno, and -EIO if there is none.
 */
QC_API int qc_worker_cpus(int *cpus, size_t capacity);

/*
 * Pins the calling thread to one CPU, and checks that the kernel did so. To pin to a partition's
 * CPU, start the program under `quietcore run`.
 *
 * Returns 0; -EINVAL if cpu does not exist, is offline or is outside this process's cpuset;
 * -ENOMEM; or another error of sched_setaffinity(2).
 */
QC_API int qc_thread_pin(int cpu);

/*
 * Says how the calling thread is isolated now. It reads files, so call it outside a timed loop.
 *
 * Returns a static string, and never NULL: "machine" or "own" in a partition of that scope,
 * "affinity" if the thread is only pinned to one CPU, or else "none". Do not free it.
 */
QC_API const char *qc_thread_isolation(void);

/*
 * Stores the calling thread's counts since it started. Any pointer may be NULL. A count that the
 * kernel does not give is stored as QC_UNAVAILABLE, as migrations are without /proc/PID/sched. It
 * reads /proc, so call it outside a timed loop.
 *
 * Returns 0, or -ENOENT if none of the counts can be read.
 */
QC_API int qc_thread_counts(int64_t *migrations, int64_t *voluntary_switches,
			    int64_t *involuntary_switches);

/* A block of memory on one NUMA node. */
typedef struct qc_memory qc_memory;

/*
 * Maps size bytes of zeroed memory, binds them to the calling thread's node, touches each page, and
 * locks them. Pin the thread first. It succeeds even if binding or locking fails: see
 * qc_memory_check_bound and qc_memory_check_locked.
 *
 * fork() copies each block for the child, so that the parent takes no page fault in it afterwards.
 * libquietcore(3) has the cost and the exceptions.
 *
 * Returns a block that the caller frees with qc_memory_free; or NULL, with errno EINVAL if size is
 * 0, ENOMEM, or another error of mmap(2).
 */
QC_API qc_memory *qc_memory_new(size_t size);

/* Returns the block's first byte, at the start of a page. It is valid until the block is freed. */
QC_API void *qc_memory_data(const qc_memory *memory);

/*
 * Returns the node that was asked for, which is the creating thread's own or the nearest that has
 * memory; or -ENODEV if no node could be found.
 */
QC_API int qc_memory_node(const qc_memory *memory);

/*
 * Says whether qc_memory_new bound the block to its node. The memory is usable either way.
 *
 * Returns 0 if it did; -EINVAL if no node could be found; or the error of mbind(2), such as -ENOSYS
 * on a kernel without NUMA, or -EPERM in a container that forbids the call.
 */
QC_API int qc_memory_check_bound(const qc_memory *memory);

/*
 * Says whether qc_memory_new locked the block. The memory is usable either way.
 *
 * Returns 0 if it did; or the error of mlock(2), such as -ENOMEM if `ulimit -l` is too low, or
 * -EPERM if it is 0.
 */
QC_API int qc_memory_check_locked(const qc_memory *memory);

/* Returns how many pages the block takes, which is at least 1. It cannot fail. */
QC_API int64_t qc_memory_pages(const qc_memory *memory);

/*
 * Asks the kernel where the block's pages are now.
 *
 * Returns how many are on node, which is 0 for a node that does not exist; -EINVAL if node is
 * negative; or the error of move_pages(2), such as -ENOSYS or -EPERM.
 */
QC_API int64_t qc_memory_pages_on(const qc_memory *memory, int node);

/* Unmaps the block and frees it. NULL is ignored. */
QC_API void qc_memory_free(qc_memory *memory);

/* The distribution of one thread's timings, in constant memory. */
typedef struct qc_recorder qc_recorder;

/*
 * Makes a recorder in local memory, and starts to count the time, the migrations and the switches
 * of the calling thread. Pin the thread first. name is copied, and names the series in the result.
 *
 * Returns a recorder that the caller frees with qc_recorder_free; or NULL, with errno EINVAL if
 * name is NULL, ENOMEM, or another error of mmap(2).
 */
QC_API qc_recorder *qc_recorder_new(const char *name);

/*
 * Records one value, with no allocation, lock or system call. A negative value is recorded as 0.
 * It cannot fail, and the recorder never fills up.
 */
QC_API void qc_recorder_add(qc_recorder *recorder, int64_t nanoseconds);

/*
 * Fixes the time, migrations, switches and isolation that the next save writes, even if more values
 * are added before it. Call it before the thread that made the recorder exits, or its counts are
 * unavailable. It does nothing if it was called since the last save, or no value was added since.
 */
QC_API void qc_recorder_stop(qc_recorder *recorder);

/*
 * Writes one result for `quietcore report`, with a series for each of count recorders. A series has
 * all values so far, and the counts up to now or to qc_recorder_stop; with no new value since the
 * last save, it is as it was then. It replaces the file at path atomically, so a failure leaves the
 * old file as it was. No thread may be adding meanwhile. The caller still owns the recorders, and
 * adding may go on afterwards.
 *
 * Returns 0; -EINVAL if count is 0, a pointer is NULL, path is not a regular file, or the caller is
 * root and path leads through another user's symbolic link; -ENOMEM; or the error of writing the
 * file, such as -ENOENT, -EACCES or -ENOSPC.
 */
QC_API int qc_recorders_save(qc_recorder *const *recorders, size_t count, const char *path);

/* Saves one recorder as qc_recorders_save does, and returns the same. The caller still owns it. */
QC_API int qc_recorder_save(qc_recorder *recorder, const char *path);

/* Frees the recorder, without saving it. NULL is ignored. */
QC_API void qc_recorder_free(qc_recorder *recorder);

/* A thread's slowest moments, in fixed memory, for `quietcore explain --spikes`. */
typedef struct qc_spikes qc_spikes;

#define QC_MOST_SPIKES 1000000

/*
 * Makes a list in local memory that keeps the capacity longest moments. Call it in the thread that
 * the list is for: if another thread adds a moment that is kept, the saved rows name no thread.
 *
 * Returns a list that the caller frees with qc_spikes_free; or NULL, with errno EINVAL unless
 * capacity is from 1 to QC_MOST_SPIKES, ENOMEM, or another error of mmap(2).
 */
QC_API qc_spikes *qc_spikes_new(size_t capacity);

/*
 * Offers a moment, with no allocation, lock or system call. start_ns is from qc_now_ns. In a full
 * list, the moment replaces the shortest if it is longer. A length below 1 is ignored. It cannot
 * fail.
 */
QC_API void qc_spikes_add(qc_spikes *spikes, int64_t start_ns, int64_t length_ns);

/*
 * Writes the moments that are kept so far as CSV, earliest first. It replaces the file at path
 * atomically. The caller still owns the list, and adding may go on afterwards.
 *
 * Returns 0; -EINVAL if a pointer is NULL, path is not a regular file, or the caller is root and
 * path leads through another user's symbolic link; -ENOMEM; or the error of writing the file, such
 * as -ENOENT, -EACCES or -ENOSPC.
 */
QC_API int qc_spikes_save(const qc_spikes *spikes, const char *path);

/*
 * Writes count lists to one file, one after the other, as qc_spikes_save does. No thread may be
 * adding meanwhile. The caller still owns the lists.
 *
 * Returns what qc_spikes_save does, and also -EINVAL if count is 0.
 */
QC_API int qc_spikes_save_all(qc_spikes *const *lists, size_t count, const char *path);

/* Frees the list, without saving it. NULL is ignored. */
QC_API void qc_spikes_free(qc_spikes *spikes);

#ifdef __cplusplus
}
#endif

#endif
