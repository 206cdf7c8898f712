#pragma once

#include "process/process.h"

/* Fails unless the process can spare a descriptor for a moment and reserve `bytes` more. */
MUST_CHECK struct error *headroom_check(const struct process *process, uint64_t bytes);
