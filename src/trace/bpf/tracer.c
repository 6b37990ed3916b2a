#include "trace/bpf/tracer.h"

#include "base/alloc.h"
#include "base/units.h"
#include "machine/btf.h"
#include "machine/host.h"
#include "machine/perf.h"
#include "trace/calls.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#define TRACEPOINT_SECTION "tp_btf/"
#define FUNCTION_SECTION "fentry/"
/* So that a reader that has fallen behind still gets to look at the clock. */
#define MOST_RECORDS_AT_ONCE 200000
/* libbpf 0.5 finds the maps of global variables only by their whole names, which start so. */
#define OBJECT_NAME "filter"
/* A sleep this long, away from where the thread waits for work, may be part of a freeze. */
#define SAMPLED_WAIT_NS (4 * NS_PER_MS)
#define SAMPLED_STALL_NS (8 * NS_PER_MS)
#define LONGEST_SAMPLE_GAP_NS (16 * NS_PER_MS)
/* Where only long losses matter: their least piece, and the gap in a thread that always runs. */
#define PIECES_IN_A_LOSS 2
#define SPARING_SAMPLE_GAP_NS NS_PER_S

#ifndef LIBBPF_MAJOR_VERSION /* 0.5 */
#define bpf_map_create(type, name, key_size, value_size, entries, options)                         \
	bpf_create_map(type, key_size, value_size, (int)(entries), 0)
#endif

/* The Makefile compiles filter.c to FILTER_OBJECT. */
__asm__(".pushsection .rodata\n"
	".balign 8\n"
	"filter_object: .incbin \"" FILTER_OBJECT "\"\n"
	"filter_object_end:\n"
	".popsection");
extern const char filter_object[] __attribute__((visibility("hidden")));
extern const char filter_object_end[] __attribute__((visibility("hidden")));

/* The programs that are attached only at times. An exit comes before its entry, as always. */
static const struct {
	enum tracer_extra extra;
	const char *tracepoint;
} switchables[] = {
	{EXTRA_SOFTIRQS, "softirq_exit"},      {EXTRA_SOFTIRQS, "softirq_entry"},
	{EXTRA_SENDERS, "csd_function_entry"}, {EXTRA_SENDERS, "csd_queue_cpu"},
	{EXTRA_SENDERS, "ipi_send_cpu"},       {EXTRA_CALLS, "sys_enter"},
};

struct bpf_tracer {
	struct bpf_object *object;
	struct ring_buffer *ring;
	struct {
		int *items;
		size_t count;
	} attachments;
	struct {
		void **items;
		size_t count;
	} bells;
	struct tracer_sight sight;
	bool is_realtime; /* the kernel */
	struct tracer_switch {
		int program, attachment; /* each -1 while there is none */
	} switches[COUNT_OF(switchables)];
	int64_t clock_offset_ns;
	/* During a drain. */
	record_consumer *consume;
	void *context;
	int64_t until_ns;
	size_t taken;
};

/* Ends first, so that no fault is seen to begin without its end. */
static const struct {
	const char *program;
	uint64_t counter;
} fault_counters[] = {
	{"on_minor_fault", PERF_COUNT_SW_PAGE_FAULTS_MIN},
	{"on_major_fault", PERF_COUNT_SW_PAGE_FAULTS_MAJ},
	{"on_fault", PERF_COUNT_SW_PAGE_FAULTS},
};

size_t bpf_tracer_cpu_count(void)
{
	return (size_t)MAX(libbpf_num_possible_cpus(), 1);
}

static struct bpf_map *map_named(const struct bpf_tracer *tracer, const char *name)
{
	return must(bpf_object__find_map_by_name(tracer->object, name));
}

static struct bpf_program *program_named(const struct bpf_tracer *tracer, const char *name)
{
	return must(bpf_object__find_program_by_name(tracer->object, name));
}

static bool is_loaded(const struct bpf_tracer *tracer, const char *name)
{
	return bpf_program__autoload(program_named(tracer, name));
}

