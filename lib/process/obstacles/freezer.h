#pragma once

#include "process/process.h"

/* ERROR_AGAIN if the process's control group is frozen, as by `docker pause`. */
MUST_CHECK struct error *freezer_check(const struct process *process);
