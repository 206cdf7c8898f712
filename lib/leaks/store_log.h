/* Follows the agent's tables of stores through the wait, and keeps each holder's lengths. */
#pragma once

#include "leaks/trend.h"
#include "process/process.h"
#include "tables/source.h"

struct store_log {
    struct table_source source;
    GArray *holders;   /* struct store_holder, as last read; the first is blank */
    GArray *sites;     /* struct store_site, likewise, as of store_log_read_sites() */
    GByteArray *types; /* by holder, as of store_log_note_types(): Ruby's T_*, or 0 */
    GArray *ticks;     /* struct trend_point, with no size */
    uint64_t missed;
    uint64_t stack_depth;   /* the mean of the stores' stacks, or 0 */
    uint32_t move_sequence; /* the addresses hold for a snapshot that has the same */
    bool was_reset;
    bool is_sampled; /* the recording samples, so most stored values have no site */

    /* Private. */
    uint32_t epoch;
    GHashTable *changes; /* by holder: its lengths */
    size_t change_count;
    GHashTable *by_address;
};

struct store_log *store_log_create(const struct table_source *source);
void store_log_destroy(struct store_log *log);
DEFINE_SCOPED(store_log)

/* Adds a tick. */
MUST_CHECK struct error *store_log_poll(struct store_log *log);
/* Reads the type of each new holder that has a length, while the process lives. */
void store_log_note_types(struct store_log *log, const struct process *process);
/* Polls, and reads the sites too. Each site's `holder` is then the latest record of its object. */
MUST_CHECK struct error *store_log_read_sites(struct store_log *log);
/* The index of an object's record in `holders`, or 0. Call store_log_read_sites() first. */
uint32_t store_log_find(const struct store_log *log, uint64_t address, uint32_t row);
/* Adds the holder's change in length at each tick to the `size` of that one of `points`. */
void store_log_add_changes(const struct store_log *log, uint32_t holder,
                           struct trend_point *points);

struct tick_span {
    guint first;
    guint last;
};

/* When the holder's length changed. Both are 0 if it never did. */
struct tick_span store_log_span(const struct store_log *log, uint32_t holder);
