#include "import/number.h"

#include "base/units.h"

#include <math.h>

#define MANTISSA_FULL UINT64_C(1000000000000000000)
#define LARGEST_EXPONENT 9999
#define LATIN1_NO_BREAK_SPACE '\xa0'
#define NO_BREAK_SPACE "\xc2\xa0"
#define NARROW_NO_BREAK_SPACE "\xe2\x80\xaf"
#define CURLY_APOSTROPHE "\xe2\x80\x99"

struct digits {
	uint64_t mantissa;
	int exponent, count;
};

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
	if (*text == ' ' || *text == LATIN1_NO_BREAK_SPACE)
		return 1;
	if (starts_with(text, NO_BREAK_SPACE))
		return strlen(NO_BREAK_SPACE);
	if (starts_with(text, NARROW_NO_BREAK_SPACE))
		return strlen(NARROW_NO_BREAK_SPACE);
	return 0;
}

static size_t thousands_mark_length(const char *text, char decimal_mark)
{
	char other_mark = decimal_mark == '.' ? ',' : '.';

	if (*text == '\'' || *text == other_mark)
		return 1;
	if (starts_with(text, CURLY_APOSTROPHE))
		return strlen(CURLY_APOSTROPHE);
	return space_length(text);
}

static const char *take_groups(const char *text, char decimal_mark, struct digits *digits)
{
	for (;;) {
		size_t mark = thousands_mark_length(text, decimal_mark);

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
	if (digits->exponent < 0)
		return (double)digits->mantissa / power;
	return (double)digits->mantissa * power;
}

bool number_parse(const char *text, char decimal_mark, struct number *number)
{
	struct digits digits = {0};
	bool negative = *text == '-';
	const char *first = text + (negative || *text == '+');

	text = take_digits(first, false, &digits);
	bool may_be_group = digits.count >= 1 && digits.count <= 3 && *first != '0';

	if (*text && *text != decimal_mark && may_be_group)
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

bool number_parse_either(const char *text, struct number *number)
{
	if (number_parse(text, '.', number))
		return true;
	return number_parse(text, ',', number);
}

bool is_number(const char *text)
{
	struct number ignored;

	return number_parse_either(text, &ignored);
}
