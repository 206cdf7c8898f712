#pragma once

#include "agent/core/agent.h"

/* This thread's C and Ruby frames in call order: the innermost node, STACK_LOST or STACK_EMPTY. */
uint32_t mixed_stack_take(uint32_t *frame_count);
/* For a thread that is about to release the GVL, without which it cannot name its Ruby frames. */
void mixed_stack_name_ahead(void);
