/* Chooses the rows for a buffer's bytes, in any case that the fast path leaves. */
#pragma once

#include "agent/buffers/owners.h"

struct bill {
    uint64_t recording_id;
    uint32_t wipes;
    uint32_t lane;
    uint32_t row;    /* 0 if there was no room */
    uint32_t tally;  /* to follow the buffer in, or 0 */
    uint64_t bytes;  /* for the row */
    uint64_t weight; /* for what is live; 0 if the buffer is neither large nor sampled */
    bool is_sample;  /* the weight also stands for bytes that rows without a stack have */
};

/* Call it before the allocator: realloc() may free memory that naming a frame reads. */
struct bill bill_prepare(struct buffer_request request);
/* Once the allocator has succeeded. False if the recording or its tables are no longer the same. */
bool bill_settle(const struct bill *bill);
/* Takes a small buffer off a countdown, and says whether it holds a sampling point. */
bool countdown_passes_point(uint64_t *countdown, uint32_t lane, uint64_t growth);
