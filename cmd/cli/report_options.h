/* What `report` and `diff` share: how to choose and order rows, and where a profile comes from. */
#pragma once

#include "command.h"
#include "recording/reading.h"
#include "views/report/report.h"

#define GROUPING_HELP "{choices}; app is the first frame outside gems and the standard library"

/* --by, --sort and --top, which report_options_parse() reads. */
extern const struct command_option row_options[];
MUST_CHECK struct error *report_options_parse(const struct invocation *invocation,
                                              struct report_options *options);
/* `operand` is a file, a pid, or NULL for the latest recording. Adds sentences to `notices`. */
MUST_CHECK struct error *profile_of_operand(const char *operand, const struct counter *counter,
                                            struct profile **profile, GPtrArray *notices);
/* Needed before a report. A profile that is to be saved keeps its addresses instead. */
void profile_name_c_frames(struct profile *profile, bool interpreter_frames);
