/*
 * Pins to one of the worker's CPUs, takes node-local memory, and shows that it stayed there.
 *
 *   cc pin_to_core.c $(pkg-config --cflags --libs quietcore) -o pin_to_core
 */
#include <inttypes.h>
#include <quietcore.h>
#include <stdio.h>
#include <string.h>

#define BYTES (1 << 20)

int main(void)
{
	int cpu = 0;
	int status = qc_worker_cpus(&cpu, 1);
	int64_t before, after;

	if (status > 0)
		status = qc_thread_pin(cpu);
	if (status < 0) {
		fprintf(stderr, "cannot pin to CPU %d: %s\n", cpu, strerror(-status));
		return 1;
	}
	qc_memory *memory = qc_memory_new(BYTES);

	if (!memory) {
		perror("qc_memory_new");
		return 1;
	}
	qc_thread_counts(&before, NULL, NULL);
	for (int pass = 0; pass < 1000; pass++)
		memset(qc_memory_data(memory), pass, BYTES);
	qc_thread_counts(&after, NULL, NULL);

	int node = qc_memory_node(memory);
	int64_t local = qc_memory_pages_on(memory, node);

	printf("CPU %d, isolation: %s\n", cpu, qc_thread_isolation());
	if (after != QC_UNAVAILABLE)
		printf("%" PRId64 " migrations\n", after - before);
	if (local >= 0)
		printf("%" PRId64 " of %" PRId64 " pages on node %d\n", local,
		       qc_memory_pages(memory), node);
	if (qc_memory_check_locked(memory) < 0)
		puts("The memory is not locked: raise ulimit -l.");
	qc_memory_free(memory);
	return 0;
}
