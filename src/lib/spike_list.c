/* The library's qc_spikes: a thread's longest moments, kept in a heap. */
#include "lib/save.h"
#include "quietcore.h"

#include <pthread.h>

struct moment {
	int64_t start_ns, length_ns;
};

struct qc_spikes {
	qc_memory *home; /* which holds this very struct */
	size_t capacity;
	pthread_t creator;
	pid_t process, tid;
	bool has_changed_hands; /* another thread added to it, so tid would mislead */
	struct moment heap[];	/* the shortest first; unused places have no length */
};

qc_spikes *qc_spikes_new(size_t capacity)
{
	if (capacity < 1 || capacity > QC_MOST_SPIKES) {
		errno = EINVAL;
		return NULL;
	}
	qc_memory *home = qc_memory_new(sizeof(qc_spikes) + capacity * sizeof(struct moment));

	if (!home)
		return NULL;
	qc_spikes *spikes = qc_memory_data(home);

	spikes->home = home;
	spikes->capacity = capacity;
	spikes->creator = pthread_self();
	spikes->process = getpid();
	spikes->tid = gettid();
	return spikes;
}

static __attribute__((noinline)) void replace_shortest(qc_spikes *spikes, struct moment moment)
{
	struct moment *heap = spikes->heap;
	size_t place = 0;

	spikes->has_changed_hands |= !pthread_equal(pthread_self(), spikes->creator);
	for (size_t child = 1; child < spikes->capacity; child = 2 * place + 1) {
		if (child + 1 < spikes->capacity)
			child += heap[child + 1].length_ns < heap[child].length_ns;
		if (heap[child].length_ns >= moment.length_ns)
			break;
		heap[place] = heap[child];
		place = child;
	}
	heap[place] = moment;
}

void qc_spikes_add(qc_spikes *spikes, int64_t start_ns, int64_t length_ns)
{
	if (length_ns > spikes->heap[0].length_ns)
		replace_shortest(spikes, (struct moment){start_ns, length_ns});
}

static int earliest_first(const void *left, const void *right)
{
	return COMPARE(((const struct moment *)left)->start_ns,
		       ((const struct moment *)right)->start_ns);
}

/* False when memory is out. */
static bool put_rows(const qc_spikes *spikes, FILE *out)
{
	auto_free struct moment *moments = calloc(spikes->capacity, sizeof(*moments));
	bool knows_thread = !spikes->has_changed_hands && spikes->process == getpid();

	if (!moments)
		return false;
	memcpy(moments, spikes->heap, spikes->capacity * sizeof(*moments));
	qsort(moments, spikes->capacity, sizeof(*moments), earliest_first);
	for (const struct moment *moment = moments; moment < moments + spikes->capacity; moment++) {
		if (!moment->length_ns)
			continue;
		fprintf(out, "%" PRId64 ",%" PRId64 ",", moment->start_ns, moment->length_ns);
		if (knows_thread)
			fprintf(out, "%d", spikes->tid);
		fputc('\n', out);
	}
	return !ferror(out);
}

int qc_spikes_save_all(qc_spikes *const *lists, size_t count, const char *path)
{
	auto_free char *text = NULL;
	bool is_whole = true;
	size_t size;

	if (!lists || !count || !path)
		return -EINVAL;
	for (size_t i = 0; i < count; i++)
		if (!lists[i])
			return -EINVAL;
	FILE *out = open_memstream(&text, &size);

	if (!out)
		return -ENOMEM;
	fputs("start_ns,length_ns,tid\n", out);
	for (size_t i = 0; i < count; i++)
		is_whole &= put_rows(lists[i], out);
	if (fclose(out) != 0)
		return -ENOMEM;
	if (!is_whole || !text)
		return -ENOMEM;
	return save_text(path, text, size);
}

int qc_spikes_save(const qc_spikes *spikes, const char *path)
{
	qc_spikes *only = (qc_spikes *)spikes;

	return qc_spikes_save_all(&only, 1, path);
}

void qc_spikes_free(qc_spikes *spikes)
{
	if (spikes)
		qc_memory_free(spikes->home);
}
