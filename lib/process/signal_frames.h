/* Where held threads will run next: at their pc, and where their signal handlers return to. */
#pragma once

#include "process/hold.h"

/* For this many attempts at a hold, even a frame that looks stale counts. */
#define CAUTIOUS_ATTEMPTS 3

/* Whether a signal handler will return to an address in [start, end). */
bool hold_handler_returns_to(struct hold *hold, uint64_t start, uint64_t end);
/* The same, or a thread is there now. */
bool hold_will_run(struct hold *hold, uint64_t start, uint64_t end);
