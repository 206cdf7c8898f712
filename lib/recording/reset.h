#pragma once

#include "process/process.h"
#include "recording/live.h"

/* Zeroes a live recording, and its children's. Warnings (char *) are added to `notices`. */
MUST_CHECK struct error *recording_reset(pid_t pid, GPtrArray *notices);
/* The one write after which all earlier rows are ignored. It frees nothing. */
MUST_CHECK struct error *recording_start_window(const struct live *live, bool is_for_prune);
