/* Another machine's /sys and /proc, in a folder that anyone may have made. */
#pragma once

#include "base/error.h"

/*
 * Confines our own reads to root from here on. hwloc's cannot be, so it fails if the part that
 * hwloc reads holds a link out of root, a huge file, or something that is no file or folder.
 */
int sysroot_admit(const char *root, struct error *error);
