#include "machine/task_events.h"

#include "machine/host.h"

#include <linux/cn_proc.h>
#include <linux/connector.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#define ROOM_BYTES (1 << 20)
#define HEADERS_BYTES (NLMSG_HDRLEN + sizeof(struct cn_msg))

/* What happened, as linux/cn_proc.h has it. Its own names have moved between versions. */
enum {
	WHAT_FORK = 0x1,
	WHAT_EXEC = 0x2,
	WHAT_COMM = 0x200
};
#define WHAT_EXIT 0x80000000U

static int request(int fd, enum proc_cn_mcast_op operation)
{
	char message[HEADERS_BYTES + sizeof(operation)];
	struct nlmsghdr header = {.nlmsg_len = sizeof(message), .nlmsg_type = NLMSG_DONE};
	struct cn_msg address = {.id = {CN_IDX_PROC, CN_VAL_PROC}, .len = sizeof(operation)};

	memcpy(message, &header, sizeof(header));
	memcpy(message + NLMSG_HDRLEN, &address, sizeof(address));
	memcpy(message + HEADERS_BYTES, &operation, sizeof(operation));
	return send(fd, message, sizeof(message), 0) < 0 ? -1 : 0;
}

int task_events_open(void)
{
	struct sockaddr_nl group = {.nl_family = AF_NETLINK, .nl_groups = CN_IDX_PROC};
	int room = ROOM_BYTES;

	if (machine_pid_namespace()) /* the kernel would ignore us without a word */
		return -1;
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_CONNECTOR);

	if (fd < 0)
		return -1;
	setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room));
	if (bind(fd, (struct sockaddr *)&group, sizeof(group)) == 0 &&
	    request(fd, PROC_CN_MCAST_LISTEN) == 0)
		return fd;
	close(fd);
	return -1;
}

static bool decode(const struct proc_event *raw, struct task_event *event)
{
	const __typeof__(raw->event_data) *data = &raw->event_data;

	switch ((unsigned)raw->what) {
	case WHAT_FORK:
		*event = (struct task_event){TASK_BORN, data->fork.child_pid, data->fork.child_tgid,
					     data->fork.parent_pid};
		return true;
	case WHAT_EXEC:
		*event = (struct task_event){TASK_RENAMED, data->exec.process_pid,
					     .process = data->exec.process_tgid};
		return true;
	case WHAT_COMM:
		*event = (struct task_event){TASK_RENAMED, data->comm.process_pid,
					     .process = data->comm.process_tgid};
		return true;
	case WHAT_EXIT:
		*event = (struct task_event){TASK_ENDED, data->exit.process_pid,
					     .process = data->exit.process_tgid};
		return true;
	default:
		return false;
	}
}

bool task_events_next(int fd, struct task_event *event)
{
	for (;;) {
		char message[HEADERS_BYTES + sizeof(struct proc_event)] = {0};
		struct proc_event raw;

		if (recv(fd, message, sizeof(message), 0) < 0) {
			*event = (struct task_event){.kind = TASK_EVENTS_LOST};
			return errno == ENOBUFS;
		}
		memcpy(&raw, message + HEADERS_BYTES, sizeof(raw));
		if (decode(&raw, event))
			return true;
	}
}

void task_events_close(int *fd)
{
	if (*fd < 0)
		return;
	request(*fd, PROC_CN_MCAST_IGNORE);
	close(*fd);
	*fd = -1;
}
