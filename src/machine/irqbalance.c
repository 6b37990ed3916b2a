#include "machine/irqbalance.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/id_set.h"
#include "base/units.h"
#include "machine/groups.h"
#include "machine/host.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/xattr.h>

#define NAME "irqbalance"
#define SOCKET_FORMAT IRQBALANCE_FOLDER "/" NAME "%d.sock"
#define REPLY_PATIENCE_S 2
/* Its queue holds two commands, and it may take an interval, 10 s by default, over each. */
#define QUEUE_PATIENCE_S 60
/* By then it has read its queue, and scanned once more. */
#define INTERVALS_TO_SETTLE 5
/* It outlasts our journal, and goes with the socket when irqbalance ends. */
#define MEMO_ATTRIBUTE "trusted.quietcore"
#define LONGEST_REPLY (1 << 20)
#define OLDEST_PROGRAMS 64

/* Its socket is named irqbalancePID.sock. */
static void add_socket_owners(const char *text, struct pids *suspects)
{
	if (!text)
		return;
	while ((text = strstr(text, NAME))) {
		text += strlen(NAME);
		pids_parse(text, suspects);
	}
}

/* On a large machine the first thousand numbers are kernel threads. */
static void add_oldest_programs(struct pids *suspects)
{
	auto_pids struct pids kernel = {0};
	auto_pids struct pids oldest = {0};
	auto_id_set struct id_set skipped = {0};

	pids_of_children(KTHREADD, &kernel);
	for_each_item(pid, &kernel)
		id_set_add(&skipped, *pid);
	pids_of_processes(&oldest, kernel.count + OLDEST_PROGRAMS);
	for_each_item(pid, &oldest)
		if (!id_set_has(&skipped, *pid))
			*LIST_ADD(suspects) = *pid;
}

bool irqbalance_runs_as(pid_t pid)
{
	auto_free char *name = file_read("/proc/%d/comm", pid);

	return same_text(name, NAME);
}

static pid_t first_irqbalance(const struct pids *suspects)
{
	for_each_item(pid, suspects)
		if (irqbalance_runs_as(*pid))
			return *pid;
	return 0;
}

static pid_t find_irqbalance(bool thorough)
{
	auto_free char *sockets = file_read("/proc/net/unix");
	auto_closedir DIR *folder = opendir(IRQBALANCE_FOLDER);
	auto_pids struct pids suspects = {0};

	add_socket_owners(sockets, &suspects);
	for (struct dirent *entry; (entry = next_dirent(folder));)
		add_socket_owners(entry->d_name, &suspects);
	if (thorough)
		pids_of_processes(&suspects, SIZE_MAX);
	else
		add_oldest_programs(&suspects);
	return first_irqbalance(&suspects);
}

static bool was_told_by_us(pid_t pid, const cpus_t *cpus)
{
	auto_json *spec = public_spec_read();
	const json_t *told = json_object_get(spec, "irqbalance");
	auto_cpus cpus_t *banned = bans_cpus(json_get_text(told, "bans"));

	return json_get_number(told, "pid") == pid && cpus_within(cpus, banned);
}

/* Its environ or cmdline, in which each word ends in a NUL. size is 0 if it cannot be read. */
static char *read_words(pid_t pid, const char *file, size_t *size)
{
	auto_free char *path = must_format("/proc/%d/%s", pid, file);
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	char *words = fd < 0 ? NULL : file_slurp(fd, SSIZE_MAX, size);

	if (!words)
		*size = 0;
	return words;
}

/* NULL if its environment bans none. The mask goes before the list. */
static cpus_t *banned_by_environment(pid_t pid)
{
	static const char list_name[] = "IRQBALANCE_BANNED_CPULIST=";
	static const char mask_name[] = "IRQBALANCE_BANNED_CPUS=";
	size_t size;
	auto_free char *words = read_words(pid, "environ", &size);
	const char *list = "", *mask = "";

	for (size_t at = 0; at < size; at += strlen(words + at) + 1) {
		if (starts_with(words + at, list_name))
			list = words + at + strlen(list_name);
		if (starts_with(words + at, mask_name))
			mask = words + at + strlen(mask_name);
	}
	if (*mask)
		return cpus_from_mask(mask);
	return *list ? cpus_from_list(list) : NULL;
}

cpus_t *irqbalance_own_cpus(pid_t pid)
{
	cpus_t *cpus = banned_by_environment(pid);

	if (cpus)
		return cpus;
	auto_cpus cpus_t *tickless = cpus_read(CPU_LISTS, "nohz_full");

	cpus = machine_isolcpus();
	if (tickless)
		cpus_add_all(cpus, tickless);
	return cpus;
}

