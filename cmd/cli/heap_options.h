/* What the commands that read a heap share. */
#pragma once

#include "command.h"
#include "heap/dump.h"
#include "render/report_format.h"
#include "snapshot/snapshot.h"

#define OPTION_SHOW_KEYS                                                                           \
    {                                                                                              \
        .name = "strings", .help = "show hash keys even if they look like data"                    \
    }

/* With text, yaml, json and html. */
#define OPTION_DOCUMENT_FORMAT                                                                     \
    {                                                                                              \
        "format", "F", "{choices}", .get_choices = document_format_names                           \
    }
const char *const *document_format_names(void);
MUST_CHECK struct error *option_document_format(const struct invocation *invocation,
                                                enum report_format *format);

/* Reads --strings, and the options of snapshot_command_options. */
struct snapshot_options snapshot_options_of(const struct invocation *invocation);
/* `operand` is a pid. It adds sentences (char *) to `warnings`. */
MUST_CHECK struct error *snapshot_of_operand(const char *operand,
                                             const struct snapshot_options *options,
                                             struct snapshot **snapshot, GPtrArray *warnings);
/* Reads --strings. */
struct dump_reading dump_reading_of(const struct invocation *invocation, GPtrArray *warnings);
MUST_CHECK struct error *heap_of_dump(const char *path, struct dump_reading reading,
                                      struct heap **heap);
/* Refuses an output that would replace one of the operands. */
MUST_CHECK struct error *check_output_is_no_operand(const struct invocation *invocation);
