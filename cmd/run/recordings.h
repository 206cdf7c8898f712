/* The recordings of one `memprof run`, and the profile that they end in. */
#pragma once

#include "recording/attach.h"

struct run_recordings {
    struct attach_request request;
    pid_t program;
    /* The program's latest Ruby. Until it has one, the first descendant that is Ruby stands in. */
    struct recording *main;
    GPtrArray *former_mains; /* struct recording *, with --children; or NULL */
    bool failed;
};

/*
 * For a process that is stopped at the end of its loading or, if `is_late`, at some later point.
 * Fails with ERROR_NOT_RUBY for any other program.
 */
MUST_CHECK struct error *run_record(struct run_recordings *run, pid_t pid, bool is_late);
/* Once the program has ended: completes the profile, says where it is, and frees the rest. */
void run_recordings_finish(struct run_recordings *run, const char *command, bool wants_gc);
