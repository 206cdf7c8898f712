/* Names this thread's Ruby frames for a native stack, with or without the GVL. */
#pragma once

#include "agent/core/agent.h"

/* A frame that has no name yet, and cannot be given one now. */
#define FRAME_UNKNOWN 0xfffffffeU

struct ruby_frames {
    uint64_t next; /* the innermost that has not been taken */
    uint64_t end;
    uint32_t lane; /* LANE_SHARED if this thread may not use the Ractor's */
    bool reads_objects;
};

/* `context` is from running_context(). With 0 there are no frames. */
struct ruby_frames ruby_frames_begin(uint64_t context);
void ruby_frames_finish(const struct ruby_frames *frames);
/* Moves on, and gives an index in TABLE_FRAMES, 0 for no room, FRAME_HIDDEN or FRAME_UNKNOWN. */
uint32_t ruby_frames_take(struct ruby_frames *frames);
/* Whether `frame` is that of a C method which `function` implements. */
bool ruby_frame_calls(const struct ruby_frames *frames, uint64_t frame, uint64_t function);
/* Names all frames now, for the samples that follow once this thread has released the GVL. */
void ruby_frames_name_ahead(uint64_t context);
