/* What a spec does to other people's programs, though it is no fault of the isolation. */
#pragma once

#include "cpuset/survey.h"

void remark_on_neighbours(const struct spec *spec, const struct survey *survey,
			  struct notes *remarks);
