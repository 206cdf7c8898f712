/* Writes samples as a pprof profile, for a file or for a scraper. */
#pragma once

#include <stdio.h>

#include "views/report/formats/pprof_samples.h"

/* Pyroscope refuses a profile above either. The size is that before compression. */
#define PPROF_MAX_SAMPLES 16000
#define PPROF_MAX_BYTES (4U << 20)

struct pprof_profile {
    struct catalog *catalog;
    GArray *samples;                    /* struct pprof_sample */
    enum report_sort types[SORT_COUNT]; /* the figures that it has, in order */
    size_t type_count;
    enum report_sort default_type;
    /*
     * The class is then the innermost frame, since a store makes a series of each value of a label.
     * And each location has an address, which is all that Grafana Alloy tells stacks apart by.
     */
    bool for_scraper;
    uint64_t time;     /* since the Unix epoch */
    uint64_t duration; /* only in a difference, which is what stores take it to mean */
    uint64_t period;
    GPtrArray *comments;                             /* char * */
    void (*progress)(uint64_t done, uint64_t total); /* may be NULL */
};

/*
 * Folds the lightest samples until the profile is within the limits, with `spare_bytes` left over
 * in each sample. If it had to, it adds a comment that says so, and returns that; else NULL.
 */
const char *pprof_profile_fit(struct pprof_profile *profile, size_t spare_bytes);
/* The caller checks `out` for write errors. */
MUST_CHECK struct error *pprof_profile_write(const struct pprof_profile *profile, FILE *out);
