#include "agent/core/lanes.h"

#define MAX_CHECK_INTERVAL 4096
/* The interval if nothing is sampled, or everything is: neither needs the slow path. */
#define NEVER (UINT64_MAX / 2)

uint64_t lane_draw(struct lane *lane, uint64_t max)
{
    lane->random = lane->random * 6364136223846793005U + 1442695040888963407U;
    return 1 + ((lane->random >> 32) * max >> 32);
}

/* Intervals are random, so that no period in the application can line up with them. */
static uint64_t draw_interval(struct lane *lane)
{
    uint64_t mean = control.sample > 1 ? control.sample : control.stacks;
    uint64_t factor = lane->is_thinned ? STACK_THINNING : 1;
    return mean > 1 ? lane_draw(lane, 2 * mean * factor - 1) : NEVER;
}

static uint32_t start_if_new(uint32_t index)
{
    struct lane *lane = &scratch()->lanes[index];
    if (lane->next_sample)
        return index;
    lane->random = shared()->session.id + index * 0x9e3779b97f4a7c15U;
    /* Start as if in mid-interval. What is left of one is distributed like the shorter of two. */
    uint64_t first = draw_interval(lane);
    uint64_t second = draw_interval(lane);
    lane->next_sample = first < second ? first : second;
    /* Lanes are taken in order, so those in use are the first `lanes_used`. */
    ATOMIC_ADD(shared()->lanes_used, 1);
    return index;
}

/* Marks an owner that is a thread. A Ractor's address is aligned, so it never has this bit. */
#define TEMPORARY 2

static uint64_t temporary_owner(void)
{
    return arch_thread_pointer() | TEMPORARY;
}

uint32_t lane_enter(uint64_t ractor)
{
    /* The agent does not see a Ractor end and cannot free its lane, so Ractors get only half. */
    uint32_t ownable = (GEOMETRY.lane_capacity + 1) / 2;
    for (uint32_t index = 0; index < GEOMETRY.lane_capacity; index++) {
        struct lane *lane = &scratch()->lanes[index];
        uint64_t user = ractor && index < ownable ? ractor : temporary_owner();
        uint64_t present = ATOMIC_LOAD(lane->owner);
        if (present == user || (!present && ATOMIC_SWAP_IF(lane->owner, &present, user)))
            return start_if_new(index);
        if ((ractor || present & TEMPORARY) && (!shared()->parallel || control.skips_unsampled))
            note_parallel();
    }
    return LANE_SHARED;
}

void lane_leave(uint32_t index)
{
    struct lane *lane = &scratch()->lanes[index];
    if (lane->owner == temporary_owner())
        ATOMIC_STORE(lane->owner, 0);
}

static struct lane_events advance_shared_lane(void)
{
    uint64_t seen = ATOMIC_ADD(shared()->lanes[LANE_SHARED].seen, 1);
    uint64_t mixed = (seen + shared()->session.id) * 0xbf58476d1ce4e5b9U;
    uint32_t mean = control.sample > 1 ? control.sample : control.stacks;
    return (struct lane_events){.sample = mean && hash_mix(mixed ^ mixed >> 27) % mean == 0,
                                .check = seen % MAX_CHECK_INTERVAL == 0};
}

struct lane_events lane_advance(uint32_t index)
{
    if (index == LANE_SHARED)
        return advance_shared_lane();

    struct lane *lane = &scratch()->lanes[index];
    uint64_t seen = ++shared()->lanes[index].seen;
    struct lane_events due = {seen >= lane->next_sample, seen >= lane->next_check,
                              lane->is_thinned};
    if (due.sample) {
        uint64_t dense =
            shared()->window.seen_before + (uint64_t)control.stacks * STACKS_BEFORE_THINNING;
        lane->is_thinned = shared()->session.thins_stacks && seen >= dense;
        lane->next_sample = seen + draw_interval(lane);
    }
    due.sample |= control.stacks == 1;
    /* Checks are frequent at first, so that a short recording is checked nearly to its end. */
    if (due.check) {
        uint64_t interval = seen / 16 + 1;
        lane->next_check = seen + (interval < MAX_CHECK_INTERVAL ? interval : MAX_CHECK_INTERVAL);
    }
    shared()->lanes[index].next_event =
        lane->next_sample < lane->next_check ? lane->next_sample : lane->next_check;
    return due;
}
