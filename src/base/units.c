#include "base/units.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

/* About 31 years, or an exabyte: sums of a few such values still fit 63 bits. */
#define LARGEST_QUANTITY 1e18

struct unit {
	const char *names; /* separated by spaces */
	int64_t factor;
};

static const struct unit time_units[] = {
	{"ns nsec nsecs nanos nanosecond nanoseconds", 1},
	{"us \xc2\xb5s \xce\xbcs \xb5s usec usecs micros microsecond microseconds", NS_PER_US},
	{"ms msec msecs millis millisecond milliseconds", NS_PER_MS},
	{"s sec secs second seconds", NS_PER_S},
	{"m min", 60 * NS_PER_S},
	{"h", 3600 * NS_PER_S},
	{"d", 86400 * NS_PER_S},
	{0},
};

static const struct unit size_units[] = {
	{"B", 1}, {"K KB KiB", KIB}, {"M MB MiB", MIB}, {"G GB GiB", 1024 * MIB}, {0},
};

static int64_t find_unit(const struct unit *unit, const char *name, size_t length)
{
	for (; unit->names; unit++) {
		for (const char *word = unit->names; *word; word += strspn(word, " ")) {
			size_t word_length = strcspn(word, " ");

			if (word_length == length && strncasecmp(word, name, length) == 0)
				return unit->factor;
			word += word_length;
		}
	}
	return 0;
}

int64_t time_unit_ns(const char *name, size_t length)
{
	return find_unit(time_units, name, length);
}

int parse_integer(const char *text, int64_t lowest, int64_t highest, int64_t *value,
		  struct error *error)
{
	char *end;

	errno = 0;
	*value = strtoll(text, &end, 10);
	bool is_number = end != text && !*end && !isspace((unsigned char)*text) && !errno;

	if (!is_number || *value < lowest || *value > highest)
		return fail_input(error,
				  "'%.60s' is not a whole number from %" PRId64 " to %" PRId64 ".",
				  text, lowest, highest);
	return 0;
}

/* Digits with an optional fraction: no sign, exponent or "inf". Gives what follows, or NULL. */
static const char *take_decimal(const char *text, long double *value)
{
	static const char digits[] = "0123456789";
	size_t whole = strspn(text, digits);
	size_t fraction = text[whole] == '.' ? strspn(text + whole + 1, digits) : 0;
	const char *end = text + whole + (fraction ? fraction + 1 : 0);
	char *parsed;

	*value = strtold(text, &parsed);
	if (end == text || parsed != end)
		return NULL;
	return *end == ' ' ? end + 1 : end;
}

static int scale(const char *text, long double value, int64_t factor, int64_t *result,
		 struct error *error)
{
	if (value * factor > LARGEST_QUANTITY)
		return fail_input(error, "'%.60s' is too large.", text);
	*result = llroundl(value * factor);
	return 0;
}

int parse_duration(const char *text, int64_t *ns, struct error *error)
{
	long double value;
	const char *unit = take_decimal(text, &value);
	int64_t factor = unit ? time_unit_ns(unit, strlen(unit)) : 0;

	if (!factor)
		return fail_input(error,
				  "'%.60s' is not a time such as 250us or 10s: give a number and "
				  "a unit (ns, us, ms, s, m, h or d).",
				  text);
	return scale(text, value, factor, ns, error);
}

/* A bare number is in bytes. 0 if it is no unit of size. */
static int64_t size_unit_bytes(const char *name)
{
	if (!*name)
		return 1;
	return find_unit(size_units, name, strlen(name));
}

int parse_size(const char *text, int64_t *bytes, struct error *error)
{
	long double value;
	const char *unit = take_decimal(text, &value);
	int64_t factor = unit ? size_unit_bytes(unit) : 0;

	if (!factor)
		return fail_input(error, "'%.60s' is not a size such as 4096, 256K or 32M.", text);
	return scale(text, value, factor, bytes, error);
}

static const struct short_text unavailable = {"unavailable"};

/* For three significant digits. */
static int decimals_for(double size)
{
	int decimals = 2;

	if (size >= 99.95 || size == 0)
		return 0;
	if (size >= 9.995)
		return 1;
	while (size < 0.9995 && decimals < 9 && size * pow(10, decimals) < 99.95)
		decimals++;
	return decimals;
}

struct short_text format_figure(double value)
{
	struct short_text result;
	int decimals = decimals_for(fabs(value));

	snprintf(result.text, sizeof(result.text), "%.*f", decimals, value);
	return result;
}

struct short_text format_duration(double ns)
{
	static const struct {
		const char *name;
		double factor, below;
	} steps[] = {{"us", 1e3, 999.5},
		     {"ms", 1e6, 999.5},
		     {"s", 1e9, 600},
		     {"min", 6e10, 120},
		     {"h", 3.6e12, INFINITY}};
	struct short_text result;
	size_t step = 0;

	if (!(ns >= 0) || isinf(ns))
		return unavailable;
	if (ns < 999.5) {
		snprintf(result.text, sizeof(result.text), "%.*f ns",
			 ns == floor(ns) ? 0 : decimals_for(ns), ns);
		return result;
	}
	while (ns / steps[step].factor >= steps[step].below)
		step++;
	snprintf(result.text, sizeof(result.text), "%.30s %s", FIGURE_TEXT(ns / steps[step].factor),
		 steps[step].name);
	return result;
}

struct short_text format_amount(double value, bool is_ns)
{
	if (is_ns)
		return format_duration(value);
	return value >= 1000 || isnan(value) ? format_count(value) : format_figure(value);
}

struct short_text format_size(double bytes)
{
	static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB"};
	struct short_text result;
	size_t step = 0;

	if (!(bytes >= 0))
		return unavailable;
	for (; bytes >= 1024 && step + 1 < COUNT_OF(names); step++)
		bytes /= 1024;
	snprintf(result.text, sizeof(result.text), "%.*f %s", bytes == floor(bytes) ? 0 : 1, bytes,
		 names[step]);
	return result;
}

struct short_text format_count(double count)
{
	struct short_text result = {0};
	char *end = result.text;
	char digits[32];

	if (!(count >= 0 && count < 1e20))
		return unavailable;
	int length = snprintf(digits, sizeof(digits), "%.0f", count);

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*end++ = ',';
		*end++ = digits[i];
	}
	return result;
}
