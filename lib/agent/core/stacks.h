#pragma once

#include "agent/core/agent.h"

/* Both return the innermost node of the current Fiber's stack, STACK_LOST or STACK_EMPTY. */
uint32_t stack_from_frames(uint32_t lane, uint64_t context, VALUE subject);
uint32_t stack_from_api(uint32_t lane);
/* The root of every stack that was cut. */
uint32_t truncation_node(void);

#define FRAME_HIDDEN 0xffffffffU

/*
 * One control frame's index in TABLE_FRAMES, 0 if there is no room, or FRAME_HIDDEN. In LANE_SHARED
 * it reads only what never changes, which leaves out the method's class.
 */
uint32_t stack_frame_index(uint32_t lane, uint64_t frame);
