/* Attaches to the candidates, one at a time. If it cannot attach to one, it says why once. */
#pragma once

#include "base/cpu_budget.h"
#include "watch/discovery.h"
#include "watch/job.h"

struct attaching {
    struct job job;

    /* Private. */
    struct process *process; /* claimed, while the job runs */
    uint64_t id;
    struct cpu_budget budget;
    bool is_rationed;
};

void attaching_init(struct attaching *attaching);
void attaching_step(struct attaching *attaching, struct watch *watch, struct discovery *discovery);
/* Waits for the attach that is under way, if any. */
void attaching_finish(struct attaching *attaching, struct watch *watch,
                      struct discovery *discovery);
