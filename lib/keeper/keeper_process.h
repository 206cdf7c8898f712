/* The background process of one recording. It also adopts children, and ends --duration. */
#pragma once

#include <stdint.h>

#include "base/error.h"

/* Returns when the recording has ended and is saved. All signals must be blocked. */
MUST_CHECK struct error *keeper_run(uint64_t id, int shared_fd);
