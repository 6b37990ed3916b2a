#include "base/alloc.h"
#include "cli/live.h"
#include "cli/thread_table.h"
#include "render/terminal.h"

#define DEFAULT_INTERVAL_NS (50 * NS_PER_MS)

static void draw(struct live *live, const struct observer *observer, int64_t elapsed_ns)
{
	auto_free char *heading = must_format("Process %d, for %s. Ctrl-C ends.", observer->pid,
					      DURATION_TEXT(elapsed_ns));
	struct sched_counts total = observer_total(observer);
	auto_table struct table table;

	table_of_threads(observer, &total, true, &table);
	live_draw(live, heading, &table);
}

static void report(const struct observer *observer, int64_t elapsed_ns, bool alive, bool json)
{
	struct sched_counts total = observer_total(observer);
	auto_notes struct notes notes = {0};
	auto_table struct table table = {0};

	if (observer->exited)
		notes_add(&notes,
			  "%zu thread%s exited. Counts of such threads are as last seen, and any "
			  "that came and went unobserved between two looks are missing.",
			  observer->exited, PLURAL(observer->exited));
	if (total.migrations < 0)
		notes_add(&notes, "/proc/PID/sched is missing, so migrations are unavailable, and "
				  "switches come from /proc/PID/status.");
	if (json) {
		auto_json *document = document_new("watch", observer_json(observer));

		json_put(document, "duration_ns", json_count(elapsed_ns));
		json_put(document, "ended", json_boolean(!alive));
		json_put(document, "notes", json_notes(&notes));
		print_json(document);
		return;
	}
	say("Process %d, over %s%s:", observer->pid, DURATION_TEXT(elapsed_ns),
	    alive ? "" : ", until it ended");
	table_of_threads(observer, &total, true, &table);
	terminal_table(stdout, &table);
	for_each_item(note, &notes)
		terminal_paragraph(stdout, "Note: ", *note);
}

static int watch(const struct command *command, char **argv, struct error *error)
{
	int64_t pid, duration_ns = INT64_MAX, interval_ns = DEFAULT_INTERVAL_NS, elapsed_ns = 0;
	bool json = false, alive = true;
	struct live live = {0};
	struct task first;
	const struct option options[] = {
		DURATION_OPTION("duration", &duration_ns, 0, "default: until it ends, or Ctrl-C"),
		DURATION_OPTION("interval", &interval_ns, NS_PER_MS,
				"between looks (default 50ms)"),
		JSON_OPTION(&json),
		{0},
	};
	int count = options_parse(command, options, argv, error);

	if (count != 1)
		return count < 0 ? -1 : fail_input(error, "watch needs one process id.");
	if (parse_integer(argv[0], 1, INT32_MAX, &pid, error) < 0)
		return fail_prepend(error, "PID: ");
	auto_observer struct observer observer = {.pid = task_process((pid_t)pid)};
	int64_t began = monotonic_ns();

	if (!task_read(observer.pid, &first) || !observer_poll(&observer))
		return fail_input(error, "there is no running process %" PRId64 ".", pid);
	interrupts_catch();
	while (alive && elapsed_ns < duration_ns && !interrupted()) {
		struct task now;

		if (live_is_due(&live))
			draw(&live, &observer, elapsed_ns);
		pause_ns(MIN(interval_ns, duration_ns - elapsed_ns));
		/* Its number may have gone to another process. */
		alive = task_read(observer.pid, &now) && now.born == first.born &&
			observer_poll(&observer);
		elapsed_ns = monotonic_ns() - began;
	}
	live_clear(&live);
	report(&observer, elapsed_ns, alive, json);
	return 0;
}

const struct command command_watch = {"watch", "PID",
				      "Follow each thread of a running process. It shows CPUs, "
				      "migrations and context switches, live and as totals.",
				      "quietcore watch --duration 2s 1", watch};
