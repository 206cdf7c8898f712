/* A command and its options, as data for the parser, --help, the man page and the completions. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum {
    EXIT_USAGE = 2,
    EXIT_LIMIT_PASSED = 3, /* memprof worked, and a limit that the user set was passed */
    EXIT_CANNOT_RUN = 126, /* these two are for a program that memprof starts, as in a shell */
    EXIT_NOT_FOUND = 127,
};

/* What a shell offers for an operand or an option's value. These are bits. */
enum completion {
    COMPLETE_PID = 1,
    COMPLETE_FILE = 2,
    COMPLETE_COMMAND = 4, /* a program and its arguments */
    COMPLETE_LIST = 8,    /* several of the option's choices, separated by commas */
};

/* An entry in a table of options. A table ends with {0}. */
struct command_option {
    const char *name;
    const char *value; /* its name in the help, such as "FILE"; NULL if the option takes none */
    /* Not wrapped. "{choices}" stands for the choices, with the first marked as the default. */
    const char *help;
    char letter;                             /* the short form, or 0 */
    unsigned completion;                     /* enum completion */
    const char *const *choices;              /* the values that are fixed words; ends with NULL */
    const char *const *(*get_choices)(void); /* instead, for a list that is not a constant */
    const struct command_option *group;      /* alone in its entry: includes that shared table */
};

/* A command line, with the options apart from the operands. */
struct invocation {
    const struct command *command;
    GHashTable *options; /* long name to its last value; "" if it takes none */
    char **operands;     /* ends with NULL */
    int operand_count;
    int exit_status; /* for a command that succeeds, yet exits with another status than 0 */
};

struct command {
    const char *name;
    const char *summary; /* NULL keeps it out of the help */
    const char *usage;
    const char *description;              /* one paragraph, not wrapped */
    const struct command_option *options; /* besides --help and --verbose; may be NULL */
    int min_operands;
    const char *needs;    /* what those are, for the error; NULL means "a process id" */
    int max_operands;     /* -1: any number, and options end at the first */
    unsigned operands[2]; /* enum completion, by position; if there can be more, all are like the
                             first */
    struct error *(*run)(struct invocation *invocation);
};

/* In the order of the help. Ends with NULL. */
extern const struct command *const commands[];

extern const struct command allow_command;
extern const struct command attach_command;
extern const struct command detach_command;
extern const struct command diff_command;
extern const struct command dump_command;
extern const struct command exit_snapshot_command;
extern const struct command heap_command;
extern const struct command http_server_command;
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
extern const struct command watch_command;
extern const struct command why_command;
