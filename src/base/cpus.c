#include "base/cpus.h"

#include "base/alloc.h"
#include "base/file.h"

#include <ctype.h>

cpus_t *cpus_new(void)
{
	return must(hwloc_bitmap_alloc());
}

cpus_t *cpus_only(int cpu)
{
	cpus_t *set = cpus_new();

	cpus_add(set, cpu);
	return set;
}

cpus_t *cpus_copy(const cpus_t *set)
{
	return must(hwloc_bitmap_dup(set));
}

static cpus_t *combine(int (*operation)(cpus_t *, const cpus_t *, const cpus_t *),
		       const cpus_t *left, const cpus_t *right)
{
	cpus_t *set = cpus_new();

	if (operation(set, left, right) < 0)
		return must(NULL);
	return set;
}

cpus_t *cpus_union(const cpus_t *left, const cpus_t *right)
{
	return combine(hwloc_bitmap_or, left, right);
}

cpus_t *cpus_common(const cpus_t *left, const cpus_t *right)
{
	return combine(hwloc_bitmap_and, left, right);
}

cpus_t *cpus_without(const cpus_t *set, const cpus_t *removed)
{
	return combine(hwloc_bitmap_andnot, set, removed);
}

cpus_t *cpus_avoiding(const cpus_t *set, const cpus_t *avoided, const cpus_t *fallback)
{
	if (!cpus_overlap(set, fallback))
		return cpus_copy(fallback);
	return cpus_without(set, avoided);
}

static bool take_mark(const char **cursor, char mark)
{
	*cursor += strspn(*cursor, " \t");
	if (**cursor != mark)
		return false;
	(*cursor)++;
	return true;
}

static int take_number(const char **cursor, int *number, struct error *error)
{
	char *end;

	*cursor += strspn(*cursor, " \t");
	if (!**cursor || **cursor == ',')
		return fail_input(error, "a number is missing");
	if (!isdigit((unsigned char)**cursor))
		return fail_input(error, "'%.20s' is not a number", *cursor);
	long value = strtol(*cursor, &end, 10);

	if (value > CPUS_HIGHEST_NUMBER)
		return fail_input(error, "%.*s is too large", (int)MIN(end - *cursor, 40), *cursor);
	*number = (int)value;
	*cursor = end;
	return 0;
}

static int take_range(const char **cursor, cpus_t *set, struct error *error)
{
	int first;
	int stride = 1;

	if (take_number(cursor, &first, error) < 0)
		return -1;
	int last = first;

	if (take_mark(cursor, '-')) {
		if (take_number(cursor, &last, error) < 0)
			return -1;
		bool has_stride = take_mark(cursor, ':');

		if (has_stride && take_number(cursor, &stride, error) < 0)
			return -1;
	}
	if (last < first)
		return fail_input(error, "the range %d-%d runs backwards", first, last);
	if (stride == 0)
		return fail_input(error, "a stride cannot be 0");
	if (stride == 1 && hwloc_bitmap_set_range(set, (unsigned)first, last) < 0)
		return fail_errno(error, "cannot hold the set");
	for (int cpu = first; stride > 1 && cpu <= last; cpu += stride)
		cpus_add(set, cpu);
	return 0;
}

static int take_list(const char *cursor, cpus_t *set, struct error *error)
{
	if (take_mark(&cursor, '\0'))
		return fail_input(error, "it is empty");
	do {
		if (take_range(&cursor, set, error) < 0)
			return -1;
	} while (take_mark(&cursor, ','));
	if (*cursor)
		return fail_input(error, "a comma is missing before '%.20s'", cursor);
	return 0;
}

cpus_t *cpus_parse(const char *text, struct error *error)
{
	auto_cpus cpus_t *set = hwloc_bitmap_alloc();

	if (!set) {
		error_set(error, false, ENOMEM, "cannot read a CPU list");
		return NULL;
	}
	if (take_list(text, set, error) == 0)
		return TAKE(set);
	error_prepend(error, "'%.200s' is not a CPU list such as 2,4-6: ", text);
	error_append(error, ".");
	return NULL;
}

cpus_t *cpus_from_list(const char *text)
{
	struct error ignored;

	if (!text)
		return NULL;
	return *text ? cpus_parse(text, &ignored) : hwloc_bitmap_alloc();
}

cpus_t *cpus_from_list_or_empty(const char *text)
{
	cpus_t *set = cpus_from_list(text);

	return set ? set : cpus_new();
}

cpus_t *cpus_from_mask(const char *text)
{
	if (!text || !*text)
		return NULL;
	auto_cpus cpus_t *set = hwloc_bitmap_alloc();
	int bit = 0;

	if (!set)
		return NULL;
	for (size_t left = strlen(text); left > 0; left--) {
		int digit = tolower((unsigned char)text[left - 1]);

		if (digit == ',') {
			bit = (bit + 31) / 32 * 32;
			continue;
		}
		if (!isxdigit(digit))
			return NULL;
		digit = isdigit(digit) ? digit - '0' : digit - 'a' + 10;
		for (int place = 0; place < 4; place++, bit++)
			if (digit >> place & 1)
				cpus_add(set, bit);
	}
	return TAKE(set);
}

cpus_t *cpus_read(const char *folder, const char *name)
{
	auto_free char *text = file_read("%s/%s", folder, name);

	return cpus_from_list(text);
}

char *cpus_to_list(const cpus_t *set)
{
	char *text = NULL;

	if (hwloc_bitmap_list_asprintf(&text, set) < 0)
		text = NULL;
	return must(text);
}

char *cpus_to_mask(const cpus_t *set)
{
	int groups = MAX(hwloc_bitmap_last(set), 0) / 32 + 1;
	char *text = must_alloc((size_t)groups + 1, 9);
	char *end = text;

	for (int group = groups - 1; group >= 0; group--) {
		unsigned bits = 0;

		for (int place = 0; place < 32; place++)
			bits |= (unsigned)cpus_has(set, group * 32 + place) << place;
		end += snprintf(end, 10, end == text ? "%x" : ",%08x", bits);
	}
	return text;
}

struct cpus_text cpus_describe(const cpus_t *set)
{
	struct cpus_text result = {"none"};
	int room = sizeof(result.text);

	if (cpus_empty(set))
		return result;
	if (hwloc_bitmap_list_snprintf(result.text, (size_t)room, set) >= room)
		memcpy(result.text + room - 4, "...", 4);
	return result;
}
