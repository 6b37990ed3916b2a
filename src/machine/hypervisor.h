/* Which hypervisor a machine runs under. */
#pragma once

/* Reads below root. NULL if it shows none. */
char *machine_hypervisor(const char *root);
