/*
 * A program that knows nothing of quietcore, and suffers in a chosen way:
 *   patient AILMENT AMOUNT [ARGUMENT]
 * It prints each slow moment as start_ns,length_ns,tid when it is done.
 */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000L
#define SLOW_NS (30 * MS)
#define MOST_MOMENTS 4096
#define MIB (1L << 20)

static struct {
	long start_ns, length_ns;
} moments[MOST_MOMENTS];
static size_t moment_count;
static const char *argument = "";
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t turn;

static void require(int condition, const char *what)
{
	if (condition)
		return;
	perror(what);
	exit(1);
}

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static void note(long start_ns, long end_ns)
{
	if (moment_count == MOST_MOMENTS)
		return;
	moments[moment_count].start_ns = start_ns;
	moments[moment_count++].length_ns = end_ns - start_ns;
}

static void doze(long ns)
{
	nanosleep(&(struct timespec){ns / (1000 * MS), ns % (1000 * MS)}, NULL);
}

static void compute(long ns)
{
	for (long end_ns = now_ns() + ns; now_ns() < end_ns;)
		continue;
}

static pthread_t start(void *(*work)(void *), void *context)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	require(pthread_create(&thread, &small, work, context) == 0, "pthread_create");
	return thread;
}

/* Reads the clock for so many milliseconds, and notes each gap. */
static void spin(long amount)
{
	long last_ns = now_ns();

	for (long end_ns = last_ns + amount * MS; last_ns < end_ns;) {
		long next_ns = now_ns();

		if (next_ns - last_ns > SLOW_NS / 3)
			note(last_ns, next_ns);
		last_ns = next_ns;
	}
}

static void tick(long amount)
{
	while (amount-- > 0)
		doze(MS);
}

/* Takes its CPU from any ordinary task, under the name given. */
static void bully(long amount)
{
	prctl(PR_SET_NAME, argument);
	require(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1}) == 0, "SCHED_FIFO");
	while (amount-- > 0) {
		doze(4 * SLOW_NS);
		long began_ns = now_ns();

		compute(SLOW_NS);
		note(began_ns, now_ns());
	}
	doze(SLOW_NS);
}

static void loop(long amount)
{
	while (amount-- > 0) {
		doze(SLOW_NS);
		long began_ns = now_ns();

		compute(SLOW_NS);
		note(began_ns, now_ns());
	}
}

static int linger(void *unused)
{
	(void)unused;
	doze(SLOW_NS);
	return 0;
}

static void spawn(long amount)
{
	static char stack[1 << 16] __attribute__((aligned(16)));

	while (amount-- > 0)
		require(clone(linger, stack + sizeof(stack), CLONE_VM | CLONE_VFORK, NULL) > 0,
			"clone");
}

static void *hold_lock(void *rounds)
{
	prctl(PR_SET_NAME, argument);
	for (long left = *(long *)rounds; left > 0; left--) {
		pthread_mutex_lock(&lock);
		pthread_barrier_wait(&turn);
		doze(2 * SLOW_NS);
		pthread_mutex_unlock(&lock);
		pthread_barrier_wait(&turn);
	}
	return NULL;
}

static void mutex(long amount)
{
	pthread_barrier_init(&turn, NULL, 2);
	pthread_t holder = start(hold_lock, &amount);

	for (long round = 0; round < amount; round++) {
		pthread_barrier_wait(&turn);
		long began_ns = now_ns();

		pthread_mutex_lock(&lock);
		note(began_ns, now_ns());
		pthread_mutex_unlock(&lock);
		pthread_barrier_wait(&turn);
	}
	pthread_join(holder, NULL);
}

static void synchronise(long amount)
{
	int fd = open(argument, O_WRONLY);

	require(fd >= 0, argument);
	while (amount-- > 0) {
		require(pwrite(fd, moments, 4096, 0) == 4096, "write");
		doze(SLOW_NS);
		long began_ns = now_ns();

		require(fsync(fd) == 0, "fsync");
		note(began_ns, now_ns());
	}
}

