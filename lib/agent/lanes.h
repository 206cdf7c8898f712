/* A lane belongs to one Ractor, so whoever uses it already holds that Ractor's lock. */
#pragma once

#include "agent/agent.h"

/* Finds or starts the lane of `owner`, which is not 0. */
uint32_t lane_of(uint64_t owner);

struct lane_events {
    bool sample; /* this allocation gets a stack or, under --sample, is the one recorded */
    bool check;  /* it is time to compare with the VM's count */
};

/* Counts one allocation and says what is due. */
struct lane_events lane_advance(uint32_t index);
