/* What diff.c works out once, and the function that writes it in each format. */
#pragma once

#include "analysis/counts.h"
#include "analysis/grouping.h"
#include "analysis/totals.h"
#include "views/diff/diff.h"

/* One row in both profiles. A profile that lacks the row has counts of 0. */
struct change {
    struct group before;
    struct group after;
};

struct side {
    const char *name; /* "before" */
    const struct profile *profile;
    struct totals totals;
};

struct diff {
    struct side before, after;
    struct report_options options;
    struct catalog *catalog;
    bool known[SORT_COUNT], after_gc; /* on both sides */
    bool compared[SORT_COUNT];    /* known, and in text not just a matter of when the GC last ran */
    bool sampled, rows_estimated; /* on either */
    bool same_recording;          /* at two times */
    GArray *changes;              /* struct change, largest first; no row that is the same */
    GArray *native_changes;       /* the same in bytes; NULL unless both have them */
    uint64_t allocated_in_common; /* by both profiles, in rows that both have */
    struct traces *traces;        /* of the tracers that both have */
    GPtrArray *warnings;
};

static inline int64_t count_difference(uint64_t before, uint64_t after)
{
    return after >= before ? count_signed(after - before) : -count_signed(before - after);
}

static inline int64_t change_in(const struct change *change, enum report_sort measure)
{
    return count_difference(change->before.counts[measure], change->after.counts[measure]);
}

/* The totals, as if they were a row. */
struct change change_of_totals(const struct diff *diff);

GPtrArray *diff_find_warnings(const struct diff *diff);
void diff_write_text(const struct diff *diff, FILE *out);
MUST_CHECK struct error *diff_write_structured(const struct diff *diff, FILE *out);
