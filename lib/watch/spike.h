/*
 * Follows a spike: a rise of the RSS by half, and by 32 MiB, within a few seconds. A recording has
 * only its highest peak, so this keeps that of a lower spike.
 */
#pragma once

#include "heap/leaks.h"
#include "keeper/keeper.h"

/* It starts as zeros. */
struct spike {
    bool is_rising;
    struct rss_point base; /* these two are of the latest spike */
    struct rss_point top;
    bool has_fallen;

    /* Private. */
    struct rss_point lows[2]; /* of the last period and of this one */
    uint64_t period_began;
    struct rss_point level; /* the reading at which the RSS last rose noticeably */
    bool has_been_level;
    uint64_t last_rise;
    struct peak *peak;
    uint64_t counted_at; /* since boot */
    uint64_t counted_rss;
    uint64_t buffers_peak; /* the agent's, as last seen */
};

void spike_clear(struct spike *spike);
/* Takes each reading, just after keeper_poll_peak(). Returns true when a spike has ended. */
bool spike_add(struct spike *spike, struct keeper *keeper, struct rss_point reading);
/* Returns true if the agent saw a spike of buffers that came and went between two readings. */
bool spike_find_missed(struct spike *spike, const struct agent_shared *header,
                       struct rss_point reading);
/* Whether the spike that has ended is only a known leak, which would be one at each pause. */
bool spike_is_leak(const struct spike *spike, const struct leaks *leaks);
/* Saves the recording as STORE_SPIKE, with the peak of the spike that has just ended. */
MUST_CHECK struct error *spike_save(struct spike *spike, struct keeper *keeper);
