/*
 * A small server that knows nothing of quietcore, and can be made to freeze:
 *   quoter WAY
 * It says "ready". Each line of input then disturbs it once, and it answers with how many
 * nanoseconds that cost its loop.
 */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define MS 1000000L
#define PAGE 4096L
#define MIB (1L << 20)
/* Tests look for these on the stack. */
#define NAMED __attribute__((noinline))
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

static long slow_ns;
static pthread_mutex_t book = PTHREAD_MUTEX_INITIALIZER;
static sem_t jobs;
static atomic_long longest_ns, rounds;
static atomic_bool is_due;
/* Apart from what the spinner writes in each round. */
static struct {
	atomic_bool is_due;
	atomic_long gaps_ns;
} __attribute__((aligned(128))) trims;

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 * MS + now.tv_nsec;
}

static long setting(const char *name, long usual)
{
	const char *text = getenv(name);

	return text ? strtol(text, NULL, 10) : usual;
}

static void doze(long ns)
{
	nanosleep(&(struct timespec){ns / (1000 * MS), ns % (1000 * MS)}, NULL);
}

static inline __attribute__((always_inline)) void compute(long ns)
{
	for (long end_ns = now_ns() + ns; now_ns() < end_ns;)
		continue;
}

static void *map(long size, int flags)
{
	return mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags,
		    -1, 0);
}

/* What the loop does in each round. */

static NAMED void reprice_everything(void)
{
	compute(slow_ns);
}

static NAMED void quote(void)
{
	pthread_mutex_lock(&book);
	if (atomic_exchange(&is_due, 0))
		reprice_everything();
	pthread_mutex_unlock(&book);
	NO_TAIL_CALL();
}

static NAMED void quote_from_new_page(void)
{
	char *page = map(PAGE, 0);

	*page = 1;
	munmap(page, PAGE);
	NO_TAIL_CALL();
}

static void timed(void (*work)(void))
{
	long began_ns = now_ns();

	work();
	long took_ns = now_ns() - began_ns;

	if (took_ns > longest_ns)
		longest_ns = took_ns;
	rounds++;
}

/* The loops. */

static void paced(void (*work)(void))
{
	for (;; timed(work))
		doze(MS);
}

static void never_sleeping(void (*work)(void))
{
	struct epoll_event event = {.events = EPOLLIN};
	int poll = epoll_create1(0);

	epoll_ctl(poll, EPOLL_CTL_ADD, eventfd(1, 0), &event);
	for (; epoll_wait(poll, &event, 1, -1); timed(work))
		compute(MS / 10);
}

static void *dispatch(void *unused)
{
	for (unsigned round = 0;; round++) {
		doze(round % 50 ? MS : 60 * MS);
		sem_post(&jobs);
	}
	return unused;
}

/* It is idle now and then, for far longer than is usual. */
static void pooled(void (*work)(void))
{
	pthread_t dispatcher;

	pthread_create(&dispatcher, NULL, dispatch, NULL);
	for (;; timed(work))
		sem_wait(&jobs);
}

static void in_batches(void (*work)(void))
{
	for (;; timed(work)) {
		doze(MS);
		compute(30 * MS);
	}
}

/* It adds up the first gap on its clock after each trim, unless that is a turn of another task. */
static void spinning(void (*work)(void))
{
	(void)work;
	for (long last_ns = now_ns(), round_ns = 500;; rounds++) {
		long gap_ns = now_ns() - last_ns;

		last_ns += gap_ns;
		if (gap_ns < round_ns)
			round_ns = gap_ns;
		if (gap_ns < 500)
			continue;
		if (atomic_exchange(&trims.is_due, 0) && gap_ns < MS / 10)
			trims.gaps_ns += gap_ns - round_ns;
		last_ns = now_ns();
	}
}

/* The disturbances. */

static void ask_for_repricing(void)
{
	is_due = 1;
	while (is_due)
		doze(MS);
}

static NAMED void rebuild_book(void)
{
	pthread_mutex_lock(&book);
	compute(slow_ns);
	pthread_mutex_unlock(&book);
	NO_TAIL_CALL();
}

static NAMED void save_book(void)
{
	pthread_mutex_lock(&book);
	doze(slow_ns);
	pthread_mutex_unlock(&book);
	NO_TAIL_CALL();
}

static void keep_book(void)
{
	pthread_mutex_lock(&book);
	printf("0\n");
	pause();
}

/* The kernel holds mmap_lock while it fills the pages. */
static NAMED void preload_history(void)
{
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	map(setting("HISTORY_MIB", 256) * MIB, MAP_POPULATE);
	NO_TAIL_CALL();
}

static void trim_cache(void)
{
	char *page = map(PAGE, 0);

	trims.gaps_ns = 0;
	for (long end_ns = now_ns() + 5 * slow_ns; now_ns() < end_ns;) {
		*(volatile char *)page = 1;
		trims.is_due = 1;
		madvise(page, PAGE, MADV_DONTNEED);
		compute(MS / 50);
	}
	longest_ns = trims.gaps_ns;
}

static void become_cat(void)
{
	execlp("cat", "cat", NULL);
}

static const struct way {
	const char *name;
	void (*loop)(void (*work)(void));
	void (*work)(void);
	void (*disturb)(void);
} ways[] = {
	{"own", paced, quote, ask_for_repricing},
	{"busy", never_sleeping, quote, ask_for_repricing},
	{"pool", pooled, quote, ask_for_repricing},
	{"batch", in_batches, quote, ask_for_repricing},
	{"mutex", paced, quote, rebuild_book},
	{"sleeper", paced, quote, save_book},
	{"hang", paced, quote, keep_book},
	{"convoy", paced, quote_from_new_page, preload_history},
	{"tlb", spinning, NULL, trim_cache},
	{"exec", paced, quote, become_cat},
};

/* Each thread gets a CPU, as a shootdown needs. */
static void take_cpu(int rank)
{
	cpu_set_t cpus;

	sched_getaffinity(0, sizeof(cpus), &cpus);
	for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &cpus) && rank-- != 0)
			CPU_CLR(cpu, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

static void *serve_input(void *context)
{
	const struct way *way = context;

	prctl(PR_SET_NAME, "janitor");
	if (way->loop == spinning)
		take_cpu(0);
	puts("ready");
	for (int byte; (byte = getchar()) != EOF;) {
		if (byte != '\n')
			continue;
		longest_ns = 0;
		way->disturb();
		for (long last = rounds + 2; rounds < last;)
			doze(MS);
		printf("%ld\n", longest_ns);
	}
	_exit(0);
}

int main(int argc, char **argv)
{
	pthread_t janitor;

	setlinebuf(stdout);
	slow_ns = setting("SLOW_MS", 100) * MS;
	for (size_t i = 0; argc == 2 && i < sizeof(ways) / sizeof(*ways); i++) {
		if (strcmp(argv[1], ways[i].name) != 0)
			continue;
		pthread_create(&janitor, NULL, serve_input, (void *)&ways[i]);
		if (ways[i].loop == spinning)
			take_cpu(1);
		ways[i].loop(ways[i].work);
	}
	return 2;
}
