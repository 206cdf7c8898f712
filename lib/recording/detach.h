/* Ends recordings. */
#pragma once

#include "recording/store.h"

struct detach_request {
    const char *output; /* in place of the recording's own, or NULL */
    bool ignore_seccomp;
    uint64_t only_id; /* unless 0, any other recording is left alone */
};

struct detach_result {
    char *saved;        /* where the profile is; NULL if there were only leftovers to remove */
    unsigned children;  /* that were detached too */
    GPtrArray *notices; /* char *: sentences for the user */
};

/*
 * Counts once more, stops recording, saves, and restores the target. If the profile cannot be saved
 * anywhere, the code is still restored but the tables stay, for another try.
 */
MUST_CHECK struct error *recording_detach(pid_t pid, const struct detach_request *request,
                                          struct detach_result *result);
void detach_result_clear(struct detach_result *result);
/* The same for this recording alone, for a caller with no use for the result. */
MUST_CHECK struct error *recording_detach_by_id(pid_t pid, uint64_t id);
