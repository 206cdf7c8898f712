/* Reading the command line. Each function leaves its result alone if the option is absent. */
#pragma once

#include <sys/types.h>

#include "command.h"
#include "views/report/report.h"

/* A command takes this option if its help has this line. */
#define UNTESTED_RUBY_HELP                                                                         \
    "  --untested-ruby     go ahead on a Ruby newer than any that memprof was tested on\n"
#define IGNORE_SECCOMP_HELP                                                                        \
    "  --ignore-seccomp    go ahead although the process's seccomp filter cannot be "              \
    "checked\n" UNTESTED_RUBY_HELP

/* `arguments` starts with the command's name. The caller frees `options`, also on failure. */
MUST_CHECK struct error *invocation_parse(const struct command *command, int count,
                                          char **arguments, struct invocation *invocation);

const char *option_text(const struct invocation *invocation, const char *name);
/* `choices` ends with NULL. */
MUST_CHECK struct error *option_choice(const struct invocation *invocation, const char *name,
                                       const char *const *choices, int *index);
MUST_CHECK struct error *option_count(const struct invocation *invocation, const char *name,
                                      uint64_t most, uint64_t *count);
MUST_CHECK struct error *option_duration(const struct invocation *invocation, const char *name,
                                         uint64_t *nanoseconds);
MUST_CHECK struct error *option_size(const struct invocation *invocation, const char *name,
                                     uint64_t *bytes);
/* --top N. */
MUST_CHECK struct error *option_top(const struct invocation *invocation, size_t *rows);
/* --format text, yaml or json. */
MUST_CHECK struct error *option_data_format(const struct invocation *invocation,
                                            enum report_format *format);

bool is_number(const char *text);
bool has_hex_prefix(const char *text);
/* With or without 0x. */
bool parse_hex(const char *text, uint64_t *number);
MUST_CHECK struct error *parse_pid(const char *text, pid_t *pid);
