/*
 * The bytes of each of the agent's rows at the moment when they were most. There are three sources.
 * A census sees all objects, but only when it is taken. The agent follows buffers at all times, but
 * no slots. What was allocated since a census gives an estimate for a moment that both missed.
 */
#pragma once

#include "tables/census.h"

struct peak_facts {
    uint64_t since_boot;
    uint64_t rss_bytes;
    uint64_t bytes; /* this and the next are scaled, unlike the rows */
    uint64_t garbage_bytes;
    uint32_t epoch;
    uint32_t is_estimate;
};

struct peak {
    struct peak_facts facts;
    uint32_t row_capacity;
    uint64_t *rows; /* entry 0 is for the objects that were dropped */
};

void peak_destroy(struct peak *peak);
DEFINE_SCOPED(peak)

static inline bool peak_is_of(const struct peak *peak, const struct agent_window *window)
{
    return peak->facts.epoch == window->epoch &&
           peak->facts.since_boot >= window->started_since_boot;
}

/* `peak` may be NULL, here and in the next. */
static inline uint64_t peak_row(const struct peak *peak, uint32_t index)
{
    return peak && index < peak->row_capacity ? peak->rows[index] : 0;
}

static inline uint64_t peak_bytes(const struct peak *peak)
{
    return peak ? peak->facts.bytes : 0;
}

/* Whether it is higher than `other`, which may be NULL. A count beats an estimate that is near. */
bool peak_supersedes(const struct peak *peak, const struct peak *other);

/* What the agent had counted in each row at one moment. */
struct allocations;
/* NULL if the tables cannot be read. */
struct allocations *allocations_read(const struct table_source *source);
void allocations_destroy(struct allocations *allocations);
DEFINE_SCOPED(allocations)

/* The census as a peak. `now` was read after it. NULL if it has no bytes, or a reset came between.
 */
struct peak *peak_of_census(const struct census *census, const struct allocations *now);

struct peak_growth {
    const struct census *census;
    const struct allocations *before; /* that census */
    const struct allocations *now;
    uint64_t bytes; /* the most that was held besides */
    /* Whether the census was made during the growth, so that all since then may be part of it. */
    bool census_is_fresh;
};

/* Shares the growth out among the lines that have allocated since, by how much they tend to keep.
 */
struct peak *peak_estimate(const struct peak_growth *growth);

struct peak_sources {
    const struct peak *earlier;     /* any of these may be NULL */
    const struct census *census;    /* the latest that includes garbage */
    const struct census *reachable; /* one from a snapshot, taken right after that */
};

/* The highest of those and the agent's own. NULL if there is none. */
struct peak *peak_merge(const struct table_source *source, const struct peak_sources *sources);
