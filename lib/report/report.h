/* Turns a profile into what `memprof report` prints. Several processes are added up. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

enum report_format {
    FORMAT_TEXT,
    FORMAT_YAML,
    FORMAT_JSON,
    FORMAT_STATS,
};

enum report_grouping {
    BY_SITE,
    BY_CLASS,
    BY_FILE,
    BY_GEM,
    BY_APP,
    BY_STACK,
};

enum report_sort {
    SORT_ALLOCATED,
    SORT_RETAINED,
    SORT_BYTES,
};

struct report_options {
    enum report_format format;
    enum report_grouping by;
    enum report_sort sort;
    size_t top; /* 0: the format's default */
};

/* Fails, with nothing written, if the profile cannot give such a report. */
MUST_CHECK struct error *report_check(const struct profile *profile,
                                      const struct report_options *options);
/* The caller flushes `out` and checks it for write errors. */
MUST_CHECK struct error *report_write(const struct profile *profile,
                                      const struct report_options *options, FILE *out);
/* Sentences (char *) on whatever makes this profile's figures less than they seem. */
GPtrArray *report_warnings(const struct profile *profile);
