/* The spec file's parser. */
#include "base/alloc.h"
#include "spec/file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = must_alloc(size + 1, 1);
	auto_spec struct spec spec;
	struct error error;

	memcpy(text, data, size);
	int status = spec_parse("fuzz", text, size, &spec, &error);

	if (status < 0 && !error.bad_input)
		abort();
	return 0;
}
