#include "machine/hypervisor.h"

#include "base/file.h"
#include "base/text.h"
#include "machine/host.h"

/* s390 always runs under one. The innermost is listed first. */
static char *s390_hypervisor(const char *root)
{
	static const char label[] = "VM00 Control Program:";
	auto_free char *text = file_read("%s/proc/sysinfo", root);

	if (!text)
		return NULL;
	char *name = strstr(text, label);

	if (!name)
		return strstr(text, "LPAR Number:") ? strdup("PR/SM") : NULL;
	name += strlen(label);
	name[strcspn(name, "\n")] = '\0';
	return strdup(text_trim(name));
}

/* A vendor that also sells real machines is known by its product. */
static char *firmware_hypervisor(const char *root)
{
	static const char *const signs[][3] = {
		{"sys_vendor", "QEMU", "QEMU"},
		{"sys_vendor", "Xen", "Xen"},
		{"sys_vendor", "VMware", "VMware, Inc."},
		{"sys_vendor", "Parallels", "Parallels"},
		{"sys_vendor", "innotek", "VirtualBox"},
		{"product_name", "VirtualBox", "VirtualBox"},
		{"product_name", "KVM", "KVM"},
		{"product_name", "Virtual Machine", "Hyper-V"},
	};

	for (size_t i = 0; i < COUNT_OF(signs); i++) {
		auto_free char *text = file_read("%s/sys/class/dmi/id/%s", root, signs[i][0]);

		if (text && starts_with(text, signs[i][1]))
			return strdup(signs[i][2]);
	}
	return NULL;
}

char *machine_hypervisor(const char *root)
{
	auto_free char *cpuinfo = file_read("%s/proc/cpuinfo", root);
	auto_free char *vendor = file_read("%s/sys/class/dmi/id/sys_vendor", root);
	auto_free char *clocks = file_read("%s" AVAILABLE_CLOCKSOURCES, root);
	char *name = file_read("%s/sys/hypervisor/type", root);

	if (name)
		return name;
	if (text_has_word(clocks, "kvm-clock", " "))
		return strdup("KVM");
	if (text_has_word(cpuinfo, "pSeries", " \n"))
		return strdup(strstr(cpuinfo, "qemu") ? "QEMU" : "PowerVM");
	if (text_has_word(cpuinfo, "hypervisor", " \n"))
		return strdup(vendor ? vendor : "unnamed");
	name = s390_hypervisor(root);
	if (name)
		return name;
	name = firmware_hypervisor(root);
	if (name)
		return name;
	return file_read("%s/proc/device-tree/hypervisor/compatible", root);
}
