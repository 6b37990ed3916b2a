/*
 * libquietcore: pin a thread, give it local memory, and record its timings.
 *
 * It needs no root and no partition, and never prints or exits. A function that gives an int gives
 * a negative errno on failure; one that gives a pointer gives NULL and sets errno. An object may
 * be used by one thread at a time. See libquietcore(3).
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

QC_API const char *qc_version(void);
/* CLOCK_MONOTONIC. */
QC_API int64_t qc_now_ns(void);

/*
 * Stores up to capacity of the worker's CPUs, and gives how many there are. They are those of the
 * partition that the calling thread is in, or else of the one named worker, or the only one. With
 * no such partition, they are those of the last core that this process may use.
 */
QC_API int qc_worker_cpus(int *cpus, size_t capacity);
/* -EINVAL if cpu is outside this process's cpuset: start under `quietcore run` to join the
 * worker's. */
QC_API int qc_thread_pin(int cpu);
/* What the calling thread has now: "machine", "own", "affinity" or "none". */
QC_API const char *qc_thread_isolation(void);
/* The calling thread's counts since it started. Any pointer may be NULL. */
QC_API int qc_thread_counts(int64_t *migrations, int64_t *voluntary_switches,
			    int64_t *involuntary_switches);

/* Zeroed, pre-touched memory on the calling thread's node. Pin first. */
typedef struct qc_memory qc_memory;

QC_API qc_memory *qc_memory_new(size_t size);
QC_API void *qc_memory_data(const qc_memory *memory);
/* The node that was asked for: the thread's own, or the nearest that has memory. */
QC_API int qc_memory_node(const qc_memory *memory);
/* Each gives 0 if so, or why not. The memory is usable either way. */
QC_API int qc_memory_check_bound(const qc_memory *memory);
QC_API int qc_memory_check_locked(const qc_memory *memory);
QC_API int64_t qc_memory_pages(const qc_memory *memory);
/* Asks the kernel how many of the pages are on node now. A negative errno if it will not say. */
QC_API int64_t qc_memory_pages_on(const qc_memory *memory, int node);
QC_API void qc_memory_free(qc_memory *memory);

/* Timings, in constant memory. It counts the migrations of the thread that creates it. */
typedef struct qc_recorder qc_recorder;

QC_API qc_recorder *qc_recorder_new(const char *name);
/* No allocation, lock or system call. A negative value is recorded as 0. */
QC_API void qc_recorder_add(qc_recorder *recorder, int64_t nanoseconds);
/* Ends the counting of time and migrations. Call it before the thread exits; saving implies it. */
QC_API void qc_recorder_stop(qc_recorder *recorder);
/* Writes one result for `quietcore report`, with a series for each recorder. */
QC_API int qc_recorders_save(qc_recorder *const *recorders, size_t count, const char *path);
QC_API int qc_recorder_save(qc_recorder *recorder, const char *path);
QC_API void qc_recorder_free(qc_recorder *recorder);

/* A thread's slowest moments, in fixed memory, for `quietcore explain --spikes`. */
typedef struct qc_spikes qc_spikes;

#define QC_MOST_SPIKES 1000000

/* Keeps the longest `capacity`, from 1 to QC_MOST_SPIKES. Create it in the thread that it is for.
 */
QC_API qc_spikes *qc_spikes_new(size_t capacity);
/* start_ns is from qc_now_ns. No allocation, lock or system call. A length below 1 is ignored. */
QC_API void qc_spikes_add(qc_spikes *spikes, int64_t start_ns, int64_t length_ns);
/* Replaces the file with what is kept so far. Adding may go on afterwards. */
QC_API int qc_spikes_save(const qc_spikes *spikes, const char *path);
/* The same for several threads in one file. None of them may be adding meanwhile. */
QC_API int qc_spikes_save_all(qc_spikes *const *lists, size_t count, const char *path);
/* NULL is ignored. */
QC_API void qc_spikes_free(qc_spikes *spikes);

#ifdef __cplusplus
}
#endif

#endif
