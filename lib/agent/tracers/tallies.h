/* Counters by label, which any thread adds to without a lock. The host merges duplicates. */
#pragma once

#include "agent/tracers/tracer.h"

struct slice {
    const char *bytes;
    uint32_t length;
};

/* A C string, cut at MAX_LABEL_LENGTH bytes. */
static inline struct slice slice_of(const char *text)
{
    uint32_t length = 0;
    while (length < MAX_LABEL_LENGTH && text[length])
        length++;
    return (struct slice){text, length};
}

/* Finds or adds a tally. Without room it returns `table`, the index of that table's "(other)". */
uint32_t tally_at_line(enum tally_table table, struct slice label, int32_t line);

static inline uint32_t tally_named(enum tally_table table, struct slice label)
{
    return tally_at_line(table, label, 0);
}

/* The tally that is named after the function that was called. */
static inline uint32_t tally_of_function(enum tally_table table, const struct hooked_call *call)
{
    uint32_t *known = &trace_scratch()->function_tallies[call->binding->import];
    /* "(other)" is not final, since the host may raise the limit again. */
    if (UNLIKELY(*known < TALLY_TABLE_COUNT))
        *known = tally_named(table, slice_of(import_at(call->binding->import)->symbol));
    return *known;
}

static inline struct tally *tally_at(uint32_t index)
{
    return (struct tally *)TRACES.tallies.start + (index < TRACES.tallies.capacity ? index : 0);
}

/* Index 0 is valid, and is never reported. */
static inline void tally_add(uint32_t index, enum tally_counter counter, uint64_t amount)
{
    if (amount)
        __atomic_fetch_add(&tally_at(index)->counters[counter], amount, __ATOMIC_RELAXED);
}

static inline void tally_raise(uint32_t index, enum tally_counter maximum, uint64_t value)
{
    uint64_t *counter = &tally_at(index)->counters[maximum];
    uint64_t present = ATOMIC_LOAD(*counter);
    while (present < value && !ATOMIC_SWAP_IF(*counter, &present, value))
        continue;
}

static inline void tally_call(uint32_t index, uint64_t time)
{
    tally_add(index, TALLY_CALLS, 1);
    tally_add(index, TALLY_TIME, time);
}

/* Adds the time from `*since` until `now`, and sets `*since` to `now`. */
static inline void tally_add_time(uint32_t index, uint64_t *since, uint64_t now)
{
    if (*since && now > *since) {
        tally_add(index, TALLY_TIME, now - *since);
        *since = now;
    }
}