/* The tracepoint or function that a program is for. NULL if it is of another kind. */
static const char *hook_of(const struct bpf_program *program, const char *kind)
{
	const char *section = bpf_program__section_name(program);

	return starts_with(section, kind) ? section + strlen(kind) : NULL;
}

/* The scheduler's are required. The others depend on the architecture and the configuration. */
static int skip_missing_tracepoints(const struct bpf_tracer *tracer, const struct btf *types,
				    struct error *error)
{
	struct bpf_program *program;
	int status = 0;

	bpf_object__for_each_program(program, tracer->object) {
		const char *tracepoint = hook_of(program, TRACEPOINT_SECTION);

		if (!tracepoint)
			continue;
		auto_free char *type = must_format("btf_trace_%s", tracepoint);

		if (btf__find_by_name_kind(types, type, BTF_KIND_TYPEDEF) >= 0)
			continue;
		bpf_program__set_autoload(program, false);
		if (starts_with(tracepoint, "sched_"))
			status = fail(error, "this kernel lacks the tracepoint %s", tracepoint);
	}
	return status;
}

static void choose_functions(const struct bpf_tracer *tracer, const struct btf *types,
			     bool uses_fentry)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, tracer->object) {
		const char *hook = hook_of(program, FUNCTION_SECTION);

		if (!hook)
			continue;
		auto_free char *function = must_format(
			"%s%s", starts_with(hook, "sys_") ? CALL_FUNCTION_PREFIX : "", hook);

		if (!uses_fentry || btf__find_by_name_kind(types, function, BTF_KIND_FUNC) < 0 ||
		    bpf_program__set_attach_target(program, 0, function) < 0)
			bpf_program__set_autoload(program, false);
	}
	if (is_loaded(tracer, "on_queued_call"))
		bpf_program__set_autoload(program_named(tracer, "on_calling_many"), false);
	if (!tracer->is_realtime)
		bpf_program__set_autoload(program_named(tracer, "on_resuming"), false);
}

/* The members of the struct or union behind any typedefs; none for another type. */
static const struct btf_member *members_of(const struct btf *types, int id, size_t *count)
{
	int resolved = id < 0 ? id : btf__resolve_type(types, (uint32_t)id);
	const struct btf_type *type =
		resolved < 0 ? NULL : btf__type_by_id(types, (uint32_t)resolved);

	*count = type && btf_is_composite(type) ? btf_vlen(type) : 0;
	return *count ? btf_members(type) : NULL;
}

/* The mutex is a struct rt_mutex before Linux 5.15, and a struct rt_mutex_base since. */
static bool holds_rt_mutex(const struct btf *types, int id)
{
	size_t count;
	const struct btf_member *members = members_of(types, id, &count);

	for (size_t i = 0; i < count; i++) {
		const struct btf_type *type = btf__type_by_id(types, members[i].type);

		if (type && starts_with(btf__name_by_offset(types, type->name_off), "rt_mutex"))
			return true;
		if (holds_rt_mutex(types, (int)members[i].type))
			return true;
	}
	return false;
}

static bool spinlocks_sleep(const struct btf *types)
{
	return holds_rt_mutex(types, btf__find_by_name_kind(types, "spinlock_t", BTF_KIND_TYPEDEF));
}

bool bpf_ring_lock_sleeps(const struct btf *types)
{
	int ring = btf__find_by_name_kind(types, "bpf_ringbuf", BTF_KIND_STRUCT);
	size_t count;
	const struct btf_member *members = members_of(types, ring, &count);

	for (size_t i = 0; i < count; i++)
		if (same_text(btf__name_by_offset(types, members[i].name_off), "spinlock"))
			return holds_rt_mutex(types, (int)members[i].type);
	/* Every affected kernel calls it that. Without the ring's type, assume the worse lock. */
	return !count && spinlocks_sleep(types);
}

