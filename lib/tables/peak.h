/* The bytes of each of the agent's rows at the moment when they were most. */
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

static inline bool peak_is_of(const struct peak *peak, const struct agent_window *window)
{
    return peak->facts.epoch == window->epoch &&
           peak->facts.since_boot >= window->started_since_boot;
}

/* `peak` may be NULL. */
static inline uint64_t peak_row(const struct peak *peak, uint32_t index)
{
    return peak && index < peak->row_capacity ? peak->rows[index] : 0;
}
