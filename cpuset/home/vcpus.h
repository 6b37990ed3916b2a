/* A virtual machine's home is the cgroups that libvirt has made for its vCPUs, each in place. */
#pragma once

#include "spec/spec.h"

/* Shares the CPUs of a placed partition out among them. For any other kind it does nothing. */
void vcpus_divide(struct partition *partition, const struct hierarchy *hierarchy);