/* Loading takes a while, so a missing privilege is found out first. */
static int check_privilege(struct error *error)
{
	auto_close int ring = bpf_map_create(BPF_MAP_TYPE_RINGBUF, NULL, 0, 0,
					     (uint32_t)sysconf(_SC_PAGESIZE), NULL);

	if (ring < 0)
		return fail_errno(error, "the kernel refuses BPF");
	return 0;
}

static struct filter_settings settings_for(const struct bpf_tracer *tracer, const struct btf *types,
					   const struct tracer_request *request)
{
	struct filter_settings settings = {
		.sampled_wait_ns = SAMPLED_WAIT_NS,
		.sampled_stall_ns = SAMPLED_STALL_NS,
		.longest_sample_gap_ns = LONGEST_SAMPLE_GAP_NS,
		.registers = call_registers,
		.cpu_count = (uint32_t)bpf_tracer_cpu_count(),
		.pid_namespace = machine_pid_namespace(),
		.has_register_helper =
			btf__find_by_name_kind(types, "bpf_task_pt_regs", BTF_KIND_FUNC) >= 0,
		.takes_samples = !request->takes_no_samples,
		.resumes_by_irq_work = !tracer->is_realtime,
		.resumes_by_ipi = !tracer->is_realtime && !is_loaded(tracer, "on_irq_work"),
	};

	if (request->finest_sample_ns) {
		settings.sampled_wait_ns = MIN(request->finest_sample_ns, SAMPLED_WAIT_NS);
		settings.sampled_stall_ns = MIN(request->finest_sample_ns, SAMPLED_STALL_NS);
		settings.longest_sample_gap_ns = 0;
	}
	if (request->least_loss_ns) {
		int64_t piece_ns = request->least_loss_ns / PIECES_IN_A_LOSS;

		settings.sampled_wait_ns = MAX(piece_ns, SAMPLED_WAIT_NS);
		settings.sampled_stall_ns = MAX(piece_ns, SAMPLED_STALL_NS);
		settings.longest_sample_gap_ns = SPARING_SAMPLE_GAP_NS;
	}
	for (int number = 0; number < CALL_NUMBERS; number++)
		settings.roles[number] = (uint8_t)call_role_of(number);
	return settings;
}

static int load(struct bpf_tracer *tracer, const struct btf *types,
		const struct tracer_request *request, bool uses_fentry, struct error *error)
{
	DECLARE_LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = OBJECT_NAME);

	tracer->object = bpf_object__open_mem(
		filter_object, (uintptr_t)filter_object_end - (uintptr_t)filter_object, &options);
	if (!tracer->object)
		return fail_errno(error, "libbpf cannot open the filter");
	if (skip_missing_tracepoints(tracer, types, error) < 0)
		return -1;
	choose_functions(tracer, types, uses_fentry);
	if (!request->counts_sends)
		bpf_program__set_autoload(program_named(tracer, "on_send"), false);
	tracer->sight = (struct tracer_sight){
		.polls = is_loaded(tracer, "on_epoll_pwait"),
		.senders =
			is_loaded(tracer, "on_queued_call") || is_loaded(tracer, "on_calling_many"),
	};
	struct filter_settings settings = settings_for(tracer, types, request);

	bpf_map__set_initial_value(map_named(tracer, OBJECT_NAME ".rodata"), &settings,
				   sizeof(settings));
	bpf_map__set_max_entries(map_named(tracer, "cpus"), (uint32_t)bpf_tracer_cpu_count());
	bpf_map__set_max_entries(map_named(tracer, "drafts"), (uint32_t)bpf_tracer_cpu_count());
	if (bpf_object__load(tracer->object) < 0)
		return fail_errno(error, "the kernel refuses the filter");
	return 0;
}

/* Keeps it for later, if it is one of those. */
static bool keep_switchable(struct bpf_tracer *tracer, const char *hook, int program)
{
	for (size_t i = 0; i < COUNT_OF(switchables); i++) {
		if (same_text(hook, switchables[i].tracepoint)) {
			tracer->switches[i].program = program;
			return true;
		}
	}
	return false;
}