/* What it banned as it started. */
static char *own_bans(pid_t pid)
{
	static const char *const options[] = {"--banirq=", "--banirq", "-i"};
	auto_cpus cpus_t *cpus = irqbalance_own_cpus(pid);
	auto_id_set struct id_set irqs = {0};
	size_t size;
	auto_free char *words = read_words(pid, "cmdline", &size);

	for (size_t at = 0; at < size; at += strlen(words + at) + 1) {
		for (size_t i = 0; i < COUNT_OF(options); i++) {
			if (!starts_with(words + at, options[i]))
				continue;
			size_t value = at + strlen(options[i]);

			if (!words[value] && value < size)
				value++;
			id_set_add_list(&irqs, words + value);
		}
	}
	auto_free char *irq_list = id_set_to_list(&irqs);

	return irqbalance_bans(cpus, irq_list);
}

bool irqbalance_threatens(const cpus_t *cpus, bool thorough)
{
	pid_t pid = find_irqbalance(thorough);

	if (!pid)
		return false;
	auto_cpus cpus_t *banned = banned_by_environment(pid);

	if (banned && cpus_within(cpus, banned))
		return false;
	return !was_told_by_us(pid, cpus);
}

/* Without its folder, irqbalance listens on the abstract socket whose name is all zeros. */
static int connect_to(pid_t pid, int patience_s)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct timeval patience = {.tv_sec = patience_s};
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | (patience_s ? 0 : SOCK_NONBLOCK), 0);

	if (file_exists(SOCKET_FORMAT, pid))
		snprintf(address.sun_path, sizeof(address.sun_path), SOCKET_FORMAT, pid);
	if (fd < 0)
		return -1;
	setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
	setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
	/* It accepts a command only with the sender's credentials, which this attaches. */
	setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int));
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
		return fd;
	cleanup_close(&fd);
	return -1;
}

/* Anyone may take an abstract socket's name, so only root's will do. */
static bool is_listener(int fd, pid_t pid)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	errno = ECONNREFUSED;
	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
		return false;
	return peer.uid == 0 && peer.pid == pid;
}

/* The connection, on which any reply will come. -1 and errno on failure. */
static int send_command(pid_t pid, const char *command, int patience_s)
{
	int fd = connect_to(pid, patience_s);

	if (fd < 0)
		return -1;
	if (is_listener(fd, pid) && send(fd, command, strlen(command), MSG_NOSIGNAL) >= 0)
		return fd;
	cleanup_close(&fd);
	return -1;
}

int irqbalance_tell(pid_t pid, const char *command, struct error *error)
{
	auto_close int fd = send_command(pid, command, QUEUE_PATIENCE_S);

	if (fd < 0 && errno == EAGAIN)
		return fail(error,
			    "irqbalance, process %d, has taken no command for %d s. Wait for its "
			    "next scan, or restart it.",
			    pid, QUEUE_PATIENCE_S);
	if (fd < 0)
		return fail_errno(error, "cannot talk to irqbalance, process %d", pid);
	return 0;
}

char *irqbalance_bans(const cpus_t *cpus, const char *irq_list)
{
	auto_free char *cpu_list = cpus_to_list(cpus);

	return must_format("%s;%s", cpu_list, irq_list);
}

cpus_t *bans_cpus(const char *bans)
{
	auto_free char *list = must(strndup(bans, strcspn(bans, ";")));

	return cpus_from_list_or_empty(list);
}

const char *bans_irq_list(const char *bans)
{
	const char *separator = strchr(bans, ';');

	return separator ? separator + 1 : "";
}

/* As in "SLEEP 10 IRQ 9 LOAD 0 DIFF 0 CLASS 0 BANNED 000000c0". */
static char *parse_bans(const char *reply)
{
	const char *mask = strstr(reply, "BANNED ");
	auto_cpus cpus_t *cpus = mask ? cpus_from_mask(mask + strlen("BANNED ")) : NULL;
	auto_id_set struct id_set irqs = {0};

	if (!cpus)
		return NULL;
	for (const char *word = reply; (word = strstr(word, "IRQ "));) {
		word += strlen("IRQ ");
		auto_free char *number = must(strndup(word, strcspn(word, " ")));

		id_set_add_list(&irqs, number);
	}
	auto_free char *irq_list = id_set_to_list(&irqs);

	return irqbalance_bans(cpus, irq_list);
}

