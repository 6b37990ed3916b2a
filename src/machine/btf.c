#include "machine/btf.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/units.h"

#include <fcntl.h>
#include <linux/btf.h>

#define MOST_NAME_BYTES (64 * MIB)

static const char *const spellings[KERNEL_NAME_COUNT] = {
	[NAME_PARTITION_ROOT_STATE] = "partition_root_state",
	[NAME_PRS_ERR] = "prs_err",
	[NAME_USER_CPUS_PTR] = "user_cpus_ptr",
	[NAME_PERR_ACCESS] = "PERR_ACCESS",
	[NAME_FAIR_SERVER] = "fair_server",
	[NAME_WORKQUEUE_HOUSEKEEPING] = "workqueue_unbound_housekeeping_update",
};

/* Each name ends in a NUL. */
static char *read_names(const char *root, size_t *size)
{
	auto_free char *path = must_format("%s" KERNEL_TYPES, root);
	auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
	struct btf_header header;

	if (fd < 0 || read(fd, &header, sizeof(header)) != sizeof(header))
		return NULL;
	if (header.magic != BTF_MAGIC)
		return NULL;
	if (lseek(fd, (off_t)header.hdr_len + header.str_off, SEEK_SET) < 0)
		return NULL;
	return file_slurp(fd, MOST_NAME_BYTES, size);
}

/* A bit for each name that is there. */
static unsigned find_names(const char *root)
{
	size_t size;
	auto_free char *text = read_names(root, &size);
	unsigned found = 0;

	for (int name = 0; text && name < KERNEL_NAME_COUNT; name++) {
		auto_free char *between_nuls = must_format("%c%s", '\0', spellings[name]);

		if (memmem(text, size, between_nuls, strlen(spellings[name]) + 2))
			found |= 1U << name;
	}
	return found;
}

bool kernel_has_name(const char *root, enum kernel_name name)
{
	static bool has_looked;
	static unsigned running;

	if (*root)
		return find_names(root) & 1U << name;
	if (!has_looked)
		running = find_names(root);
	has_looked = true;
	return running & 1U << name;
}
