#pragma once

#include <getopt.h>

#include "base/error.h"

enum {
    EXIT_USAGE = 2,
};

/* A command line, with the options apart from the operands. */
struct invocation {
    GHashTable *options; /* long name to its last value; "" if it takes none */
    char **operands;     /* ends with NULL */
    int operand_count;
    int exit_status; /* for a command that succeeds, yet exits with another status than 0 */
};

struct command {
    const char *name;
    const char *summary; /* NULL keeps it out of the help */
    const char *usage;
    const char *help;
    const struct option *options; /* besides --help; `val` is the short form, if any */
    int min_operands;
    const char *needs; /* what those are, for the error; NULL means "a process id" */
    int max_operands;  /* -1: any number, and options end at the first */
    struct error *(*run)(struct invocation *invocation);
};

/* In the order of the help. Ends with NULL. */
extern const struct command *const commands[];

extern const struct command attach_command;
extern const struct command detach_command;
extern const struct command diff_command;
extern const struct command dump_command;
extern const struct command inspect_command;
extern const struct command keeper_command;
extern const struct command leaks_command;
extern const struct command list_command;
extern const struct command maps_command;
extern const struct command merge_command;
extern const struct command report_command;
extern const struct command reset_command;
extern const struct command run_command;
extern const struct command top_command;
extern const struct command why_command;
