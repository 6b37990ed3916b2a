#include "machine/devices.h"

#include "base/alloc.h"
#include "base/file.h"
#include "base/text.h"
#include "machine/topology.h"

#include <glob.h>

/* From a disk or an interface up to its PCI function, as through SCSI or USB. */
#define MOST_PARENTS 8
#define MOST_LAYERS 4

static const char *const folders[] = {"class/net",	  "class/block", "class/nvme",
				      "class/infiniband", "class/sound", "bus/pci/devices"};

bool device_name_is_plain(const char *name)
{
	return *name && *name != '.' && !text_is_number(name) && !strpbrk(name, "/*?[\\, \t");
}

/* NULL if there is none. */
static char *find_folder(const char *root, const char *name)
{
	for (size_t i = 0; i < COUNT_OF(folders) && device_name_is_plain(name); i++)
		if (file_exists("%s/sys/%s/%s", root, folders[i], name))
			return must_format("%s/sys/%s/%s", root, folders[i], name);
	/* lspci leaves the first domain out. */
	if (device_name_is_plain(name) && file_exists("%s/sys/bus/pci/devices/0000:%s", root, name))
		return must_format("%s/sys/bus/pci/devices/0000:%s", root, name);
	return NULL;
}

bool device_exists(const char *root, const char *name)
{
	auto_free char *folder = find_folder(root, name);

	return folder != NULL;
}

/* Appends the folder of each PCI function that does the work of the device in folder. */
static void find_functions(const char *folder, int layer, struct strings *functions)
{
	auto_free char *pattern = must_format("%s/{lower_*,slaves/*,multipath/*}", folder);
	auto_free char *above = must_copy(folder);
	glob_t beneath;

	glob(pattern, GLOB_BRACE, NULL, &beneath);
	for (size_t i = 0; i < beneath.gl_pathc && layer < MOST_LAYERS; i++)
		find_functions(beneath.gl_pathv[i], layer + 1, functions);
	globfree(&beneath);
	for (int level = 0; level < MOST_PARENTS; level++) {
		auto_free char *below = above;

		above = must_format("%s/..", below);
		if (file_exists("%s/local_cpulist", below)) {
			strings_add(functions, "%s", below);
			return;
		}
	}
}

int device_node(const char *root, const char *name)
{
	auto_free char *folder = find_folder(root, name);
	auto_strings struct strings functions = {0};
	int64_t node;

	if (folder)
		find_functions(folder, 0, &functions);
	for_each_item(function, &functions)
		if (file_read_number(&node, "%s/numa_node", *function) && node >= 0)
			return (int)node;
	return NO_NODE;
}

static bool has_irq(const char *function, int number)
{
	int64_t line;

	if (file_exists("%s/msi_irqs", function))
		return file_exists("%s/msi_irqs/%d", function, number);
	return file_read_number(&line, "%s/irq", function) && line > 0 && line == number;
}

void device_mark_irqs(const char *root, const char *name, struct irqs *irqs)
{
	auto_free char *folder = find_folder(root, name);
	auto_free char *queues = must_format("%s[-_]*", name);
	auto_strings struct strings functions = {0};

	if (!folder)
		return;
	find_functions(folder, 0, &functions);
	for_each_item(irq, irqs) {
		/* Off the PCI bus, only the handlers' names tell. */
		bool is_its =
			!functions.count && (irq_matches(irq, name) || irq_matches(irq, queues));

		for_each_item(function, &functions)
			is_its |= has_irq(*function, irq->number);
		if (is_its)
			strings_add(&irq->devices, "%s", name);
	}
}
