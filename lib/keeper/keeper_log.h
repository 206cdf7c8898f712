/* The keeper has no standard error, so it logs to a file of bounded size in the state folder. */
#pragma once

#include <stdint.h>

#define KEEPER_LOG_MAX_BYTES (128 << 10)

/* Sends the log of base/log.h to a new file. If that cannot be made, there is no log. */
void keeper_log_start(uint64_t id);
/* For a signal handler that is about to exit. The text is written as it is. */
void keeper_log_last_words(const char *text);
