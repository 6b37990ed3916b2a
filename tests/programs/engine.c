/*
 * A service with named threads, for thread rules.   engine PIPE [THREAD...]
 * Each line in the pipe is an order: THREAD start|fork|rename NAME, THREAD pin|pinned CPU,
 * THREAD spin, or THREAD end. pinned starts a thread named "pinned" that is born with that CPU.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define MOST_THREADS 256

struct order {
	char thread[16], verb[16], word[16];
};

static struct thread {
	char name[16];
	int orders[2];
	sem_t has_name;
} threads[MOST_THREADS];
static _Atomic int count;

static void *serve(void *context);

static void start(const char *name, const cpu_set_t *cpus)
{
	int index = count++;
	pthread_attr_t attributes;
	pthread_t ignored;

	if (index >= MOST_THREADS || pipe(threads[index].orders) < 0)
		abort();
	snprintf(threads[index].name, sizeof(threads[index].name), "%s", name);
	pthread_attr_init(&attributes);
	if (cpus)
		pthread_attr_setaffinity_np(&attributes, sizeof(*cpus), cpus);
	sem_init(&threads[index].has_name, 0, 0);
	/* So that rules meet the threads in the order of their birth. */
	if (pthread_create(&ignored, &attributes, serve, &threads[index]) == 0)
		sem_wait(&threads[index].has_name);
}

static void obey(struct thread *self, const struct order *order)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(strtoul(order->word, NULL, 10), &cpus);
	if (!strcmp(order->verb, "start"))
		start(order->word, NULL);
	if (!strcmp(order->verb, "pinned"))
		start("pinned", &cpus);
	if (!strcmp(order->verb, "pin"))
		sched_setaffinity(0, sizeof(cpus), &cpus);
	if (!strcmp(order->verb, "rename"))
		prctl(PR_SET_NAME, memcpy(self->name, order->word, sizeof(self->name)));
	if (!strcmp(order->verb, "fork") && fork() == 0) {
		prctl(PR_SET_NAME, order->word);
		pause();
	}
	if (!strcmp(order->verb, "end")) {
		*self->name = '\0';
		pthread_exit(NULL);
	}
	for (volatile int spins = !strcmp(order->verb, "spin"); spins;)
		continue;
}

static void *serve(void *context)
{
	struct thread *self = context;
	struct order order;

	prctl(PR_SET_NAME, self->name);
	sem_post(&self->has_name);
	while (read(self->orders[0], &order, sizeof(order)) == sizeof(order))
		obey(self, &order);
	return NULL;
}

int main(int argc, char **argv)
{
	FILE *input = argc > 1 ? fopen(argv[1], "r+") : NULL;
	struct thread self = {.name = "engine"};
	char line[128];

	for (int i = 2; i < argc; i++)
		start(argv[i], NULL);
	while (input && fgets(line, sizeof(line), input)) {
		struct order order = {0};

		sscanf(line, "%15s %15s %15s", order.thread, order.verb, order.word);
		if (!strcmp(order.thread, self.name))
			obey(&self, &order);
		for (int i = 0; i < count; i++)
			if (!strcmp(order.thread, threads[i].name) &&
			    write(threads[i].orders[1], &order, sizeof(order)) < 0)
				abort();
	}
	return 1;
}
