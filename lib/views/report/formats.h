/* What report.c works out once, and the function that writes it in each format. */
#pragma once

#include "analysis/merged_timeline.h"
#include "analysis/ranking.h"
#include "analysis/totals.h"
#include "views/report/report.h"

struct report {
    const struct profile *profile;
    const struct process_profile *first;
    struct catalog *catalog;
    struct report_options options;
    struct totals totals;
    struct ranking *groups;          /* NULL in a format that has its own way to group */
    guint shown;                     /* how many of them to write */
    bool groups_estimated;           /* true whenever totals.sampled is */
    GArray *timeline;                /* struct moment */
    bool timeline_known[SORT_COUNT]; /* the figures that its moments have */
};

/* The profile must outlive it. */
MUST_CHECK struct error *report_create(const struct profile *profile,
                                       const struct report_options *options,
                                       struct report **report);
void report_destroy(struct report *report);
DEFINE_SCOPED(report)

static inline void report_progress(const struct report *report, uint64_t done, uint64_t total)
{
    if (report->options.progress && done % 256 == 0)
        report->options.progress(done, total);
}

/* The order to use: for people, that of allocated bytes unless they chose another. */
enum report_sort report_order(const struct report_options *options, const bool *known);
/* --native has no counts of objects, so there each order stands for its figure in bytes. */
static inline enum report_sort native_measure(enum report_sort sort)
{
    return sort == SORT_ALLOCATED || sort == SORT_ALLOCATED_BYTES ? SORT_ALLOCATED_BYTES
                                                                  : SORT_BYTES;
}
guint rows_to_show(const struct report_options *options, guint available);
/* The samples (struct group) of Ruby's objects or of --native, cut to the report's --top. */
GArray *samples_of_report(const struct report *report, bool native);

MUST_CHECK struct error *text_write(const struct report *report, FILE *out);
MUST_CHECK struct error *stats_write(const struct report *report, FILE *out);
/* YAML or JSON. */
MUST_CHECK struct error *structured_write(const struct report *report, FILE *out);
MUST_CHECK struct error *folded_write(const struct report *report, FILE *out);
MUST_CHECK struct error *speedscope_write(const struct report *report, FILE *out);
MUST_CHECK struct error *pprof_write(const struct report *report, FILE *out);
MUST_CHECK struct error *html_write(const struct report *report, FILE *out);
