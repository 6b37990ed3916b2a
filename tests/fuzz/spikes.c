/* The reader of a program's spikes. */
#include "base/file.h"
#include "import/read_spikes.h"

#include <sys/mman.h>

static void check_row(void *context, const struct spike_row *row)
{
	(void)context;
	if (row->start_ns < 0 || row->length_ns < 0 || row->tid < 0)
		abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_close int fd = memfd_create("input", MFD_CLOEXEC);
	struct error error;

	if (file_write_all(fd, data, size) < 0 || lseek(fd, 0, SEEK_SET) < 0)
		abort();
	read_spikes(fd, check_row, NULL, &error);
	return 0;
}
