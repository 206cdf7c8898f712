/* What the commands that read a heap share. */
#pragma once

#include "command.h"
#include "snapshot/snapshot.h"

#define OPTION_SHOW_KEYS                                                                           \
    {                                                                                              \
        .name = "strings", .help = "show hash keys even if they look like data"                    \
    }

/* Reads --strings, and the options of snapshot_command_options. */
struct snapshot_options snapshot_options_of(const struct invocation *invocation);
/* `operand` is a pid. This and heap_of_dump() add sentences (char *) to `warnings`. */
MUST_CHECK struct error *snapshot_of_operand(const char *operand,
                                             const struct snapshot_options *options,
                                             struct snapshot **snapshot, GPtrArray *warnings);
MUST_CHECK struct error *heap_of_dump(const struct invocation *invocation, const char *path,
                                      struct heap **heap, GPtrArray *warnings);
/* Refuses an output that would replace one of the operands. */
MUST_CHECK struct error *check_output_is_no_operand(const struct invocation *invocation);
