/* Reading tables of options, and the entries that many commands have. */
#pragma once

#include "command.h"

#define OPTION_OUTPUT(text)                                                                        \
    {                                                                                              \
        "output", "FILE", (text), 'o', .completion = COMPLETE_FILE                                 \
    }
#define OPTION_TOP(text)                                                                           \
    {                                                                                              \
        .name = "top", .value = "N", .help = (text)                                                \
    }
/* With text, yaml and json. option_data_format() reads it. */
#define OPTION_DATA_FORMAT                                                                         \
    {                                                                                              \
        "format", "F", "{choices}", .get_choices = data_format_names                               \
    }
#define OPTION_UNTESTED_RUBY                                                                       \
    {                                                                                              \
        .name = "untested-ruby",                                                                   \
        .help = "go ahead on a Ruby newer than any that memprof was tested on"                     \
    }

const char *const *data_format_names(void);
/* For each command that attaches or takes a snapshot: the options that override a refusal. */
extern const struct command_option override_options[];
/* For each command that takes a snapshot: --pause, and those. */
extern const struct command_option snapshot_command_options[];

/* Gives const struct command_option *, with groups replaced by their entries. */
GPtrArray *options_in(const struct command_option *table);
/* The same for a command's table, followed by --verbose. It leaves out --help. */
GPtrArray *command_options(const struct command *command);
/* The list is empty if the option has no choices. */
const char *const *option_choices(const struct command_option *option);
