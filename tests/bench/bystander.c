/*
 * A program that nobody watches, and that does one thing as fast as it can. For each line of input
 * that names a chore, it prints the median nanoseconds that the chore takes.
 *   bystander CPU OTHER_CPU
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#define BATCHES 41
#define BATCH 128
#define PAGE 4096L

static char *pages;
static int near_partner[2], far_partner[2], sockets[2], ready;

static void pin(const char *cpu)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(strtoul(cpu, NULL, 10), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

/* It sends back each byte, until we end. */
static void start_partner(const char *cpu, int ends[2])
{
	int there[2];
	int back[2];
	char byte;

	if (pipe(there) < 0 || pipe(back) < 0)
		exit(1);
	ends[0] = back[0];
	ends[1] = there[1];
	if (fork())
		return;
	pin(cpu);
	close(there[1]);
	while (read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1)
		continue;
	_exit(0);
}

static void echo(const int ends[2])
{
	char byte = 0;

	if (write(ends[1], &byte, 1) != 1 || read(ends[0], &byte, 1) != 1)
		exit(1);
}

static void fault(long step)
{
	((volatile char *)pages)[step * PAGE] = 1;
}

static void call(long step)
{
	(void)step, getppid();
}

static void poll_once(long step)
{
	(void)step, epoll_wait(ready, &(struct epoll_event){0}, 1, 0);
}

static void send_and_receive(long step)
{
	(void)step, echo(sockets);
}

static void switch_here(long step)
{
	(void)step, echo(near_partner);
}

static void switch_across(long step)
{
	(void)step, echo(far_partner);
}

static double now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static int ascending(const void *left, const void *right)
{
	return (*(const double *)left > *(const double *)right) -
	       (*(const double *)left < *(const double *)right);
}

static double median_ns(void (*chore)(long step))
{
	double took_ns[BATCHES];

	for (size_t i = 0; i < BATCHES; i++) {
		madvise(pages, BATCH * PAGE, MADV_DONTNEED);
		double began_ns = now_ns();

		for (long step = 0; step < BATCH; step++)
			chore(step);
		took_ns[i] = (now_ns() - began_ns) / BATCH;
	}
	qsort(took_ns, BATCHES, sizeof(*took_ns), ascending);
	return took_ns[BATCHES / 2];
}

int main(int argc, char **argv)
{
	static const struct {
		const char *line;
		void (*chore)(long step);
	} chores[] = {
		{"fault\n", fault},	 {"call\n", call},
		{"poll\n", poll_once},	 {"receive\n", send_and_receive},
		{"near\n", switch_here}, {"far\n", switch_across},
	};
	char line[32];

	if (argc != 3)
		return 2;
	pin(argv[1]);
	start_partner(argv[1], near_partner);
	start_partner(argv[2], far_partner);
	pages = mmap(NULL, BATCH * PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		     0);
	socketpair(AF_UNIX, SOCK_STREAM, 0, sockets);
	ready = epoll_create1(0);
	epoll_ctl(ready, EPOLL_CTL_ADD, eventfd(1, 0), &(struct epoll_event){.events = EPOLLIN});
	setlinebuf(stdout);
	while (fgets(line, sizeof(line), stdin))
		for (size_t i = 0; i < sizeof(chores) / sizeof(*chores); i++)
			if (strcmp(line, chores[i].line) == 0)
				printf("%.1f\n", median_ns(chores[i].chore));
	return 0;
}
