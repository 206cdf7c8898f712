/* Reads a borrowed recording again and again, into a history. */
#pragma once

#include "recording/borrowed.h"
#include "views/top/history.h"

enum feed_state {
    FEED_LIVE,
    FEED_DETACHED, /* by someone else, or at the end of its --duration */
    FEED_EXITED,
};

struct feed {
    struct history *history; /* it has at least one reading */
    enum feed_state state;
    GPtrArray *warnings; /* char *: sentences about the latest reading, not yet escaped */
    uint64_t interval;   /* between readings, just now */
    uint64_t due;        /* when to read next, on the monotonic clock */

    /* Private. */
    const struct borrowed *borrowed;
    uint64_t fixed_interval;
};

/* With `interval` 0, it reads once a second, or less often where reading is costly. */
MUST_CHECK struct error *feed_create(const struct borrowed *borrowed, uint64_t interval,
                                     struct feed **feed);
void feed_destroy(struct feed *feed);
DEFINE_SCOPED(feed)

/* If that fails, the last reading stands, and the state or a warning says why. */
void feed_read(struct feed *feed);
/* As it is now, where `state` is as of the last reading. */
enum feed_state feed_current_state(const struct feed *feed);
