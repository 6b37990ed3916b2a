#include "cli/follow.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "explain/explanation.h"
#include "explain/follower.h"
#include "render/formats.h"
#include "render/text/show.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <poll.h>
#include <strings.h>
#include <sys/file.h>
#include <systemd/sd-daemon.h>

#define MOST_UNREAD_BYTES (256 * (size_t)KIB)
#define LARGEST_SAVED_BYTES (16 * (size_t)MIB)
/* A crash is to lose little, but a storm must not keep the disk busy. */
#define NEW_WORST_SAVED_NS NS_PER_S
#define NEWS_SAVED_NS (5 * NS_PER_S)
#define LAST_WAIT_NS (20 * NS_PER_S)
#define LAST_POLL_NS (10 * NS_PER_MS)

/* The log. Its reader may stall or go, and its disk may fill. */

struct log {
	bool is_json, is_closed, is_failing;
	char *unread;
	size_t size;
	int64_t dropped;
};

static void log_flush(struct log *log)
{
	struct pollfd output = {STDOUT_FILENO, .events = POLLOUT};

	while (log->size && !log->is_closed && poll(&output, 1, 0) > 0) {
		/* A pipe that is ready takes this much with no wait. */
		ssize_t size = write(STDOUT_FILENO, log->unread, MIN(log->size, PIPE_BUF));

		if (size < 0) {
			log->is_closed = errno == EPIPE;
			if (!log->is_failing && !log->is_closed && errno != EAGAIN)
				tell("warning: cannot write the log: %s.", strerror(errno));
			log->is_failing = true;
			return;
		}
		log->is_failing = false;
		log->size -= (size_t)size;
		memmove(log->unread, log->unread + size, log->size);
	}
	if (log->size || !log->dropped)
		return;
	tell("warning: %s line%s of the log could not be written. The other outputs count them.",
	     COUNT_TEXT(log->dropped), PLURAL(log->dropped));
	log->dropped = 0;
}

static void log_add(struct log *log, json_t *lines)
{
	for_each_member(moment, lines) {
		auto_free char *text =
			log->is_json ? must(json_dumps(moment, 0)) : log_line(moment);
		size_t length = strlen(text);

		if (log->size + length >= MOST_UNREAD_BYTES) {
			log->dropped++;
			continue;
		}
		log->unread = must(realloc(log->unread, log->size + length + 1));
		memcpy(log->unread + log->size, text, length + 1);
		log->size += length;
		log->unread[log->size++] = '\n';
	}
	log_flush(log);
}

/* The files. Each is written by a process of its own, as the disk may be what is stalling. */

struct writer {
	const char *path;
	struct helper process;
	pid_t last_pid;
	bool is_due, is_failing;
};

struct following {
	struct explain_session *session;
	const struct outputs *outputs;
	struct follower follower;
	struct log log;
	struct {
		struct writer *items;
		size_t count;
	} writers;
	int64_t every_ns, written_ns;
};

static volatile sig_atomic_t is_asked_to_write;

static void note_request(int number)
{
	(void)number;
	is_asked_to_write = true;
}

static _Noreturn void write_file(struct following *following, const struct writer *writer)
{
	auto_strings struct strings written = {0};
	struct error error;

	helper_close_inherited(&writer->process, STDERR_FILENO + 1, -1);
	json_t *result = history_result(&following->follower.history, following->session);

	outputs_judge(following->outputs, result);
	int status = output_write(writer->path, result, &written, &error);

	if (status < 0 && !writer->is_failing)
		tell("warning: %s It will be tried again.", error.message);
	if (status == 0 && writer->is_failing)
		tell("%s is written again.", writer->path);
	_exit(status < 0);
}

