/* The samples of a pprof profile, and how they are folded to fit a profile store's limits. */
#pragma once

#include "analysis/grouping.h"

/* The only frame of the samples whose stacks were left out. */
#define OTHER_STACKS "(other stacks)"

struct pprof_sample {
    const struct name *place; /* these three may be NULL, as in struct group */
    const struct name *class_name;
    const struct stack *stack;
    int32_t line;
    uint64_t key;               /* a digest of their text, so it is the same in any catalog */
    double weight;              /* the lightest are folded first */
    int64_t values[SORT_COUNT]; /* negative only in a difference */
};

/* Turns groups into samples. The caller frees the array. */
GArray *pprof_samples_of(const GArray *groups, struct catalog *catalog);
/* Adds up those with one key, and leaves them in the order of their keys. */
void pprof_samples_merge(GArray *samples);
/* Raises each weight to the sample's share of this figure, if that is more. */
void pprof_samples_weigh(GArray *samples, enum report_sort measure);
/*
 * Returns at most `limit` samples with the same totals, and sets `*whole` to how many keep their
 * stacks. The others stand under OTHER_STACKS, by site and class as far as there is room, then by
 * class, and then as one.
 */
GArray *pprof_samples_fold(const GArray *samples, struct catalog *catalog, guint limit,
                           guint *whole);

/* A digest of a place in the code, which is the same in any catalog. `file` may be NULL. */
uint64_t pprof_digest(const struct name *function, const struct name *file, int32_t line);
