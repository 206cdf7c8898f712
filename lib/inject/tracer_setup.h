/* The steps of an installation that depend on which tracers are on, in their order. */
#pragma once

#include "inject/calls.h"
#include "inject/install.h"
#include "process/seccomp.h"

struct agent_calls {
    struct call_list list;
    struct seccomp_check check;
};

struct tracer_setup {
    const struct ruby_vm *vm;          /* not owned */
    struct installation *installation; /* not owned */
    struct agent_calls needed;
    /* The agent does without a group that a seccomp filter might refuse. */
    struct agent_calls optional[2];
    struct import_plan imports;
    GArray *native_modules; /* NULL without --native */
};

/* Only reads. */
MUST_CHECK struct error *tracer_setup_create(const struct ruby_vm *vm,
                                             struct installation *installation,
                                             struct tracer_setup **setup);
/* Before anything changes: checks every thread's seccomp filter, since the agent runs on all. */
MUST_CHECK struct error *tracer_setup_check(struct tracer_setup *setup, const struct hold *hold);
/* Just before the gate opens. */
MUST_CHECK struct error *tracer_setup_apply(struct tracer_setup *setup, const struct hold *hold,
                                            uint64_t area);
/* After the hold: has the agent hook whatever was loaded since the modules were listed. */
void tracer_setup_catch_up(const struct tracer_setup *setup);
void tracer_setup_destroy(struct tracer_setup *setup);
DEFINE_SCOPED(tracer_setup)
