/*
 * A smaller copy of a recording's rows, stacks and names. It has every row that is still needed,
 * and as many others as fit, the most bytes first. Its records are in no hash bucket, so the agent
 * will make those that it uses again, and readers merge the two.
 */
#pragma once

#include <glib.h>

#include "base/scope.h"
#include "tables/source.h"

struct pruned {
    GByteArray *tables[TABLE_COUNT]; /* each with its unused first record */
    GArray *sums;                    /* struct row_sums */
    GArray *tallies;                 /* struct buffer_tally */
    struct agent_shared header;      /* in which the rows that were left out count as dropped */
    GArray *new_rows;                /* uint32_t, by old index; 0 if it was left out */
    GArray *new_tallies;             /* likewise */
};

struct pruning {
    GHashTable *needed; /* the set of rows that an object or a peak refers to */
    uint64_t size;      /* no other row is added beyond this */
    uint32_t epoch;     /* of the copy */
};

/* The tables must not change meanwhile. */
MUST_CHECK struct error *pruned_create(const struct table_source *source,
                                       const struct pruning *pruning, struct pruned **pruned);
void pruned_destroy(struct pruned *pruned);
DEFINE_SCOPED(pruned)

/* For `new_rows` and `new_tallies`. `old` may be any number. */
static inline uint32_t pruned_index(const GArray *new_indexes, uint32_t old)
{
    return old < new_indexes->len ? g_array_index(new_indexes, uint32_t, old) : 0;
}
