/* Puts what a census and the peak say about the agent's rows into a profile. */
#pragma once

#include "profile/profile.h"
#include "tables/census.h"
#include "tables/peak.h"

struct retention {
    const struct census *census; /* either may be NULL */
    const struct peak *peak;
};

/* `given`, which may be NULL, without what is from before a reset. */
struct retention retention_in_window(const struct retention *given,
                                     const struct agent_window *window);
/* `row` has the objects that were allocated in the agent's row at `index`. */
void retention_fill_row(const struct retention *retention, uint32_t index, struct profile_row *row);
/* For a profile that has its rows, its duration and its dropped objects. */
void retention_fill_profile(const struct retention *retention, const struct agent_window *window,
                            struct process_profile *profile);
