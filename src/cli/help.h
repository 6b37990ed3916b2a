/* The text of a command's --help. */
#pragma once

#include "cli/options.h"

void print_help(const struct command *command, const struct option *options);
