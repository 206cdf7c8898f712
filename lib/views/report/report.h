/* Turns a profile into what `memprof report` prints. Several processes are added up. */
#pragma once

#include <stdio.h>

#include "profile/profile.h"

enum report_format {
    FORMAT_TEXT,
    FORMAT_YAML,
    FORMAT_JSON,
    FORMAT_STATS,
    FORMAT_HTML,
    FORMAT_PPROF,
    FORMAT_SPEEDSCOPE,
    FORMAT_FOLDED,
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
#define SORT_COUNT (SORT_BYTES + 1)

struct report_options {
    enum report_format format;
    enum report_grouping by;
    enum report_sort sort;
    bool sort_given;
    size_t top;                                      /* 0: the format's default */
    bool native;                                     /* only what --native recorded */
    void (*progress)(uint64_t done, uint64_t total); /* may be NULL */
};

/* As on the command line. Each list ends with NULL. */
extern const char *const format_names[], *const grouping_names[];
/* A name for a file of this format, or NULL if people can read the format as it is. */
const char *format_usual_file(enum report_format format);

/* Fails if no profile could give such a report. */
MUST_CHECK struct error *report_options_check(const struct report_options *options);
/* Fails, with nothing written, if the profile cannot give such a report. */
MUST_CHECK struct error *report_check(const struct profile *profile,
                                      const struct report_options *options);
/* The caller flushes `out` and checks it for write errors. */
MUST_CHECK struct error *report_write(const struct profile *profile,
                                      const struct report_options *options, FILE *out);
/* Sentences (char *) on whatever makes this profile's figures less than they seem. */
GPtrArray *report_warnings(const struct profile *profile);
/* Those of them that come of adding up processes that were recorded unalike, or not at all. */
GPtrArray *profile_mismatches(const struct profile *profile);
/* What the reader must know and this format has no way to say, or NULL. The caller frees it. */
char *report_caveat(const struct profile *profile, const struct report_options *options);
