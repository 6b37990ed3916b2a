#include "worker/pi.h"

#include "base/alloc.h"

#include <pthread.h>
#include <stdatomic.h>

/* Threads take small slices as they go, so that all stay busy to the end. */
#define SLICES 4096

struct job {
	int64_t steps;
	atomic_int next_slice;
	double sums[SLICES];
};

static void *integrate(void *argument)
{
	struct job *job = argument;
	int64_t length = (job->steps + SLICES - 1) / SLICES;
	double width = 1.0 / (double)job->steps;

	for (int slice; (slice = atomic_fetch_add(&job->next_slice, 1)) < SLICES;) {
		int64_t end = MIN((slice + 1) * length, job->steps);
		double sum = 0;

		for (int64_t step = slice * length; step < end; step++) {
			double x = ((double)step + 0.5) * width;

			sum += 4 / (1 + x * x);
		}
		job->sums[slice] = sum * width;
	}
	return NULL;
}

int pi_compute(int64_t steps, int threads, double *pi, struct error *error)
{
	auto_free struct job *job = must_alloc(1, sizeof(*job));
	auto_free pthread_t *helpers = must_alloc((size_t)threads, sizeof(*helpers));
	int started = 0;
	int cause = 0;

	job->steps = steps;
	for (; started < threads - 1; started++) {
		cause = pthread_create(&helpers[started], NULL, integrate, job);
		if (cause)
			break;
	}
	if (cause)
		job->next_slice = SLICES;
	integrate(job);
	while (started > 0)
		pthread_join(helpers[--started], NULL);
	*pi = 0;
	for (int slice = 0; slice < SLICES; slice++)
		*pi += job->sums[slice];
	errno = cause;
	if (cause)
		return fail_errno(error, "cannot start %d threads", threads);
	return 0;
}
