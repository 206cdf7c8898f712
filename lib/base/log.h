/*
 * The log that --verbose shows: what memprof tried, chose and rejected, and the errors that it
 * handled. Each line gets the time and is escaped, so it may quote a target's names. Never log a
 * target's data, such as a string's contents or its environment, since users attach the log to bug
 * reports.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

#define LOG_MAX_LINE_LENGTH 16384
/* When more lines than this wait to be written, the oldest are dropped. */
#define LOG_MAX_WAITING_LINES 10000

/* Until a writer is set, and with NULL, nothing is logged. A line has no newline. */
void log_set_writer(void (*write)(const char *line));
/* Sets the writer, and logs the versions of memprof and of the kernel. */
void log_start(void (*write)(const char *line));
/* For a line whose arguments are costly to work out. */
bool log_is_on(void);

/* Leaves errno alone. Any thread may call it, but no signal handler. */
G_GNUC_PRINTF(1, 2) void log_debug(const char *format, ...);
/* Consumes the error, and logs it after the text. Returns true if there was none. */
G_GNUC_PRINTF(2, 3) bool log_if_error(struct error *error, const char *format, ...);

/* Writing can block, so lines are kept back while a target is stopped. Pairs can be nested. */
void log_defer(void);
void log_resume(void);
