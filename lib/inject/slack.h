/*
 * The bytes between the end of a module's code and the end of that page are executable and unused.
 * The first routine, which maps the resident area, runs there.
 */
#pragma once

#include "process/modules.h"
#include "process/remote_call.h"

#define SLACK_SIZE 256

struct slack {
    uint64_t address;
    uint8_t original[SLACK_SIZE];
};

/* Gives a few struct slack, the program's first. */
GArray *slacks_find(const struct process *process, const GArray *modules);
/* Whether a memprof that was killed left a routine in one. */
bool slacks_need_restoring(const struct process *process, const GArray *slacks);
/* ERROR_AGAIN while a thread is still in one. */
MUST_CHECK struct error *slacks_restore(struct hold *hold, const GArray *slacks);
MUST_CHECK struct error *slacks_run(struct hold *hold, const GArray *slacks,
                                    const struct routine *routine);
/* Without a hold: fails as slacks_restore() would, and as slacks_run() would if `needs_one`. */
MUST_CHECK struct error *slacks_foresee(const struct process *process, const GArray *slacks,
                                        bool needs_one);