static bool abstract_name_is_taken(void)
{
	auto_close int fd = connect_to(0, 0);

	return fd >= 0 || errno == EAGAIN;
}

/* Every survey asks, so the usual case, where there is none, must be quick. */
static pid_t find_listener(void)
{
	auto_closedir DIR *folder = opendir(IRQBALANCE_FOLDER);
	auto_pids struct pids suspects = {0};

	for (struct dirent *entry; (entry = next_dirent(folder));)
		add_socket_owners(entry->d_name, &suspects);
	if (!suspects.count && abstract_name_is_taken())
		return find_irqbalance(true);
	return first_irqbalance(&suspects);
}

/* What we last did to it. NULL and errno if there is none: ENODATA where there could be one. */
static json_t *read_memo(pid_t pid)
{
	auto_free char *path = must_format(SOCKET_FORMAT, pid);
	auto_free char *text = must_alloc(XATTR_SIZE_MAX, 1);
	ssize_t size = lgetxattr(path, MEMO_ATTRIBUTE, text, XATTR_SIZE_MAX);

	return size < 0 ? NULL : json_loadb(text, (size_t)size, 0, NULL);
}

void irqbalance_remember(pid_t pid, const char *original, const char *told)
{
	auto_free char *path = must_format(SOCKET_FORMAT, pid);
	auto_json *before = read_memo(pid);
	auto_cpus cpus_t *ever_banned = bans_cpus(told);
	auto_cpus cpus_t *earlier = cpus_from_list_or_empty(json_get_text(before, "ever_banned"));

	cpus_add_all(ever_banned, earlier);
	auto_free char *list = cpus_to_list(ever_banned);
	auto_json *memo = json_pack("{s:s, s:s, s:I}", "original", original, "ever_banned", list,
				    "at_ns", (json_int_t)monotonic_ns());
	auto_free char *text = must(json_to_text(memo));

	lsetxattr(path, MEMO_ATTRIBUTE, text, strlen(text), 0);
}

/* It shows its IRQs at once, but until its next scan the CPUs may be those of a ban that we lifted.
 */
static char *bans_without_ours(pid_t pid, const char *reply)
{
	auto_free char *shown = parse_bans(reply);
	auto_json *memo = read_memo(pid);

	if (!shown || (!memo && errno == ENODATA))
		return TAKE(shown);
	if (!memo) {
		auto_cpus cpus_t *own = irqbalance_own_cpus(pid);

		return irqbalance_bans(own, bans_irq_list(shown));
	}
	auto_cpus cpus_t *cpus = bans_cpus(shown);
	auto_cpus cpus_t *ours = cpus_from_list_or_empty(json_get_text(memo, "ever_banned"));
	auto_cpus cpus_t *original = bans_cpus(json_get_text(memo, "original"));
	double interval_s = strtod(reply + strcspn(reply, " "), NULL);
	double age_s = ((double)monotonic_ns() - json_get_number(memo, "at_ns")) / NS_PER_S;
	bool may_be_ours = cpus_within(cpus, ours) && age_s < INTERVALS_TO_SETTLE * interval_s;

	return irqbalance_bans(may_be_ours ? original : cpus, bans_irq_list(shown));
}

/* Up to 1.9.2 it sleeps through a whole interval after a rescan, and otherwise only polls. */
static bool is_deaf(pid_t pid)
{
	int64_t call;

	if (!file_read_number(&call, "/proc/%d/syscall", pid))
		return false;
	return call == SYS_clock_nanosleep || call == SYS_nanosleep;
}

/* A question that we gave up on would stay in its short queue, so a deaf one is not asked. */
static char *ask_for_setup(pid_t pid)
{
	size_t size;

	if (is_deaf(pid)) {
		errno = EAGAIN;
		return NULL;
	}
	auto_close int fd = send_command(pid, "setup", REPLY_PATIENCE_S);

	return fd < 0 ? NULL : file_slurp(fd, LONGEST_REPLY, &size);
}

pid_t irqbalance_ask(char **bans)
{
	pid_t pid = geteuid() == 0 ? find_listener() : 0;

	if (!pid)
		return 0;
	auto_free char *reply = ask_for_setup(pid);

	if (!reply && errno != EAGAIN)
		return 0;
	if (reply) {
		*bans = bans_without_ours(pid, reply);
		return *bans ? pid : 0;
	}
	auto_json *memo = read_memo(pid);

	*bans = memo ? must_copy(json_get_text(memo, "original")) : own_bans(pid);
	return pid;
}
