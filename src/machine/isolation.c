#include "machine/isolation.h"

const char *isolation_name(enum isolation isolation)
{
	static const char *const names[] = {"none", "affinity", "own", "machine"};

	return names[isolation];
}
