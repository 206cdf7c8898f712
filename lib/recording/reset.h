#pragma once

#include "process/process.h"

/* Zeroes a live recording, and its children's. Warnings (char *) are added to `notices`. */
MUST_CHECK struct error *recording_reset(pid_t pid, GPtrArray *notices);
