/*
 * Finds out how a target ended, although memprof is not its parent. Linux 6.15 and later tell
 * whoever has a pidfd. Earlier kernels show the status only until the parent has collected it.
 */
#pragma once

#include "profile/profile.h"
#include "recording/store.h"

struct ending {
    enum ended_by by;
    uint32_t signal;
    uint32_t exit_status; /* 0 if it is not known */
};

struct end_watch;

/* `process` is NULL if the target has gone already. */
struct end_watch *end_watch_create(const struct recording *recording,
                                   const struct process *process);
void end_watch_destroy(struct end_watch *watch);
DEFINE_SCOPED(end_watch)

/* Becomes readable when the target ends; -1 on a kernel without pidfds. */
int end_watch_fd(const struct end_watch *watch);
/* To be called about once a second, so that an earlier OOM kill is not taken for the target's. */
void end_watch_poll(struct end_watch *watch);
/* For when the recorded program has gone. `vm_exited` says that Ruby shut down in good order. */
struct ending end_watch_verdict(const struct end_watch *watch, bool vm_exited);

/*
 * A keeper that shares the target's control group is the OOM killer's first choice. While the
 * target is about to fill that group, it leaves a note from which a report can tell what followed.
 */
void end_watch_expect_oom(struct end_watch *watch, bool is_expected);
/* For a target that has gone, and whose keeper did not see that. */
struct ending ending_without_keeper(const struct recording *recording);
