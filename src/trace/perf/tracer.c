#include "trace/perf/tracer.h"

#include "base/alloc.h"
#include "base/file.h"
#include "machine/perf.h"

#include <event-parse.h>
#include <linux/mount.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <tracefs.h>

enum naming {
	NAMED_BY_ROW,
	NAMED_BY_TEXT,
	NAMED_BY_SOFTIRQ,
	NAMED_BY_FUNCTION
};

struct tracepoint_row {
	const char *system, *event;
	enum event_action action;
	enum cause cause;
	const char *name;
	enum naming naming;
	const char *field;
};

struct tracepoint {
	const struct tracepoint_row *row;
	int id;
	struct tep_format_field *field, *next_pid;
};

#define ENTRY_AND_EXIT(system, event, cause, name)                                                 \
	{system, event "_entry", EVENT_ENTER, cause, name, NAMED_BY_ROW, NULL},                    \
	{                                                                                          \
		system, event "_exit", EVENT_LEAVE, cause, "", NAMED_BY_ROW, NULL                  \
	}

static const struct tracepoint_row rows[] = {
	{"sched", "sched_switch", EVENT_SWITCH, CAUSE_TASK, "", NAMED_BY_TEXT, "next_comm"},
	{"irq", "irq_handler_entry", EVENT_ENTER, CAUSE_IRQ, "", NAMED_BY_TEXT, "name"},
	{"irq", "irq_handler_exit", EVENT_LEAVE, CAUSE_IRQ, "", NAMED_BY_ROW, NULL},
	{"irq", "softirq_entry", EVENT_ENTER, CAUSE_SOFTIRQ, "other", NAMED_BY_SOFTIRQ, "vec"},
	{"irq", "softirq_exit", EVENT_LEAVE, CAUSE_SOFTIRQ, "", NAMED_BY_ROW, NULL},
	{"timer", "hrtimer_expire_entry", EVENT_DETAIL, CAUSE_TIMER, "local timer",
	 NAMED_BY_FUNCTION, "function"},
	{"timer", "hrtimer_expire_exit", EVENT_TIMER_END, CAUSE_TIMER, "", NAMED_BY_ROW, NULL},
	{"workqueue", "workqueue_execute_start", EVENT_DETAIL, CAUSE_TASK, "", NAMED_BY_FUNCTION,
	 "function"},
#define INTERRUPT(cause, name, system, tracepoint)                                                 \
	ENTRY_AND_EXIT(#system, #tracepoint, CAUSE_##cause, name),
#include "result/cause_table.h"
	/* The BPF filter does not see these, or names them otherwise. */
	ENTRY_AND_EXIT("irq_vectors", "thermal_apic", CAUSE_IRQ, "thermal"),
	ENTRY_AND_EXIT("ipi", "ipi", CAUSE_IPI, "ipi"),
	{"irq_vectors", "irq_work_entry", EVENT_MARK, CAUSE_IPI, "irq work", NAMED_BY_ROW, NULL},
	{"nmi", "nmi_handler", EVENT_MARK, CAUSE_IRQ, "NMI", NAMED_BY_ROW, NULL},
};

/* A mount that is attached nowhere, and so is seen by nobody else. */
static int mount_privately(void)
{
	auto_close int context = (int)syscall(SYS_fsopen, "tracefs", FSOPEN_CLOEXEC);

	if (context < 0)
		return -1;
	if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return (int)syscall(SYS_fsmount, context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

/* Every kernel has these. The rest depend on its architecture and version. */
static bool is_required(const struct tracepoint_row *row)
{
	return same_text(row->event, "sched_switch") || starts_with(row->event, "irq_handler_") ||
	       starts_with(row->event, "softirq_");
}

static bool load_row(struct tracepoints *tracepoints, struct tracefs_instance *instance,
		     const struct tracepoint_row *row)
{
	int size = 0;
	auto_free char *path = must_format("events/%s/%s/format", row->system, row->event);
	auto_free char *text = tracefs_instance_file_read(instance, path, &size);
	struct tep_event *format = NULL;

	if (!text)
		return false;
	/* Only the fields matter, so a print format that the library cannot parse is no failure. */
	tep_parse_format(tracepoints->formats, &format, text, (unsigned long)size, row->system);
	if (!format)
		return false;
	struct tep_format_field *field = row->field ? tep_find_field(format, row->field) : NULL;

	if (row->field && !field)
		return false;
	*LIST_ADD(tracepoints) =
		(struct tracepoint){row, format->id, field, tep_find_field(format, "next_pid")};
	return true;
}

int tracepoints_load(struct tracepoints *tracepoints, struct error *error)
{
	bool mounted = file_exists("/sys/kernel/tracing/events");
	auto_close int mount = -1;
	int status = 0;

	*tracepoints = (struct tracepoints){0};
	if (!mounted)
		mount = mount_privately();
	if (!mounted && mount < 0) {
		error_set(error, false, errno,
			  "--explain cannot read the kernel's tracepoint formats");
		return fail_append(error, " It needs root, and a kernel with tracefs; without "
					  "--explain, interrupts and switches are still counted.");
	}
	auto_free char *folder =
		mounted ? must_copy("/sys/kernel/tracing") : must_format("/proc/self/fd/%d", mount);
	struct tracefs_instance *instance = tracefs_instance_alloc(folder, NULL);

	if (!instance)
		return fail_errno(error, "--explain cannot open tracefs");
	tep_set_loglevel(TEP_LOG_NONE);
	tracefs_set_loglevel(TEP_LOG_NONE);
	tracepoints->formats = must(tep_alloc());
	for (const struct tracepoint_row *row = rows; row < rows + COUNT_OF(rows); row++) {
		bool is_loaded = load_row(tracepoints, instance, row);

		if (!is_loaded && is_required(row))
			status = fail(
				error,
				"--explain needs the tracepoint %s:%s, which this kernel lacks.",
				row->system, row->event);
	}
	tracefs_instance_free(instance);
	return status;
}

static uint64_t read_number(const struct tep_format_field *field, const char *record, size_t size)
{
	uint64_t number = 0; /* x86-64 and arm64 are little-endian */

	if (field->size <= 8 && (size_t)field->offset + (size_t)field->size <= size)
		memcpy(&number, record + field->offset, (size_t)field->size);
	return number;
}

static void read_text(const struct tep_format_field *field, const char *record, size_t size,
		      struct event *event)
{
	size_t offset = (size_t)field->offset;
	size_t length = (size_t)field->size;

	if (field->flags & TEP_FIELD_IS_DYNAMIC) {
		uint64_t location = read_number(field, record, size);

		offset = location & 0xffff;
		length = location >> 16;
	}
	if (offset + length <= size)
		snprintf(event->name, sizeof(event->name), "%.*s", (int)length, record + offset);
}

/* Fills in all but the time. False for a record that is none of ours. */
static bool tracepoints_decode(const struct tracepoints *tracepoints, const char *record,
			       size_t size, struct event *event)
{
	uint16_t id = 0;

	memcpy(&id, record, MIN(size, sizeof(id)));
	for_each_item(tracepoint, tracepoints) {
		const struct tracepoint_row *row = tracepoint->row;

		if (tracepoint->id != id)
			continue;
		uint64_t number = row->field ? read_number(tracepoint->field, record, size) : 0;
		bool softirq = row->naming == NAMED_BY_SOFTIRQ;
		bool idle = tracepoint->next_pid &&
			    read_number(tracepoint->next_pid, record, size) == 0;

		event->action = idle ? EVENT_SWITCH_TO_IDLE : row->action;
		event->cause = row->cause;
		event->function = row->naming == NAMED_BY_FUNCTION ? number : 0;
		snprintf(event->name, sizeof(event->name), "%s",
			 softirq ? softirq_name(number) : row->name);
		if (row->naming == NAMED_BY_TEXT)
			read_text(tracepoint->field, record, size, event);
		return true;
	}
	return false;
}

void tracepoints_free(struct tracepoints *tracepoints)
{
	if (tracepoints->formats)
		tep_free(tracepoints->formats);
	free(tracepoints->items);
	*tracepoints = (struct tracepoints){0};
}

#define RING_BYTES (2U << 20)
#define LARGEST_RECORD 512

/* The start of a PERF_RECORD_SAMPLE, or of a PERF_RECORD_LOST with its count in size. */
struct ring_record {
	struct perf_event_header header;
	uint64_t time_ns;
	uint32_t size;
	char raw[LARGEST_RECORD];
};

static int map_ring(struct perf_tracer *tracer, int fd)
{
	size_t size = (size_t)(RING_BYTES + sysconf(_SC_PAGESIZE));
	void *ring = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (ring == MAP_FAILED)
		return -1;
	tracer->ring = ring;
	tracer->mapped_size = size;
	return 0;
}

/* The first descriptor has the ring, and the others write to it. */
static int connect_to_ring(struct perf_tracer *tracer, int fd)
{
	if (!tracer->ring)
		return map_ring(tracer, fd);
	return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, tracer->descriptors.items[0]);
}

static int fail_to_trace(int cpu, struct error *error)
{
	error_set(error, false, errno, "--explain cannot trace CPU %d", cpu);
	if (error->code == EMFILE)
		return fail_append(error, " Raise 'ulimit -n'.");
	return fail_append(error, " It needs root.");
}

static int open_event(unsigned type, unsigned config, int cpu)
{
	struct perf_event_attr attributes = {
		.type = type,
		.config = config,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_TIME | PERF_SAMPLE_RAW,
		.disabled = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		/* We poll. Each wake-up would cost the measured CPU an interrupt. */
		.watermark = 1,
		.wakeup_watermark = RING_BYTES,
	};

	return perf_open(&attributes, -1, cpu);
}

static int add_event(struct perf_tracer *tracer, int fd)
{
	if (fd < 0)
		return -1;
	*LIST_ADD(&tracer->descriptors) = fd;
	return connect_to_ring(tracer, fd);
}

int perf_tracer_open(struct perf_tracer *tracer, const struct tracepoints *tracepoints, int cpu,
		     struct error *error)
{
	*tracer = (struct perf_tracer){.tracepoints = tracepoints, .has_traced_switch = true};
	/* Anyone's BPF program on a tracepoint can hide it from all. This counter shows that. */
	if (add_event(tracer, open_event(PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, cpu)) <
	    0)
		return fail_to_trace(cpu, error);
	for_each_item(tracepoint, tracepoints) {
		int fd = open_event(PERF_TYPE_TRACEPOINT, (unsigned)tracepoint->id, cpu);

		if (fd < 0 && !is_required(tracepoint->row) && errno != EMFILE)
			continue;
		if (add_event(tracer, fd) < 0)
			return fail_to_trace(cpu, error);
	}
	return 0;
}

void perf_tracer_enable(const struct perf_tracer *tracer)
{
	/* Backwards, so that no entry is seen without its exit. */
	for (size_t i = tracer->descriptors.count; i-- > 0;)
		ioctl(tracer->descriptors.items[i], PERF_EVENT_IOC_ENABLE, 0);
}

static void copy_out(const struct perf_tracer *tracer, uint64_t position, void *into, size_t size)
{
	const char *data = (const char *)tracer->ring + tracer->ring->data_offset;
	size_t offset = position % RING_BYTES;
	size_t first = MIN(size, RING_BYTES - offset);

	memcpy(into, data + offset, first);
	memcpy((char *)into + first, data, size - first);
}

struct cursor {
	uint64_t tail, head;
};

static void feed_until(struct perf_tracer *tracer, struct cursor *cursor, int64_t until_ns,
		       struct cpu_stalls *stalls, const struct queued_stall *stall)
{
	const struct event loss = {.action = EVENT_LOSS};

	for (;;) {
		struct ring_record record = {0};
		struct event event;

		/* The kernel reports a loss only with the next record that it has room for. */
		if (tracer->full_at && cursor->tail == tracer->full_at)
			cpu_stalls_feed(stalls, &loss, stall);
		if (cursor->tail >= cursor->head)
			return;
		copy_out(tracer, cursor->tail, &record.header, sizeof(record.header));
		copy_out(tracer, cursor->tail, &record, MIN(record.header.size, sizeof(record)));
		if (record.header.type != PERF_RECORD_SAMPLE) {
			if (record.header.type == PERF_RECORD_LOST)
				tracer->lost_events += record.size;
			cpu_stalls_feed(stalls, &loss, stall);
		} else if ((int64_t)record.time_ns > until_ns) {
			return;
		} else if (record.size <= sizeof(uint32_t)) { /* the counter, which has no data */
			if (!tracer->has_traced_switch) {
				tracer->lost_events++;
				cpu_stalls_feed(stalls, &loss, stall);
			}
			tracer->has_traced_switch = false;
		} else if (tracepoints_decode(tracer->tracepoints, record.raw,
					      MIN(record.size, sizeof(record.raw)), &event)) {
			event.time_ns = (int64_t)record.time_ns;
			cpu_stalls_feed(stalls, &event, stall);
			tracer->events++;
			tracer->has_traced_switch |= event.action == EVENT_SWITCH ||
						     event.action == EVENT_SWITCH_TO_IDLE;
		}
		cursor->tail += MAX(record.header.size, sizeof(record.header));
	}
}

static uint64_t read_head(struct perf_tracer *tracer, uint64_t tail)
{
	uint64_t head = __atomic_load_n(&tracer->ring->data_head, __ATOMIC_ACQUIRE);

	if (head - tail > RING_BYTES - LARGEST_RECORD)
		tracer->full_at = head;
	return head;
}

void perf_tracer_drain(struct perf_tracer *tracer, struct stall_queue *queue,
		       struct cpu_stalls *stalls)
{
	/* In this order, each stall's events are in the ring, and no stall is overtaken. */
	int64_t settled_ns = queue->settled_ns;
	int64_t added = queue->added;
	uint64_t old_tail = tracer->ring->data_tail;
	struct cursor cursor = {old_tail, read_head(tracer, old_tail)};

	for (int64_t next = queue->taken; next < added; next++) {
		const struct queued_stall *stall = &queue->items[next % STALL_QUEUE_LENGTH];

		feed_until(tracer, &cursor, stall->end_ns, stalls, stall);
		cpu_stalls_close(stalls, stall);
	}
	queue->taken = added;
	feed_until(tracer, &cursor, settled_ns, stalls, NULL);
	read_head(tracer, old_tail);
	__atomic_store_n(&tracer->ring->data_tail, cursor.tail, __ATOMIC_RELEASE);
}

void perf_tracer_close(struct perf_tracer *tracer)
{
	if (tracer->ring)
		munmap(tracer->ring, tracer->mapped_size);
	for_each_item(fd, &tracer->descriptors)
		close(*fd);
	free(tracer->descriptors.items);
	*tracer = (struct perf_tracer){0};
}
