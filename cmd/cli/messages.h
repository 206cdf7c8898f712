/* What memprof says on standard error. Any of it may quote a target, so all of it is escaped. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

#include "base/error.h"

G_GNUC_PRINTF(1, 2) void say(const char *format, ...);
void say_warning(const char *sentence);
/* Each of `sentences` (char *) on a line of its own. */
void say_warnings(const GPtrArray *sentences);
/* The text as a shell needs it in a suggested command. The caller frees it. */
char *shell_word(const char *text);
/* The same for a file, which must not be taken for a process id or an option. */
char *shell_file(const char *path);
/* Whether a suggested command could read this operand again, which it cannot do with a pipe. */
bool can_read_again(const char *operand);
/* Fails if any of the standard output was lost. Call it straight after writing. */
MUST_CHECK struct error *flush_output(void);
