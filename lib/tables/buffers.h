/* Decodes the bytes that the agent has counted; see abi/buffers.h. */
#pragma once

#include "tables/source.h"

struct buffers_copy {
    struct buffer_totals totals;
    GArray *tallies; /* struct buffer_tally */
};

/* Figures are in the row's own weighting. Only an exact row has the last three. */
struct row_bytes {
    uint64_t allocated; /* slots and buffers */
    uint64_t live;      /* in buffers from malloc(), garbage included; small ones are estimated */
    uint64_t at_peak;   /* the same at the moment of buffers_peak() */
    uint64_t sampled;   /* for its stack alone: small buffers whose bytes other rows have */
};

struct buffers_peak {
    uint64_t bytes; /* 0 if no buffer was followed in this window */
    uint64_t live;
    uint64_t at; /* nanoseconds since the window began */
    bool has_time;
    bool is_partial; /* some buffers had no room to be followed */
};

/* The moment at which the buffers that were allocated in this window took most. */
struct buffers_peak buffers_peak(const struct agent_shared *header);

MUST_CHECK struct error *buffers_read(const struct table_source *source, struct buffers_copy *copy);
void buffers_copy_clear(struct buffers_copy *copy);
/* `row` is the one at `index`. It may have an object more than it says; see `uncounted_row`. */
struct row_bytes buffers_of_row(const struct buffers_copy *copy, uint32_t index,
                                const struct agent_row *row, struct row_sums sums);