static int attach_hooks(struct bpf_tracer *tracer, const char *kind, struct error *error)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, tracer->object) {
		if (!hook_of(program, kind) || !bpf_program__autoload(program) ||
		    keep_switchable(tracer, hook_of(program, kind), bpf_program__fd(program)))
			continue;
		int fd = bpf_raw_tracepoint_open(NULL, bpf_program__fd(program));

		if (fd < 0)
			return fail_errno(error, "the kernel refuses the tracepoint %s",
					  hook_of(program, kind));
		*LIST_ADD(&tracer->attachments) = fd;
	}
	return 0;
}

/* Whether a kernel takes fentry depends on its architecture, its options and its owner. */
static int load_what_is_allowed(struct bpf_tracer *tracer, const struct btf *types,
				const struct tracer_request *request, struct error *error)
{
	if (bpf_ring_lock_sleeps(types))
		return fail(error,
			    "tracing could lock this machine up: its PREEMPT_RT kernel has a "
			    "sleeping lock in the BPF ring buffer (CVE-2024-50138). First "
			    "boot a kernel that has the fix.");
	if (check_privilege(error) < 0)
		return -1;
	tracer->is_realtime = spinlocks_sleep(types);
	if (load(tracer, types, request, true, error) == 0 &&
	    attach_hooks(tracer, FUNCTION_SECTION, error) == 0)
		return 0;
	bpf_tracer_detach(tracer);
	bpf_object__close(TAKE(tracer->object));
	return load(tracer, types, request, false, error);
}

/* The kernel calls the function that on_resuming hooks only while some task has a counter. */
static bool switch_resuming_on(struct bpf_tracer *tracer)
{
	struct perf_event_attr dummy = {.type = PERF_TYPE_SOFTWARE, .config = PERF_COUNT_SW_DUMMY};
	int fd = perf_open(&dummy, 0, -1);

	if (fd >= 0)
		*LIST_ADD(&tracer->attachments) = fd;
	return fd >= 0;
}

static size_t bell_bytes(void)
{
	return 2 * (size_t)sysconf(_SC_PAGESIZE);
}

/* Mapped read-only, an event overwrites its records, and so never fills up. */
static bool hang_bell(struct bpf_tracer *tracer, int cpu)
{
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_BPF_OUTPUT,
		.sample_type = PERF_SAMPLE_RAW,
		.sample_period = 1,
		.wakeup_events = 1,
	};
	auto_close int fd = perf_open(&attributes, -1, cpu);
	void *pages = fd < 0 ? MAP_FAILED : mmap(NULL, bell_bytes(), PROT_READ, MAP_SHARED, fd, 0);

	if (pages == MAP_FAILED)
		return false;
	*LIST_ADD(&tracer->bells) = pages;
	return bpf_map_update_elem(bpf_map__fd(map_named(tracer, "bells")), &cpu, &fd, BPF_ANY) ==
	       0;
}

static bool hang_bells(struct bpf_tracer *tracer)
{
	auto_cpus cpus_t *online = machine_online_cpus();

	for_each_cpu(cpu, online)
		if (!hang_bell(tracer, cpu))
			return false;
	return true;
}

static bool attach_counter(struct bpf_tracer *tracer, const char *name, uint64_t counter, int cpu)
{
	struct bpf_program *program = program_named(tracer, name);
	struct perf_event_attr attributes = {
		.type = PERF_TYPE_SOFTWARE,
		.config = counter,
		.sample_period = 1,
		.disabled = 1,
		/* A fault within a system call can fail with nothing to mark its end. */
		.exclude_kernel = 1,
	};
	int fd = perf_open(&attributes, -1, cpu);

	if (fd < 0)
		return false;
	*LIST_ADD(&tracer->attachments) = fd;
	if (ioctl(fd, PERF_EVENT_IOC_SET_BPF, bpf_program__fd(program)) < 0)
		return false;
	return ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0;
}

