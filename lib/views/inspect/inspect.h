/* What `memprof inspect` prints. */
#pragma once

#include <stdio.h>

#include "inject/plan.h"
#include "render/report_format.h"

struct inspection {
    const struct plan *plan;
    const char *command;
    const struct error *obstacle; /* why attach would fail, or NULL */
    bool seccomp_undecided;       /* the process has a filter that only attach can read */
};

/* Writes text, YAML or JSON. The caller checks `out` for write errors. */
MUST_CHECK struct error *inspect_write(const struct inspection *inspection,
                                       enum report_format format, FILE *out);
