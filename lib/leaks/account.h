/*
 * The growth of the RSS is a budget. Live objects, leaks in C, garbage and free space each take
 * their part of it, and what is left is reported as not known. This is private to findings.h.
 */
#pragma once

#include "base/numbers.h"
#include "leaks/native_owners.h"
#include "maps/footprint.h"

/* Memory that only ever rises counts from this much. */
#define MIN_STEADY_GROWTH (512U << 10)

struct account {
    struct process *process;
    const struct snapshot *first;
    const struct snapshot *latest;
    struct leaks *leaks;
    struct native_lines *lines;
    const struct footprint *first_footprint;
    struct footprint footprint;
    uint64_t sample_interval; /* in bytes; 0 if the recording has no native samples */
    uint64_t most_taken;      /* the most that the RSS or malloc has grown by at any snapshot */
    uint64_t rest;            /* of the RSS's growth, which nothing has explained yet */
    uint64_t min_bytes;       /* of a finding that is not known to go on */
    uint64_t swing;           /* how far the RSS may rise and fall between collections */
    bool gc_ran;              /* since the previous snapshot */
};

/* About what these bytes take of the RSS, since malloc adds a header to a block and rounds it. */
static inline uint64_t with_overhead(uint64_t bytes)
{
    return bytes + bytes / 4;
}

/* Takes that much off the rest. */
void account_explain(struct account *account, uint64_t bytes);
G_GNUC_PRINTF(3, 4)
void account_add(struct account *account, struct leak_finding finding, const char *format, ...);
/* With the stack of the line, which may be NULL. */
struct leak_finding account_native_finding(struct account *account, const struct native_line *line,
                                           uint64_t bytes);
uint64_t account_per_hour(const struct account *account, uint64_t bytes);
/* The least that an estimate from native samples must be to count. */
uint64_t account_min_sampled_bytes(const struct account *account);

/* explain_heap.c */
void explain_by_holders(struct account *account);
void explain_by_garbage(struct account *account, struct garbage_place place);
void explain_by_free_space(struct account *account);

/* explain_native.c */
void limit_native_bytes(const struct account *account);
void explain_by_leaks_in_c(struct account *account);
void explain_the_rest(struct account *account);
void explain_by_lines_alone(struct account *account);
void explain_without_snapshot(struct account *account);
