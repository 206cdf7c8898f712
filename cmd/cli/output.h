/* Where a command's data goes: the file that -o names, or the standard output. */
#pragma once

#include <stdio.h>

#include "base/draft.h"
#include "command.h"
#include "views/report/report.h"

struct output {
    FILE *file;
    const char *path; /* NULL for the standard output */
    struct draft *draft;
};

/* Refuses to overwrite a saved profile, or to fill a terminal with a format meant for programs. */
MUST_CHECK struct error *output_check(const struct invocation *invocation,
                                      enum report_format format);
/* Checks the same. An earlier file stands until output_close() succeeds. */
MUST_CHECK struct error *output_open(const struct invocation *invocation, enum report_format format,
                                     struct output *output);
/* Takes the writer's error, if any, and returns that or a failure to write. */
MUST_CHECK struct error *output_close(struct output *output, struct error *error);
/* Whether a progress line would disturb neither the data nor a pager that shows it. */
bool output_is_file(const struct output *output);
