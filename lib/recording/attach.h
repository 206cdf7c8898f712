/* Starts recordings. */
#pragma once

#include "inject/plan.h"
#include "recording/store.h"

struct attach_request {
    struct recording_options options;
    uint64_t duration;  /* unless 0, it sets the deadline once recording has begun */
    const char *output; /* or NULL */
    uint64_t id;        /* or 0 for a new one */
    uint64_t master;
    struct check_in check_in;  /* of a child, with its parent */
    bool may_lack_allocators;  /* see struct plan */
    bool skips_buffers;        /* allocated bytes are then not known, which is cheaper */
    uint64_t unobserved_since; /* after boot: when this process should first have been seen, or 0 */
    int *shared_fd; /* unless NULL, no keeper is started, and this is set to the shared tables */
};

/* On failure nothing is recording. On success the process is left locked. */
MUST_CHECK struct error *recording_attach(struct process *process,
                                          const struct attach_request *request,
                                          struct recording **recording);
/* The same, after plan_create() on a process that no other memprof can have changed since. */
MUST_CHECK struct error *recording_attach_planned(struct plan *plan,
                                                  const struct attach_request *request,
                                                  struct recording **recording);
/*
 * Completes the plan, and fails as recording_attach_planned() would with no output file and no
 * `may_lack_allocators`. It changes nothing; see inject_check().
 */
MUST_CHECK struct error *recording_check_attach(struct plan *plan,
                                                const struct attach_request *request,
                                                bool *seccomp_undecided);
