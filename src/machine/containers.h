/* Containers and virtual machines: from a name to the cgroup that it runs in now. */
#pragma once

#include "base/strings.h"
#include "machine/hierarchy.h"

#define VM_STATE_FOLDER "/run/libvirt/qemu"

/* Each refuses what no engine would take. A container's may follow "podman:" or "docker:". */
int container_check_name(const char *name, struct error *error);
int vm_check_name(const char *name, struct error *error);

/* Whether a cgroup is, or lies in, a container's or a virtual machine's. */
bool cgroup_is_hosted(const char *cgroup);

/*
 * Sets *cgroup, to NULL if the container is not running. It fails if an engine does not answer, or
 * if two have that name. An engine is asked only while it has a container, so none is ever started.
 */
int container_find(const char *name, char **cgroup, struct error *error);
/* Whether any other container is running. */
bool container_has_company(const char *its_cgroup);
/* The service that Quadlet would make for a container of that name. NULL if it can have none. */
char *container_service(const char *name);

/* The cgroup above those of its emulator and its vCPUs. NULL until libvirt has started it. */
char *vm_find(const char *name);
/* Appends the vCPUs' cgroups below that one, by number. */
void vm_list_vcpus(const struct hierarchy *hierarchy, const char *cgroup, struct strings *vcpus);
/* As libvirt has it defined; 0 if it has not, or if only root can tell. */
int vm_defined_vcpus(const char *name);
