/*
 * Stands in for libudev in a static program. hwloc's archive calls it, and systemd ships no archive
 * of it. hwloc only asks it about disks, and does without if udev_new() gives NULL.
 */
#include <stddef.h>

/* Weak, so that a real libudev.a, where a program has one, does not clash. */
#define STAND_IN(name)                                                                             \
	__attribute__((weak)) void *name(void)                                                     \
	{                                                                                          \
		return NULL;                                                                       \
	}

STAND_IN(udev_new)
STAND_IN(udev_unref)
STAND_IN(udev_device_new_from_subsystem_sysname)
STAND_IN(udev_device_get_property_value)
STAND_IN(udev_device_unref)
