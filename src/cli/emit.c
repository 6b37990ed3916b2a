#include "cli/emit.h"

#include "base/alloc.h"
#include "base/shell.h"
#include "base/text.h"
#include "cli/live.h"
#include "render/formats.h"
#include "render/text/show.h"
#include "result/kind.h"
#include "result/verdict/verdict.h"

#include <signal.h>
#include <sys/stat.h>

int outputs_check(struct outputs *outputs, bool for_status, struct error *error)
{
	for_each_item(text, &outputs->limit_texts)
		if (limits_parse(*text, &outputs->limits, error) < 0)
			return fail_prepend(error, "--limit: ");
	for_each_item(path, &outputs->paths)
		if (output_check(*path, for_status, error) < 0 &&
		    !(outputs->are_rewritten && (error->code == ENOSPC || error->code == EDQUOT)))
			return -1;
	if (!outputs->max_change_text && outputs->is_strict)
		return fail_input(error,
				  "--strict needs --max-change, to say what a regression is.");
	if (!outputs->max_change_text)
		return 0;
	if (allowance_parse(outputs->max_change_text, &outputs->max_change, error) < 0)
		return fail_prepend(error, "--max-change: ");
	return 0;
}

static bool are_one_file(const char *left_path, const char *right_path)
{
	struct stat left;
	struct stat right;

	if (stat(left_path, &left) < 0 || stat(right_path, &right) < 0)
		return same_text(left_path, right_path);
	return left.st_dev == right.st_dev && left.st_ino == right.st_ino;
}

int outputs_spare(const struct outputs *outputs, const char *input, struct error *error)
{
	for_each_item(path, &outputs->paths)
		if (are_one_file(*path, input))
			return fail_input(error, "--output %s would overwrite the input %s.", *path,
					  input);
	return 0;
}

int outputs_write_files(const struct outputs *outputs, const json_t *document, struct error *error)
{
	int status = 0;

	signal(SIGXFSZ, SIG_IGN); /* so that the half-written copy is removed */
	for_each_item(path, &outputs->paths) {
		auto_strings struct strings written = {0};
		struct error failure;

		if (output_write(*path, document, &written, &failure) < 0) {
			if (status < 0)
				tell("%s", error->message);
			*error = failure;
			status = -1;
		}
		for (size_t i = 1; i < written.count; i++)
			tell("series %zu is in %s, as the format holds only one.", i + 1,
			     written.items[i]);
	}
	return status;
}

/* The same result, less the notes that were told as warnings before the work began. */
static json_t *with_untold_notes(json_t *result)
{
	json_t *copy = must(json_copy(result));
	json_t *untold = json_array();

	for_each_member(note, json_object_get(result, "notes"))
		if (!was_told(json_string_value(note)))
			json_array_append(untold, note);
	json_put(copy, "notes", untold);
	return copy;
}

static void print_text(json_t *result)
{
	auto_json *shown = with_untold_notes(result);
	struct screen screen = open_screen(stdout);

	show_result(&screen, shown);
}

bool outputs_judge(const struct outputs *outputs, json_t *result)
{
	secrets_mask_json(result);
	bool within_limits = limits_apply(&outputs->limits, result);

	if (outputs->max_change_text) {
		allowance_apply(outputs->max_change, outputs->is_strict, result);
		within_limits &= !allowance_is_broken(result);
	}
	if (outputs->title)
		json_put(result, "title", json_text(outputs->title));
	result_conclude(result);
	return within_limits && result_is_valid(result) &&
	       !(kind_of(result).is_bad && kind_of(result).is_bad(result));
}

int emit(const struct outputs *outputs, json_t *result, struct error *error)
{
	bool is_good = outputs_judge(outputs, result);
	/* Files first: a closed pipe on stdout ends the program. */
	int status = outputs_write_files(outputs, result, error);

	if (outputs->json)
		print_json(result);
	else
		print_text(result);
	if (status < 0)
		return -1;
	return is_good ? 0 : EXIT_BAD_VERDICT;
}

void note_interruption(json_t *result)
{
	json_put(result, "interrupted", json_boolean(interrupted()));
	if (interrupted())
		json_push(json_object_get(result, "notes"),
			  json_string("interrupted: these are the results so far."));
}

int leave_session(struct session *session, int status, struct error *error)
{
	struct error teardown_error;
	int torn_down = session_tear_down(session, &teardown_error);

	tell_outcome(&session->undone);
	if (torn_down == 0)
		return status;
	if (status < 0)
		tell("%s", error->message);
	*error = teardown_error;
	return -1;
}

int perform_and_emit(const struct work *work, void *job, struct session *session,
		     struct outputs *outputs, struct error *error)
{
	struct live live = {.session = session};
	struct display display = live_display(&live);

	if (outputs_check(outputs, false, error) < 0)
		return -1;
	session->announce = tell_line;
	int prepared = work->prepare(job, error);

	tell_warnings(&session->warnings);
	if (prepared < 0)
		return -1;
	interrupts_catch();
	int performed = work->perform(job, &display, error);

	live_clear(&live);
	int left = leave_session(session, performed, error);

	if (performed < 0)
		return -1;
	/* A failed teardown does not take the measurement with it. */
	auto_json *result = work->make_result(job);
	struct error emitting;

	note_interruption(result);
	int status = emit(outputs, result, left < 0 ? &emitting : error);

	if (left < 0 && status < 0)
		tell("%s", emitting.message);
	return left < 0 ? -1 : status;
}

/* It is someone else's text, and is kept from acting on the terminal. */
void show_failed_output(const struct command_timer *timer)
{
	auto_free char *text = must_alloc(timer->output_size + 1, 1);

	for (size_t i = 0; i < timer->output_size; i++)
		text[i] = (char)(timer->output[i] ?: ' ');
	if (timer->output_is_cut)
		tell("the end of the failed command's output:");
	for_each_line(line, text) {
		auto_free char *masked = secrets_mask(line);
		auto_free char *printable = must(text_printable(masked));

		fprintf(stderr, "%s\n", printable);
	}
}

void outputs_free(struct outputs *outputs)
{
	strings_free(&outputs->paths);
	strings_free(&outputs->limit_texts);
}
