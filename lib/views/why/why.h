/* What `memprof why` prints. */
#pragma once

#include "heap/why.h"
#include "views/report/report.h"

/* Of `options` it uses the format and `top`. The caller checks `out` for write errors. */
MUST_CHECK struct error *why_write(const struct why *why, const struct report_options *options,
                                   const GPtrArray *warnings, FILE *out);
