/*
 * A seccomp filter can kill a process for a call that memprof makes it run. With CAP_SYS_ADMIN the
 * filter can be read and evaluated. Otherwise, if memprof seems to run under the same one, as in a
 * container, a throwaway child tries the calls.
 */
#pragma once

#include "process/hold.h"

struct seccomp_check {
    const struct remote_call *calls;
    size_t count;
    bool filtered;      /* some thread has a filter */
    bool tried_by_twin; /* it looks like memprof's own, under which the calls are allowed */
};

/* The part that needs no hold. Fails if the calls are refused, or there is no way to tell. */
MUST_CHECK struct error *seccomp_check_begin(const struct process *process,
                                             const struct remote_call *calls, size_t count,
                                             struct seccomp_check *check);
/* Fails unless `thread` is known to be allowed the calls. A check that was never begun passes. */
MUST_CHECK struct error *seccomp_check_thread(const struct seccomp_check *check,
                                              const struct process *process, pid_t thread);
/*
 * The same without a hold, and for all threads, since any may be the one that a hold chooses. It
 * stops one thread for each different number of filters, for a moment.
 */
MUST_CHECK struct error *seccomp_check_process(const struct seccomp_check *check,
                                               struct process *process);
/* Whether memprof's own filter, if it has one, allows the call. A throwaway child tries it. */
bool seccomp_allows_own_call(const struct remote_call *call);
