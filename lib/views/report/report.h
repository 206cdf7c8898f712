/* Turns a profile into what `memprof report` prints. Several processes are added up. */
#pragma once

#include <stdio.h>

#include "analysis/choices.h"
#include "analysis/warnings.h"
#include "profile/profile.h"
#include "render/report_format.h"

struct report_options {
    enum report_format format;
    enum report_grouping by;
    enum report_sort sort;
    bool by_given;
    bool sort_given;
    size_t top;                                      /* 0: the format's default */
    bool native;                                     /* only what --native recorded */
    void (*progress)(uint64_t done, uint64_t total); /* may be NULL */
    void (*warn)(const char *sentence);              /* before anything is written; may be NULL */
    GPtrArray *notices; /* gains what writing finds that the user must know (char *); may be NULL */
};

struct report;

struct format {
    const char *name;       /* as on the command line */
    const char *usual_file; /* a name to suggest for -o; NULL if the format suits a terminal */
    const char *viewer;     /* a command that opens such a file, or NULL */
    size_t default_rows;    /* without --top; 0 for all */
    bool ranks_groups;      /* lists the groups of --by, so its writer needs report.groups */
    bool whole_stacks;      /* holds every stack, for a viewer to group */
    bool retained_sites_only;
    bool one_measure; /* holds only the figure that it is sorted by */
    bool for_people;  /* no script depends on its order */
    bool has_notes;   /* can mark estimates, and say why it is empty */
    struct error *(*write)(const struct report *report, FILE *out);
};
extern const struct format report_formats[FORMAT_COUNT];

/* As on the command line. The list ends with NULL. */
const char *const *format_names(void);

/* Fails if no profile could give such a report. */
MUST_CHECK struct error *report_options_check(const struct report_options *options);
/* Fails, with nothing written, if the profile cannot give such a report. */
MUST_CHECK struct error *report_check(const struct profile *profile,
                                      const struct report_options *options);
/* The caller flushes `out` and checks it for write errors. */
MUST_CHECK struct error *report_write(const struct profile *profile,
                                      const struct report_options *options, FILE *out);
/* Says so if the stacks that `options` group by cover little of a total, or NULL. Free it. */
char *report_stack_coverage(const struct profile *profile, const struct report_options *options);
/* What the reader must know and this format has no way to say, or NULL. The caller frees it. */
char *report_caveat(const struct profile *profile, const struct report_options *options);
