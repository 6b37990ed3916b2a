#include "import/heading.h"

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "import/number.h"

#include <ctype.h>
#include <strings.h>

#define INDEX_WORDS                                                                                \
	"#|i|n|id|idx|index|no|no.|nr|row|seq|iter|iteration|unnamed: 0|cpu|core|pid|tid|thread"
#define COUNT_WORDS "count counts cnt frequency freq occurrences hits"
#define SHARE_WORDS "share percent percentage pct fraction ratio cumulative cum cdf pdf"

static bool is_lower(char byte)
{
	return (byte >= 'a' && byte <= 'z') || (byte & 0x80);
}

static bool is_upper(char byte)
{
	return byte >= 'A' && byte <= 'Z';
}

static bool starts_with_any(const char *text, const char *const *starts)
{
	for (; *starts; starts++)
		if (strncasecmp(text, *starts, strlen(*starts)) == 0)
			return true;
	return false;
}

/* The "s" of "ops/s", "per_s" or "worker's", or the unit of a quantity such as "10 s". */
static bool is_qualified(const char *heading, const char *word, int64_t unit_ns)
{
	size_t before = (size_t)(word - heading);

	if (before == 0)
		return false;
	if (is_digit(word[-1]) || (unit_ns == NS_PER_S && strchr("/'", word[-1])))
		return true;
	if (before >= 4 && starts_with(word - 4, "per"))
		return true;
	return before >= 2 && word[-1] == ' ' && is_digit(word[-2]);
}

/* The "us" of "us-east-1", the "s" of "s3", or the "ms" of "ms-teams". */
static bool is_part_of_name(const char *heading, const char *word, const char *end)
{
	static const char *const regions[] = {"east",  "west", "central", "north",
					      "south", "gov",  NULL};
	static const char *const measures[] = {"per",	"lat",	  "time",  "elapsed", "dur",
					       "delay", "jitter", "rtt",   "min",     "max",
					       "mean",	"avg",	  "total", "op",      NULL};
	const char *next = end + strspn(end, "-_ .");
	bool starts_name = word == heading || word[-1] == ' ';

	if (strncasecmp(word, "us", (size_t)(end - word)) == 0 && starts_with_any(next, regions))
		return true;
	if (is_digit(*end))
		return starts_name || end - word == 1;
	if (!starts_name || *end != '-' || end - word > 2)
		return false;
	bool is_percentile = *next == 'p' && is_digit(next[1]);

	return *next && !is_percentile && !starts_with_any(next, measures);
}

int64_t heading_unit_ns(const char *heading)
{
	int64_t found = 0;

	for (const char *word = heading, *end; *word; word = MAX(end, word + 1)) {
		/* A word also ends where camel case starts another. */
		for (end = word; is_upper(*end);)
			end++;
		while (is_lower(*end))
			end++;
		int64_t unit = time_unit_ns(word, (size_t)(end - word));

		if (!unit || unit > NS_PER_S)
			continue;
		if (is_qualified(heading, word, unit) || is_part_of_name(heading, word, end))
			continue;
		if (found && found != unit)
			return 0;
		found = unit;
	}
	return found;
}

bool names_an_index(const char *heading)
{
	auto_free char *lower = must_copy(heading);

	for (char *byte = lower; *byte; byte++)
		if (is_upper(*byte))
			*byte += 'a' - 'A';
	return text_has_word(INDEX_WORDS, lower, "|");
}

bool names_a_latency(const char *heading)
{
	return heading_unit_ns(heading) || strcasestr(heading, "laten") ||
	       strcasestr(heading, "jitter");
}

static bool is_one_of(const char *words, const char *word, size_t length)
{
	for (; *words; words += strspn(words, " ")) {
		size_t each = strcspn(words, " ");

		if (each == length && strncasecmp(words, word, length) == 0)
			return true;
		words += each;
	}
	return false;
}

static bool has_one_of(const char *words, const char *heading)
{
	while (*heading) {
		size_t length = 0;

		while (isalpha((unsigned char)heading[length]))
			length++;
		if (is_one_of(words, heading, length))
			return true;
		heading += MAX(length, 1);
	}
	return false;
}

bool is_count_heading(const char *heading)
{
	return is_one_of(COUNT_WORDS, heading, strlen(heading));
}

bool surely_names_a_latency(const char *heading)
{
	return strcasestr(heading, "laten") || is_one_of("ns us", heading, strlen(heading));
}

bool names_a_count(const char *heading)
{
	if (names_a_latency(heading) ||
	    has_one_of("hz khz mhz ghz cycle cycles tick ticks", heading))
		return false;
	return has_one_of(COUNT_WORDS, heading);
}

bool names_buckets(const char *heading)
{
	return has_one_of("bucket buckets bin bins", heading) && !names_a_count(heading);
}

bool names_a_share(const char *heading)
{
	return strchr(heading, '%') || has_one_of(SHARE_WORDS, heading);
}

bool may_name_a_count(const char *heading)
{
	if (names_a_latency(heading))
		return false;
	if (has_one_of("cpu core thread", heading))
		return strpbrk(heading, "0123456789") != NULL;
	return has_one_of("samples n num number requests events", heading);
}
