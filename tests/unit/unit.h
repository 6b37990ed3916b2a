/* What the unit tests share. */
#pragma once

#include "base/alloc.h"
#include "base/cpus.h"
#include "base/file.h"
#include "base/random.h"

#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <sys/stat.h>

#undef fail /* cmocka has its own */
#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))
#define RUN_TESTS(...)                                                                             \
	int main(void)                                                                             \
	{                                                                                          \
		const struct CMUnitTest tests[] = {__VA_ARGS__};                                   \
		return cmocka_run_group_tests_name(__FILE__, tests, NULL, NULL);                   \
	}
#define CASE cmocka_unit_test

/* As the guests have them: two nodes of two cores of two threads. */
#define EIGHT_CPUS "pack:2 [numa] l3:1 l2:2 core:1 pu:2"

#define assert_cpus(set, expected) assert_string_equal(CPUS_TEXT(set), expected)
#define assert_contains(text, part)                                                                \
	do {                                                                                       \
		if (!strstr(text, part))                                                           \
			fail_msg("'%s' lacks '%s'", text, part);                                   \
	} while (0)
#define assert_near(value, expected, share)                                                        \
	assert_true(fabs((value) - (expected)) <= (share) * (expected))

/* Random text from an alphabet, for the parsers' property tests. */
static inline void random_text(uint64_t *seed, const char *alphabet, char *text, size_t room)
{
	size_t length = random_below(seed, room);

	for (size_t i = 0; i < length; i++)
		text[i] = alphabet[random_below(seed, strlen(alphabet))];
	text[length] = '\0';
}

static inline char *scratch_new(void)
{
	return must(mkdtemp(must_copy("/tmp/quietcore-unit-XXXXXX")));
}

static inline int remove_entry(const char *path, const struct stat *file, int type,
			       struct FTW *walk)
{
	(void)file, (void)type, (void)walk;
	return remove(path);
}

static inline void scratch_free(char **folder)
{
	nftw(*folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
	free(*folder);
}
#define auto_scratch CLEANUP(scratch_free)

/* Writes a file below folder, with any folders on the way. */
static inline void scratch_put(const char *folder, const char *name, const char *text)
{
	auto_free char *path = must_format("%s/%s", folder, name);
	struct error error;

	for (char *slash = path; (slash = strchr(slash + 1, '/')); *slash = '/') {
		*slash = '\0';
		mkdir(path, 0700);
	}
	assert_int_equal(file_replace(path, text, strlen(text), &error), 0);
}
