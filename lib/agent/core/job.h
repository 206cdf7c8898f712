/* Work that may allocate or wait, which Ruby runs for us at its next interrupt check. */
#pragma once

#include "agent/core/agent.h"

/* The caller must hold the GVL. */
void job_request(void);
