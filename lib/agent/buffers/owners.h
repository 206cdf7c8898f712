/* Finds the object that a buffer is for. Only the holder of the GVL may call these. */
#pragma once

#include "agent/core/agent.h"

/* A buffer that is about to be allocated, or to grow. */
struct buffer_request {
    uint64_t size;
    uint64_t growth;    /* the part of `size` that is not counted yet */
    uint64_t old_block; /* or 0 */
    bool has_point;     /* it is already known to be a sample */
};

/* Where the thread that asks for a buffer is. */
struct buffer_site {
    uint32_t lane;
    bool is_at_latest; /* the lane's latest object was made here, and nothing has been since */
    uint64_t context;  /* 0 if frames cannot be read */
};

/* The row that the shadow has for an object of this lane and window, or 0. */
uint32_t recorded_row(VALUE object, uint32_t lane);
/* The buffer of a String or an Array, or 0 if it has none or shares another's. */
uint64_t own_buffer(VALUE object);
/* The object whose instance variable the innermost frame is setting, or 0. */
VALUE owner_of_variables(uint64_t context);
/* The lane's latest object if it owns the buffer, which replaces `old_block` or is new; else 0. */
VALUE owner_among_latest(const struct buffer_site *site, uint64_t old_block);
/* Under --sample, the row for the class of such an object and this line, or 0. */
uint32_t owner_row_here(const struct buffer_site *site, VALUE owner);
/* Like owner_among_latest(), but it takes the time to look further. */
VALUE owner_of_large_buffer(const struct buffer_site *site, const struct buffer_request *request);
/*
 * Moves the object to an exact row with this stack, unless it is in one, so that sums by stack have
 * what it retains. Returns its row, or 0.
 */
uint32_t owner_adopt(const struct buffer_site *site, VALUE owner, uint32_t stack);
