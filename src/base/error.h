/* An error is built where the facts are. Each function here returns -1, for `return fail(...)`. */
#pragma once

#include "base/common.h"

struct error {
	bool bad_input; /* the user's input is at fault, and nothing was changed */
	int code;	/* errno, or 0 */
	char message[1024];
};

void error_set(struct error *error, bool bad_input, int code, const char *format, ...)
	PRINTF_LIKE(4);
void error_append(struct error *error, const char *format, ...) PRINTF_LIKE(2);
void error_prepend(struct error *error, const char *format, ...) PRINTF_LIKE(2);

#define fail(error, ...) (error_set(error, false, 0, __VA_ARGS__), -1)
#define fail_input(error, ...) (error_set(error, true, 0, __VA_ARGS__), -1)
/* Ends the message with what errno says. */
#define fail_errno(error, ...) (error_set(error, false, errno, __VA_ARGS__), -1)
#define fail_input_errno(error, ...) (error_set(error, true, errno, __VA_ARGS__), -1)
#define fail_append(error, ...) (error_append(error, __VA_ARGS__), -1)
#define fail_prepend(error, ...) (error_prepend(error, __VA_ARGS__), -1)
