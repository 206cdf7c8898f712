/* Finds the row for what a thread allocates where it is now. */
#pragma once

#include "agent/core/cache.h"
#include "agent/ruby/frames.h"

/* The subject of a buffer that belongs to no new object. No Ruby has this kind of object. */
#define KIND_BUFFER IMEMO_KIND(15)
#define BUFFER_CLASS_NAME "(buffer)"
/* Stands for site_position() where frames cannot be read. */
#define UNREAD_POSITION 1
#define MAX_CALL_BYTES (3 * sizeof(VALUE))

/* One pc can stand for a call and for the literal after it; see allocates_at_pc(). */
static ALWAYS_INLINE uint64_t site_position(uint64_t context, uint64_t frame)
{
    return frame_pc(frame) + (frame == innermost_frame(context));
}

/* Each size of slot has a row of its own, so that the bytes of slots need no counting. */
static ALWAYS_INLINE struct cache_key site_key(uint64_t context, uint64_t frame, VALUE subject,
                                               uint32_t sized_slot)
{
    return (struct cache_key){site_position(context, frame) | (uint64_t)sized_slot << ADDRESS_BITS,
                              frame_iseq(frame), subject};
}

/* Whether the lane's latest object was made by this instruction, or is this C method's receiver. */
static ALWAYS_INLINE bool is_at_latest_object(uint32_t lane, uint64_t context, uint64_t frame)
{
    uint64_t innermost = innermost_frame(context);
    uint64_t position = scratch()->lanes[lane].latest_position;
    if (position == site_position(context, frame))
        return true;
    /* From Ruby 4.0, `new` allocates in one instruction and calls `initialize` in the next. */
    return innermost != frame && frame_pc(frame) - position < MAX_CALL_BYTES &&
           word_at(innermost + VM.layout.frame_self) == shared()->lanes[lane].latest_object;
}

/* The current context if its frames can be read directly, else 0. The caller has the GVL. */
uint64_t readable_context(void);
uint32_t enter_lane(VALUE subject, uint64_t context);
/* Returns 0 if there is no room. `sized_slot` is from sized_slot_of(). */
uint32_t find_row(uint32_t lane, uint64_t context, VALUE subject, uint32_t sized_slot,
                  bool *missed);
