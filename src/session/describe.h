/* What a result records of the session that it was measured in. */
#pragma once

#include "result/result.h"
#include "session/session.h"

/* Records where a result was measured, the session's notes, and whether it is valid. */
void result_describe_session(json_t *result, const struct session *session,
			     enum isolation isolation, const cpus_t *worker, const cpus_t *load);