static bool attach_fault_counters(struct bpf_tracer *tracer)
{
	auto_cpus cpus_t *online = machine_online_cpus();

	perf_raise_descriptor_limit();
	for (size_t i = 0; i < COUNT_OF(fault_counters); i++)
		for_each_cpu(cpu, online)
			if (!attach_counter(tracer, fault_counters[i].program,
					    fault_counters[i].counter, cpu))
				return false;
	return true;
}

static int take_record(void *context, void *data, size_t size)
{
	struct bpf_tracer *tracer = context;
	struct traced record;

	memcpy(&record, data, MIN(size, sizeof(record)));
	record.time_ns += tracer->clock_offset_ns;
	if (size > offsetof(struct traced, moment_ns) && record.moment_ns)
		record.moment_ns += tracer->clock_offset_ns;
	if (record.time_ns > tracer->until_ns)
		return -ETIME;
	tracer->consume(tracer->context, &record);
	bool is_last_drain = tracer->until_ns != INT64_MAX;

	if (is_last_drain)
		return 0;
	tracer->taken++;
	return tracer->taken < MOST_RECORDS_AT_ONCE ? 0 : -EAGAIN;
}

static int start(struct bpf_tracer *tracer, const struct tracer_request *request,
		 struct error *error)
{
	libbpf_set_print(NULL);
	/* Before 1.0, libbpf would return errors as pointers that are not NULL. */
	libbpf_set_strict_mode(LIBBPF_STRICT_ALL);
	struct btf *types = btf__parse_raw(KERNEL_TYPES);

	if (!types && errno == EINVAL)
		return fail(error, "libbpf is too old to read this kernel's types. Build quietcore "
				   "with a newer one.");
	if (!types)
		return fail_errno(error, "the kernel's types cannot be read from " KERNEL_TYPES);
	int status = load_what_is_allowed(tracer, types, request, error);

	btf__free(types);
	if (status < 0)
		return -1;
	tracer->ring =
		ring_buffer__new(bpf_map__fd(map_named(tracer, "ring")), take_record, tracer, NULL);
	if (!tracer->ring)
		return fail_errno(error, "the filter's buffer cannot be mapped");
	if (attach_hooks(tracer, TRACEPOINT_SECTION, error) < 0)
		return -1;
	bpf_tracer_add_extra(tracer, EXTRA_SOFTIRQS);
	bpf_tracer_add_extra(tracer, EXTRA_SENDERS);
	if (is_loaded(tracer, "on_resuming"))
		tracer->sight.stacks_of_waits = switch_resuming_on(tracer);
	else if (!tracer->is_realtime)
		tracer->sight.stacks_of_waits = hang_bells(tracer);
	tracer->sight.faults = request->times_faults && attach_fault_counters(tracer);
	tracer->clock_offset_ns = machine_monotonic_offset_ns();
	return 0;
}

struct bpf_tracer *bpf_tracer_open(const struct tracer_request *request, struct error *error)
{
	struct bpf_tracer *tracer = must_alloc(1, sizeof(*tracer));

	for (size_t i = 0; i < COUNT_OF(switchables); i++)
		tracer->switches[i] = (struct tracer_switch){-1, -1};
	if (start(tracer, request, error) == 0)
		return tracer;
	bpf_tracer_close(tracer);
	return NULL;
}

bool bpf_tracer_add(struct bpf_tracer *tracer, pid_t tid)
{
	int threads = bpf_map__fd(map_named(tracer, "threads"));
	uint32_t hint = (uint32_t)tid % TID_HINTS;
	const struct followed fresh = {0};

	bpf_map_update_elem(bpf_map__fd(map_named(tracer, "hints")), &hint,
			    &(uint8_t){HINT_LASTING}, BPF_ANY);
	if (bpf_map_update_elem(threads, &tid, &fresh, BPF_NOEXIST) == 0)
		return true;
	return errno == EEXIST;
}

void bpf_tracer_remove(struct bpf_tracer *tracer, pid_t tid)
{
	bpf_map_delete_elem(bpf_map__fd(map_named(tracer, "threads")), &tid);
}

