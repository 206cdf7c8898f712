/* What `memprof diff` prints: the change in each row from one profile to another. */
#pragma once

#include "views/report/report.h"

struct diff;

/* Fails if either profile cannot give such a report. The profiles must outlive the result. */
MUST_CHECK struct error *diff_create(const struct profile *before, const struct profile *after,
                                     const struct report_options *options, struct diff **diff);
void diff_destroy(struct diff *diff);
DEFINE_SCOPED(diff)

/* As text, YAML or JSON. The caller flushes `out` and checks it for write errors. */
MUST_CHECK struct error *diff_write(const struct diff *diff, FILE *out);
/* Sentences (char *) on whatever makes the two hard to compare. The diff owns them. */
const GPtrArray *diff_warnings(const struct diff *diff);