/* Gives whether it has nothing more to do. */
static bool tend_writer(struct following *following, struct writer *writer)
{
	/* Stopping us must not leave half a file behind. */
	struct helper_options options = {.name = "qc-writer", .blocks_signals = true};
	struct id_set *observers = &following->session->threads.accounting.culprits.observers;
	struct error error;

	if (writer->process.pid && !child_has_ended(writer->process.pid))
		return false;
	if (writer->process.pid)
		writer->is_failing = helper_end(&writer->process) != 0;
	if (!writer->is_due)
		return true;
	writer->is_due = false;
	pid_t pid = helper_fork(&writer->process, options, &error);

	if (pid == 0)
		write_file(following, writer);
	if (pid < 0) {
		if (!writer->is_failing)
			tell("warning: %s is not written: %s", writer->path, error.message);
		writer->is_failing = true;
		return true;
	}
	id_set_remove(observers, writer->last_pid);
	id_set_add(observers, pid);
	writer->last_pid = pid;
	return false;
}

static bool tend_writers(struct following *following)
{
	bool are_done = true;

	for_each_item(writer, &following->writers)
		are_done &= tend_writer(following, writer);
	return are_done;
}

static void write_all(struct following *following)
{
	struct history *history = &following->follower.history;

	is_asked_to_write = history->has_news = history->has_new_worst = false;
	following->written_ns = monotonic_ns();
	for_each_item(writer, &following->writers)
		writer->is_due = true;
}

static void write_if_due(struct following *following)
{
	const struct history *history = &following->follower.history;
	int64_t age_ns = monotonic_ns() - following->written_ns;

	if (is_asked_to_write || age_ns >= following->every_ns ||
	    (history->has_news && age_ns >= NEWS_SAVED_NS) ||
	    (history->has_new_worst && age_ns >= NEW_WORST_SAVED_NS))
		write_all(following);
	tend_writers(following);
}

/* Gives the first that is not written, or NULL. */
static const char *write_all_and_wait(struct following *following)
{
	write_all(following);
	while (!tend_writers(following) && monotonic_ns() - following->written_ns <= LAST_WAIT_NS)
		pause_ns(LAST_POLL_NS);
	for_each_item(writer, &following->writers)
		if (writer->is_failing || writer->process.pid)
			return writer->path;
	return NULL;
}

/* What earlier runs, and others beside this one, have written. */

static bool has_extension(const char *path, const char *extension)
{
	return strcasecmp(strrchr(path, '.') ?: "", extension) == 0;
}

static char *read_saved(const char *path)
{
	struct error ignored;
	auto_close int fd = file_open_trusted(path, &ignored);
	size_t size;

	return fd < 0 ? NULL : file_slurp(fd, LARGEST_SAVED_BYTES, &size);
}

/* A log is all that there is of weeks, so one that we cannot go on with is not written over. */
static int find_earlier(const struct following *following, json_t **earlier, struct error *error)
{
	auto_json *name = json_text(following->session->target.name);

	for_each_item(path, &following->outputs->paths) {
		auto_free char *text = has_extension(*path, ".json") ? read_saved(*path) : NULL;
		json_error_t fault;

		if (!text || !*text)
			continue;
		auto_json *saved = json_loads(text, 0, &fault);
		const char *program = history_program(saved);

		if (!saved)
			return fail_input(
				error,
				"--output %s is not JSON at line %d, and may be a damaged log. "
				"Mend it, name another file, or remove that one.",
				*path, fault.line);
		if (!program && result_is_log(saved))
			return fail_input(
				error,
				"--output %s is a log that this version cannot carry on from. "
				"Name another file, or remove that one.",
				*path);
		if (program && !same_text(program, json_string_value(name)))
			return fail_input(error,
					  "--output %s is the log of %.200s. Name another file, or "
					  "remove that one.",
					  *path, program);
		if (!program || *earlier)
			continue;
		tell("carrying on from %s, with its counts and its worst moments.", *path);
		*earlier = TAKE(saved);
	}
	return 0;
}

static bool is_label_taken(const char *label, const char *folder_path,
			   const struct outputs *outputs)
{
	auto_closedir DIR *folder = opendir(folder_path);
	struct error ignored;

	for (const struct dirent *entry; (entry = next_dirent(folder));) {
		auto_free char *path = must_format("%s/%s", folder_path, entry->d_name);
		bool is_anothers =
			ends_with(path, ".prom") && outputs_spare(outputs, path, &ignored) == 0;
		auto_free char *text = is_anothers ? read_saved(path) : NULL;

		if (text && prometheus_has_program(text, label))
			return true;
	}
	return false;
}

