#include "base/error.h"

#include <stdarg.h>

void error_set(struct error *error, bool bad_input, int code, const char *format, ...)
{
	va_list arguments;

	error->bad_input = bad_input;
	error->code = code;
	va_start(arguments, format);
	vsnprintf(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
	if (code)
		error_append(error, ": %s.", strerror(code));
}

void error_append(struct error *error, const char *format, ...)
{
	size_t used = strlen(error->message);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->message + used, sizeof(error->message) - used, format, arguments);
	va_end(arguments);
}

void error_prepend(struct error *error, const char *format, ...)
{
	struct error rest = *error;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
	error_append(error, "%s", rest.message);
}