static void touch_file(long amount)
{
	int fd = open(argument, O_RDONLY);
	char *pages = mmap(NULL, (size_t)(amount * MIB), PROT_READ, MAP_SHARED, fd, 0);

	require(pages != MAP_FAILED, argument);
	madvise(pages, (size_t)(amount * MIB), MADV_RANDOM);
	while (amount-- > 0) {
		doze(SLOW_NS);
		long began_ns = now_ns();

		(void)((volatile char *)pages)[amount * MIB];
		note(began_ns, now_ns());
	}
}

static void touch_memory(long amount)
{
	size_t size = (size_t)(amount * MIB);
	char *pages = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	require(pages != MAP_FAILED, "mmap");
	madvise(pages, size, MADV_NOHUGEPAGE);
	long began_ns = now_ns();

	for (size_t i = 0; i < size; i += 4096)
		((volatile char *)pages)[i] = 1;
	note(began_ns, now_ns());
}

/* Moves itself between the two lowest of its CPUs, after a line of input, and waits for another. */
static void roam(long amount)
{
	cpu_set_t allowed;
	size_t cpus[2] = {0};

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (size_t cpu = 0, found = 0; found < 2 && cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			cpus[found++] = cpu;
	getchar();
	while (amount-- > 0) {
		cpu_set_t one;

		CPU_ZERO(&one);
		CPU_SET(cpus[amount % 2], &one);
		sched_setaffinity(0, sizeof(one), &one);
		doze(MS);
	}
	require(write(STDOUT_FILENO, "roamed\n", 7) == 7, "write");
	getchar();
}

static void *tick_for_ever(void *unused)
{
	for (;;)
		doze(SLOW_NS);
	return unused;
}

/* So many threads that keep waking, until the input ends. */
static void crowd(long amount)
{
	while (--amount > 0)
		start(tick_for_ever, NULL);
	require(write(STDOUT_FILENO, "ready\n", 6) == 6, "write");
	while (getchar() != EOF)
		continue;
}

static void *live_briefly(void *unused)
{
	prctl(PR_SET_NAME, argument);
	doze(MS);
	return unused;
}

static void churn(long amount)
{
	while (amount-- > 0)
		pthread_join(start(live_briefly, NULL), NULL);
}

static void *yield_often(void *times)
{
	for (long left = *(long *)times; left > 0; left--)
		sched_yield();
	return NULL;
}

/* On one CPU, two threads that switch as fast as they can, between two lines of input. */
static void storm(long amount)
{
	getchar();
	pthread_t other = start(yield_often, &amount);

	yield_often(&amount);
	pthread_join(other, NULL);
	require(write(STDOUT_FILENO, "stormed\n", 8) == 8, "write");
	getchar();
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*suffer)(long amount);
	} ailments[] = {
		{"spin", spin},	       {"tick", tick},		{"bully", bully},
		{"loop", loop},	       {"mutex", mutex},	{"fsync", synchronise},
		{"major", touch_file}, {"minor", touch_memory}, {"roam", roam},
		{"crowd", crowd},      {"churn", churn},	{"storm", storm},
		{"vfork", spawn},
	};

	if (argc > 3)
		argument = argv[3];
	memset(moments, 0, sizeof(moments));
	for (size_t i = 0; argc > 2 && i < sizeof(ailments) / sizeof(*ailments); i++) {
		if (strcmp(argv[1], ailments[i].name) != 0)
			continue;
		ailments[i].suffer(strtol(argv[2], NULL, 10));
		puts("start_ns,length_ns,tid");
		for (size_t moment = 0; moment < moment_count; moment++)
			printf("%ld,%ld,%d\n", moments[moment].start_ns, moments[moment].length_ns,
			       gettid());
		return 0;
	}
	return 2;
}
