/*
 * The keeper stays beside one recording. It holds the shared memory, which so outlives the target,
 * counts retained objects and saves a checkpoint from time to time, watches for peaks, adopts
 * children, ends the recording at its deadline, and finds out how the target ended. The target does
 * not depend on it.
 */
#pragma once

#include "base/error.h"

#include <stdint.h>

/* Returns when the recording has ended and is saved. All signals must be blocked. */
MUST_CHECK struct error *keeper_run(uint64_t id, int shared_fd);
