/* Reading the command line. Each function leaves its result alone if the option is absent. */
#pragma once

#include <sys/types.h>

#include "cli/option_table.h"
#include "views/report/report.h"

/* `arguments` starts with the command's name. The caller frees `options`, also on failure. */
MUST_CHECK struct error *invocation_parse(const struct command *command, int count,
                                          char **arguments, struct invocation *invocation);

const char *option_text(const struct invocation *invocation, const char *name);
/* Gives the value's index in the option's choices. */
MUST_CHECK struct error *option_choice(const struct invocation *invocation, const char *name,
                                       int *index);
MUST_CHECK struct error *option_count(const struct invocation *invocation, const char *name,
                                      uint64_t max, uint64_t *count);
MUST_CHECK struct error *option_duration(const struct invocation *invocation, const char *name,
                                         uint64_t *nanoseconds);
MUST_CHECK struct error *option_size(const struct invocation *invocation, const char *name,
                                     uint64_t *bytes);
/* --top N. */
MUST_CHECK struct error *option_top(const struct invocation *invocation, size_t *rows);
/* --format, where its choices are those of enum report_format from the first on. */
MUST_CHECK struct error *option_data_format(const struct invocation *invocation,
                                            enum report_format *format);

/* As in "64M". */
bool parse_size(const char *text, uint64_t *bytes);
bool is_number(const char *text);
bool has_hex_prefix(const char *text);
/* With or without 0x. */
bool parse_hex(const char *text, uint64_t *number);
MUST_CHECK struct error *parse_pid(const char *text, pid_t *pid);
