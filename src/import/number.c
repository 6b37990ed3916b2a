#include "import/number.h"

#include "base/units.h"

#include <math.h>
#include <strings.h>

#define MANTISSA_FULL UINT64_C(1000000000000000000)
#define LARGEST_EXPONENT 9999

struct digits {
	uint64_t mantissa;
	int exponent, count;
};

static inline bool is_digit(char byte)
{
	return byte >= '0' && byte <= '9';
}

/* strtod would take most of the time of reading a large file. */
static inline const char *take_digits(const char *text, bool fraction, struct digits *digits)
{
	for (; is_digit(*text); text++, digits->count++) {
		if (digits->mantissa < MANTISSA_FULL) {
			digits->mantissa = digits->mantissa * 10 + (uint64_t)(*text - '0');
			digits->exponent -= fraction;
		} else {
			digits->exponent += !fraction;
		}
	}
	return text;
}

static size_t space_length(const char *text)
{
	if (*text == ' ' || *text == '\xa0')
		return 1;
	return starts_with(text, "\xc2\xa0") ? 2 : starts_with(text, "\xe2\x80\xaf") ? 3 : 0;
}

static const char *take_groups(const char *text, char decimal_mark, struct digits *digits)
{
	for (;;) {
		bool is_mark = *text == '\'' || *text == (decimal_mark == '.' ? ',' : '.');
		size_t mark = is_mark				  ? 1
			      : starts_with(text, "\xe2\x80\x99") ? 3
								  : space_length(text);

		if (!mark || strspn(text + mark, "0123456789") != 3)
			return text;
		text = take_digits(text + mark, false, digits);
	}
}

static const char *take_exponent(const char *text, struct digits *digits)
{
	const char *first = text + 1 + (text[1] == '-' || text[1] == '+');
	char *end;

	if (!is_digit(*first))
		return text;
	long exponent = strtol(first, &end, 10);

	digits->exponent += (text[1] == '-' ? -1 : 1) * (int)MIN(exponent, LARGEST_EXPONENT);
	return end;
}

static double scale(const struct digits *digits)
{
	static const double powers[] = {1e0,  1e1,  1e2,  1e3,	1e4,  1e5,  1e6,  1e7,
					1e8,  1e9,  1e10, 1e11, 1e12, 1e13, 1e14, 1e15,
					1e16, 1e17, 1e18, 1e19, 1e20, 1e21, 1e22};
	size_t size = (size_t)abs(digits->exponent);
	double power = size < COUNT_OF(powers) ? powers[size] : pow(10, (double)size);

	if (!digits->mantissa)
		return 0;
	return digits->exponent < 0 ? (double)digits->mantissa / power
				    : (double)digits->mantissa * power;
}

bool number_parse(const char *text, char decimal_mark, struct number *number)
{
	struct digits digits = {0};
	bool negative = *text == '-';
	const char *first = text + (negative || *text == '+');

	text = take_digits(first, false, &digits);
	if (*text && *text != decimal_mark && digits.count >= 1 && digits.count <= 3 &&
	    *first != '0')
		text = take_groups(text, decimal_mark, &digits);
	if (*text == decimal_mark)
		text = take_digits(text + 1, true, &digits);
	if (!digits.count)
		return false;
	if (*text == 'e' || *text == 'E')
		text = take_exponent(text, &digits);
	*number = (struct number){negative ? -scale(&digits) : scale(&digits), 0};
	if (!*text)
		return true;
	text += space_length(text);
	number->unit_ns = time_unit_ns(text, strlen(text));
	return number->unit_ns > 0 && number->unit_ns <= NS_PER_S;
}

bool is_number(const char *text)
{
	struct number ignored;

	return number_parse(text, '.', &ignored) || number_parse(text, ',', &ignored);
}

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