void bpf_tracer_drain(struct bpf_tracer *tracer, int64_t until_ns, record_consumer *consume,
		      void *context)
{
	tracer->consume = consume;
	tracer->context = context;
	tracer->until_ns = until_ns;
	tracer->taken = 0;
	ring_buffer__consume(tracer->ring);
}

struct filter_totals bpf_tracer_totals(const struct bpf_tracer *tracer)
{
	struct filter_totals totals = {0};
	uint32_t only = 0;

	bpf_map_lookup_elem(bpf_map__fd(map_named(tracer, OBJECT_NAME ".bss")), &only, &totals);
	return totals;
}

struct sends bpf_tracer_sends(const struct bpf_tracer *tracer)
{
	auto_free struct sends *each = must_alloc(bpf_tracer_cpu_count(), sizeof(*each));
	struct sends sum = {0};

	bpf_map_lookup_elem(bpf_map__fd(map_named(tracer, "sends")), &(uint32_t){0}, each);
	for (size_t cpu = 0; cpu < bpf_tracer_cpu_count(); cpu++) {
		sum.calls += each[cpu].calls;
		sum.bytes += each[cpu].bytes;
	}
	return sum;
}

struct tracer_sight bpf_tracer_sight(const struct bpf_tracer *tracer)
{
	return tracer->sight;
}

void bpf_tracer_add_extra(struct bpf_tracer *tracer, enum tracer_extra extra)
{
	for (size_t i = 0; i < COUNT_OF(switchables); i++) {
		struct tracer_switch *hook = &tracer->switches[i];

		if (switchables[i].extra != extra || hook->program < 0 || hook->attachment >= 0)
			continue;
		hook->attachment = bpf_raw_tracepoint_open(NULL, hook->program);
		if (hook->attachment < 0) {
			tracer->sight.refused = switchables[i].tracepoint;
			return;
		}
	}
}

void bpf_tracer_drop_extra(struct bpf_tracer *tracer, enum tracer_extra extra)
{
	for (size_t i = COUNT_OF(switchables); i-- > 0;) {
		if (switchables[i].extra != extra)
			continue;
		cleanup_close(&tracer->switches[i].attachment);
		tracer->switches[i].attachment = -1;
	}
}

void bpf_tracer_set_homes(struct bpf_tracer *tracer, pid_t tid, const struct homes *homes)
{
	uint32_t index = (uint32_t)tid % MOST_FOLLOWED;

	bpf_map_update_elem(bpf_map__fd(map_named(tracer, "homes")), &index, homes, BPF_ANY);
}

void bpf_tracer_set_bar(struct bpf_tracer *tracer, struct bar bar)
{
	bpf_map_update_elem(bpf_map__fd(map_named(tracer, "bar")), &(uint32_t){0}, &bar, BPF_ANY);
}

void bpf_tracer_interrupt(struct bpf_tracer *tracer, int cpu)
{
	DECLARE_LIBBPF_OPTS(bpf_test_run_opts, options, .flags = BPF_F_TEST_RUN_ON_CPU,
			    .cpu = (uint32_t)cpu);

	bpf_prog_test_run_opts(bpf_program__fd(program_named(tracer, "do_nothing")), &options);
}

int bpf_tracer_sample_ring(const struct bpf_tracer *tracer)
{
	return bpf_map__fd(map_named(tracer, "samples"));
}

void bpf_tracer_detach(struct bpf_tracer *tracer)
{
	for (enum tracer_extra extra = 0; extra < EXTRA_COUNT; extra++)
		bpf_tracer_drop_extra(tracer, extra);
	for_each_item(fd, &tracer->attachments)
		close(*fd);
	tracer->attachments.count = 0;
	ring_buffer__free(TAKE(tracer->ring));
}

void bpf_tracer_close(struct bpf_tracer *tracer)
{
	if (!tracer)
		return;
	bpf_tracer_detach(tracer);
	for_each_item(pages, &tracer->bells)
		munmap(*pages, bell_bytes());
	free(tracer->bells.items);
	free(tracer->attachments.items);
	bpf_object__close(tracer->object);
	free(tracer);
}
