#pragma once

#include "agent/core/agent.h"

/*
 * Compares what the offsets give with what Ruby's API says, without trusting any pointer. Sets
 * `frame_access` to ACCESS_API on a mismatch, and to ACCESS_DIRECT after enough matches. Returns
 * whether the frames can be read directly for the allocation in hand.
 */
bool layout_check(void);
/* The current context if its offsets are known and lead to readable memory. It reads no object. */
uint64_t layout_sound_context(void);
/* The line of the nearest Ruby frame. If Ruby's API disagrees, the offsets are given up. */
int layout_checked_line(uint64_t frame, bool at_pc);
