#include "machine/irqbalance.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/id_set.h"
#include "machine/groups.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/socket.h>
#include <sys/un.h>

#define NAME "irqbalance"
#define SOCKET_FORMAT IRQBALANCE_FOLDER "/" NAME "%d.sock"
#define PATIENCE_S 2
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

static pid_t first_irqbalance(const struct pids *suspects)
{
	for_each_item(pid, suspects) {
		auto_free char *name = file_read("/proc/%d/comm", *pid);

		if (same_text(name, NAME))
			return *pid;
	}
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

/* The CPUs that a NAME=VALUE of its environment bans; NULL for any other variable. */
static cpus_t *banned_by(const char *variable)
{
	static const char list[] = "IRQBALANCE_BANNED_CPULIST=";
	static const char mask[] = "IRQBALANCE_BANNED_CPUS=";

	if (starts_with(variable, list))
		return cpus_from_list(variable + strlen(list));
	if (starts_with(variable, mask))
		return cpus_from_mask(variable + strlen(mask));
	return NULL;
}

bool irqbalance_threatens(const cpus_t *cpus, bool thorough)
{
	pid_t pid = find_irqbalance(thorough);

	if (!pid)
		return false;
	auto_free char *path = must_format("/proc/%d/environ", pid);
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	auto_free char *environment = NULL;
	size_t size = 0;

	if (fd >= 0)
		environment = file_slurp(fd, SSIZE_MAX, &size);
	for (size_t at = 0; environment && at < size; at += strlen(environment + at) + 1) {
		auto_cpus cpus_t *banned = banned_by(environment + at);

		if (banned && cpus_within(cpus, banned))
			return false;
	}
	return !was_told_by_us(pid, cpus);
}

/* Without its folder, irqbalance listens on the abstract socket whose name is all zeros. */
static int connect_to(pid_t pid)
{
	struct sockaddr_un address = {.sun_family = AF_UNIX};
	struct timeval patience = {.tv_sec = PATIENCE_S};
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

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

/* NULL and errno on failure. */
static char *exchange(int fd, pid_t pid, const char *command)
{
	size_t size;

	if (!is_listener(fd, pid))
		return NULL;
	if (send(fd, command, strlen(command), MSG_NOSIGNAL) < 0)
		return NULL;
	return file_slurp(fd, LONGEST_REPLY, &size);
}

char *irqbalance_request(pid_t pid, const char *command, struct error *error)
{
	auto_close int fd = connect_to(pid);
	char *reply = NULL;

	if (fd >= 0)
		reply = exchange(fd, pid, command);
	if (!reply)
		error_set(error, false, errno, "cannot talk to irqbalance, process %d", pid);
	return reply;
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
	auto_close int fd = connect_to(0);

	return fd >= 0;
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

pid_t irqbalance_ask(char **bans)
{
	pid_t pid = geteuid() == 0 ? find_listener() : 0;
	struct error ignored;

	if (!pid)
		return 0;
	auto_free char *reply = irqbalance_request(pid, "setup", &ignored);

	*bans = reply ? parse_bans(reply) : NULL;
	return *bans ? pid : 0;
}
