/* Chooses the resident area for an attach, and makes one if none will do. */
#pragma once

#include "inject/calls.h"
#include "inject/plan.h"

/* An area that is there, or a place for one, with the code built for that address. */
struct placement {
    struct area *area; /* owned by the plan; NULL if it is yet to be mapped */
    uint64_t address;
    struct hook_code *code;
    uint64_t fingerprint;
};

/* Gives struct placement: the areas that can be used again, and then a new place. Never none. */
MUST_CHECK struct error *placements_list(const struct plan *plan, uint64_t max_memory,
                                         uint32_t sample, GArray **placements);
MUST_CHECK struct error *placement_choose(struct hold *hold, const GArray *placements,
                                          const struct placement **chosen);
/*
 * Maps and fills whatever is missing, up to the control page's configuration. An error with
 * EINPROGRESS means that the rest of `area` is left for another hold, to keep this one short.
 */
MUST_CHECK struct error *placement_prepare(struct hold *hold, const struct plan *plan,
                                           const struct placement *placement, const GArray *slacks,
                                           uint64_t max_memory, struct area *area);