/*
 * A collector refuses the same counter from two files, and two processes may have one name. The
 * folder's lock keeps two that start together apart, until the caller closes what this gives.
 */
static int choose_label(struct following *following)
{
	struct history *history = &following->follower.history;

	for_each_item(path, &following->outputs->paths) {
		if (!has_extension(*path, ".prom"))
			continue;
		auto_free char *copy = must_copy(*path);
		const char *folder = dirname(copy);
		int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

		for (int64_t began_ns = monotonic_ns(); flock(lock, LOCK_EX | LOCK_NB) < 0 &&
							errno == EWOULDBLOCK &&
							monotonic_ns() - began_ns < NEWS_SAVED_NS;)
			pause_ns(LAST_POLL_NS);
		for (int number = 2; is_label_taken(history->label, folder, following->outputs);
		     number++) {
			free(history->label);
			history->label =
				must_format("%s (%d)", following->session->target.name, number);
		}
		return lock;
	}
	return -1;
}

static void start(struct following *following, json_t *earlier)
{
	struct explain_session *session = following->session;
	struct error unmatched;

	follower_start(&following->follower, session, earlier);
	for_each_item(path, &following->outputs->paths)
		LIST_ADD(&following->writers)->path = *path;
	auto_close int lock = choose_label(following);

	write_all(following);
	/* Meanwhile the filter's records must be read. */
	while (lock >= 0 && explain_session_continue(session))
		if (tend_writers(following) || interrupted() ||
		    monotonic_ns() - following->written_ns > NEWS_SAVED_NS)
			break;
	tell("watching %s%s, and logging each stall and freeze of over %s.", session->target.name,
	     session->threads.count ? "" : " once it runs", DURATION_TEXT(session->threshold_ns));
	if (session->threads.count && explanation_check(session, &unmatched) < 0)
		tell("warning: so far, %s", unmatched.message);
	sd_notify(1, "READY=1");
}

static void take_lines(struct following *following, bool has_ended)
{
	auto_json *lines = follower_take(&following->follower, has_ended);

	/* The files come first, so that what the log says is on disk as soon as can be. */
	if (!has_ended)
		write_if_due(following);
	log_add(&following->log, lines);
}

static int finish(struct following *following, struct error *error)
{
	explain_session_end(following->session);
	take_lines(following, true);
	const char *unwritten = write_all_and_wait(following);
	auto_json *result = history_result(&following->follower.history, following->session);
	bool is_good = outputs_judge(following->outputs, result);

	log_flush(&following->log);
	tell("%s", json_get_text(result, "verdict"));
	if (unwritten)
		return fail(error, "%s could not be brought up to date.", unwritten);
	if (following->log.size && !following->log.is_closed)
		return fail(error, "the end of the log could not be written.");
	return is_good ? 0 : EXIT_BAD_VERDICT;
}

static void following_free(struct following *following)
{
	follower_free(&following->follower);
	free(following->log.unread);
	free(following->writers.items);
}

int follow(struct explain_session *session, const struct outputs *outputs, int64_t every_ns,
	   struct error *error)
{
	CLEANUP(following_free)
	struct following following = {session, outputs, .log.is_json = outputs->json,
				      .every_ns = every_ns};
	auto_json *earlier = NULL;

	sigaction(SIGUSR1, &(struct sigaction){.sa_handler = note_request, .sa_flags = SA_RESTART},
		  NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	if (find_earlier(&following, &earlier, error) < 0 ||
	    explain_session_begin(session, error) < 0)
		return -1;
	start(&following, earlier);
	/* With no file, a log that nobody reads is all that there was to do. */
	while (!interrupted() && (following.writers.count || !following.log.is_closed) &&
	       explain_session_continue(session))
		take_lines(&following, false);
	return finish(&following, error);
}
