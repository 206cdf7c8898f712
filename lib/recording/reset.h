#pragma once

#include "process/process.h"

/* Zeroes a live recording, and its children's. It stops no thread. */
MUST_CHECK struct error *recording_reset(pid_t pid);
