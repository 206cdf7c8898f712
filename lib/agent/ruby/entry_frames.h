/*
 * Which request, job or task a stack is for. The frames of a framework's dispatcher are the same
 * for all of them, and the action's own frame is gone while its view renders. So a stack gets an
 * extra frame after such a dispatcher, which names what its `self` is working on.
 */
#pragma once

#include "agent/core/agent.h"

/* The FRAME_RUNS_ flag of a frame that has been described up to its owner, or 0. */
uint32_t dispatcher_flag(uint64_t control_frame, const struct agent_frame *frame);
/* For a frame with that flag: a hash that changes whenever entry_frame() would. */
uint64_t entry_signature(uint64_t control_frame, uint32_t flag);
/* The index of the frame to add after it, or 0 if there is none to add or no room for it. */
uint32_t entry_frame(uint64_t control_frame, const struct agent_frame *dispatcher);
