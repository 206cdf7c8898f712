/*
 * A lane has one user at a time, so counting in it takes no lock. A Ractor owns one for the whole
 * recording, since only one of its threads runs at once. Any other user takes one for a moment.
 */
#pragma once

#include "agent/core/agent.h"

#define ONLY_RACTOR 1

/* The lane is temporary if `ractor` is 0 or there are many. LANE_SHARED if all are in use. */
uint32_t lane_enter(uint64_t ractor);
void lane_leave(uint32_t index);
/* A random number from 1 to `max`, which has at most 32 bits. */
uint64_t lane_draw(struct lane *lane, uint64_t max);

struct lane_events {
    bool sample;     /* this allocation gets a stack or, under --sample, is the one recorded */
    bool check;      /* it is time to compare with the VM's count */
    bool is_thinned; /* the sample stands for STACK_THINNING times as many objects */
};

/* Counts one allocation and says what is due. */
struct lane_events lane_advance(uint32_t index);
