#include "import/stamps.h"

#include "base/pattern.h"

#include <ctype.h>

#define LINES_TO_TELL 200

#define DATE "([A-Z][a-z]{2} )?([0-9]{4}[-/][0-9]{2}[-/][0-9]{2}[T ]|[A-Za-z]{3} [ 0-9]?[0-9] )"
#define ZONE "(Z| UTC| ?[-+][0-9]{2}:?[0-9]{2})"
#define TIME "(" DATE ")?[0-9]{2}:[0-9]{2}:[0-9]{2}(\\.[0-9]+)?" ZONE "?"
#define SECONDS "[0-9]+\\.[0-9]{6}"
#define STAMP "(" TIME "|\\[" TIME "]|\\[ *" SECONDS "])"
/* "host program[12]:", of which either the host or the number may be missing. */
#define PROGRAM "(([^ :]+ )?[^ ]+\\[[0-9]+]|[^ :]+ [^ :]+):"
/* Which stream the line went to, in the logs of GitLab and of Kubernetes. */
#define STREAM "( [0-9]{2}[OE]| std(out|err) F)"
/* The job and the step, from gh run view --log. */
#define GITHUB_STEP "[^\t]+\t[^\t]+\t(\xef\xbb\xbf)?[-0-9]{10}T[:0-9]{8}\\.[0-9]{7}Z"

enum form {
	FORM_JOURNAL,
	FORM_TIME,
	FORMS
};

static struct pattern patterns[FORMS] = {
	[FORM_JOURNAL] = {.source = "^(" STAMP "( [A-Z]{3,4})?|" SECONDS ") " PROGRAM "( |$)"},
	[FORM_TIME] = {.source = "^(" STAMP STREAM "?|" GITHUB_STEP ")( |$)"},
};

/* How the first lines of a file fit one form. */
struct fit {
	size_t lines, stamped, with_text;
	size_t stamp_words, most_words;
	size_t words_above; /* in the line above the first stamp */
};

/* 0 if the line has none. */
static size_t stamp_length(const regex_t *form, const char *line, size_t length)
{
	char start[LONGEST_STAMP] = "";
	regmatch_t match;

	memcpy(start, line, MIN(length, sizeof(start) - 1));
	if (regexec(form, start, 1, &match, 0) != 0)
		return 0;
	return (size_t)match.rm_eo;
}

static size_t count_words(const char *text, size_t length)
{
	size_t words = 0;

	for (size_t i = 0; i < length; i++)
		words += text[i] != ' ' && (i == 0 || text[i - 1] == ' ');
	return words;
}

static struct fit fit_of(enum form form, const char *line)
{
	struct fit fit = {0};

	for (line += strspn(line, "\n"); *line && fit.lines < LINES_TO_TELL; fit.lines++) {
		size_t length = strcspn(line, "\n");
		size_t stamp = stamp_length(pattern_compiled(&patterns[form]), line, length);
		size_t words = count_words(line, length);

		if (stamp) {
			fit.stamped++;
			fit.with_text += stamp < length;
			fit.stamp_words = count_words(line, stamp);
			fit.most_words = MAX(fit.most_words, words);
		} else if (!fit.stamped) {
			fit.words_above = words;
		}
		line += length + strspn(line + length, "\n");
	}
	return fit;
}

/* A table whose first column is the time has a header, with a word or more for that column. */
static bool has_header(const struct fit *fit)
{
	size_t other_columns = fit->most_words - fit->stamp_words;

	return fit->words_above > other_columns && fit->words_above <= fit->most_words;
}

static bool is_log(const struct fit *fit)
{
	return fit->with_text && 3 * fit->stamped >= fit->lines;
}

void stamps_find(struct stamps *stamps, const char *head)
{
	struct fit journal = fit_of(FORM_JOURNAL, head);
	struct fit timed = fit_of(FORM_TIME, head);

	if (is_log(&journal) && journal.stamped >= timed.stamped) {
		stamps->form = pattern_compiled(&patterns[FORM_JOURNAL]);
		stamps->words = journal.stamp_words;
	} else if (is_log(&timed) && !has_header(&timed)) {
		stamps->form = pattern_compiled(&patterns[FORM_TIME]);
		stamps->words = timed.stamp_words;
	}
}

/* The last stamp's length, if the line starts like it in all but digits; or else 0. */
static size_t length_like_last(const char *last, const char *line, size_t length)
{
	size_t i = 0;

	for (; last[i] && i < length; i++) {
		bool both_digits =
			isdigit((unsigned char)last[i]) && isdigit((unsigned char)line[i]);

		if (last[i] != line[i] && !both_digits)
			return 0;
	}
	return i && !last[i] && last[i - 1] == ' ' ? i : 0;
}

/* Gives the stamp's length. regexec on every line would take most of a long log's time. */
static size_t start_line(struct stamps *stamps, const char *line, size_t length)
{
	size_t stamp = length_like_last(stamps->last, line, length);

	if (!stamp) {
		stamp = stamp_length(stamps->form, line, length);
		memcpy(stamps->last, line, stamp);
		stamps->last[stamp] = '\0';
	}
	if (stamp)
		stamps->is_dropped = strstr(stamps->last, " systemd[") != NULL;
	else /* as in "-- Boot 1f0c --" */
		stamps->is_dropped = length > 3 && memcmp(line, "-- ", 3) == 0;
	return stamp;
}

char *stamps_remove(struct stamps *stamps, char *text, char *end, bool is_last)
{
	char *out = text;

	if (!stamps->form)
		return end;
	while (text < end) {
		const char *newline = memchr(text, '\n', (size_t)(end - text));
		size_t length = (size_t)((newline ? newline : end) - text);
		size_t skipped = 0;

		if (!stamps->within_line && !newline && !is_last && length < LONGEST_STAMP) {
			memcpy(stamps->held, text, length);
			stamps->held[length] = '\0';
			break;
		}
		if (!stamps->within_line)
			skipped = start_line(stamps, text, length);
		if (stamps->is_dropped)
			skipped = length;
		stamps->within_line = !newline;
		length += newline != NULL;
		memmove(out, text + skipped, length - skipped);
		out += length - skipped;
		text += length;
	}
	return out;
}

char *stamps_put_back(struct stamps *stamps, char *out)
{
	out = stpcpy(out, stamps->held);
	stamps->held[0] = '\0';
	return out;
}
