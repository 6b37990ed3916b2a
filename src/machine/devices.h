/*
 * Devices by the names that people use: eth0, nvme0n1, 0000:3b:00.0. A bond, a VLAN or an array
 * stands for the devices beneath it. Each function reads below root.
 */
#pragma once

#include "machine/irqs.h"

/* Whether it could name a device: it is no pattern, no number and no path. */
bool device_name_is_plain(const char *name);
bool device_exists(const char *root, const char *name);
/* NO_NODE if the machine does not say. */
int device_node(const char *root, const char *name);
/* Adds name to the devices of each IRQ that is its own. It may be any word. */
void device_mark_irqs(const char *root, const char *name, struct irqs *irqs);
