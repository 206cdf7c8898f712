/* A command's own usage line and help text, taken apart for the man page and the completions. */
#pragma once

#include <stdbool.h>

#include "base/scope.h"
#include "command.h"

/* What a word on the command line can be. None of these means that nothing can be suggested. */
struct word_kinds {
    bool pid;
    bool file;
    bool command;
};

enum block_kind {
    BLOCK_PARAGRAPH,
    BLOCK_OPTION,   /* "  -o, --output FILE   text" */
    BLOCK_ENTRY,    /* any other "  term   text" */
    BLOCK_VERBATIM, /* any other indented line */
};

struct help_block {
    enum block_kind kind;
    char *term;
    GString *text;

    /* For an option. */
    char *name;
    char letter;    /* or 0 */
    char *value;    /* such as "FILE" or "N|all|off"; NULL if it takes none */
    char **choices; /* the values that are fixed words; may be empty */
    bool takes_file;
    bool takes_list; /* of choices, separated by commas */
};

struct help {
    const struct command *command;
    GPtrArray *blocks;  /* struct help_block *, in order */
    GPtrArray *options; /* those of the blocks that are options */
    GArray *operands;   /* struct word_kinds, by position */
    bool last_repeats;
};

struct help *help_parse(const struct command *command);
void help_destroy(struct help *help);
DEFINE_SCOPED(help)

/* Fails unless the help and the command's table of options say the same. */
MUST_CHECK struct error *help_check(const struct help *help);
