/* --verbose: the log of base/log.h, on standard error. */
#pragma once

/* Logs the versions, and then the command line. */
void verbose_start(const char *command_line);

/*
 * Between these two a thread writes the log, so that logging never blocks. Without --verbose they
 * do nothing. The caller has blocked all signals, which the thread inherits.
 */
void verbose_begin_background(void);
/* Waits until all lines are written. */
void verbose_end_background(void);
