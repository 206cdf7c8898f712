/*
 * A forked child that makes one profile. It has the server's rights, since it reads the targets,
 * but a low priority and limits on its time and memory. All its memory goes back when it ends.
 */
#pragma once

#include <sys/types.h>

#include "base/scope.h"
#include "serve/protocol.h"

struct profile_job {
    struct request request;
    pid_t pid;
    int done_fd;    /* becomes readable when it ends */
    int body_fd;    /* the profile, or the text of an error */
    int history_fd; /* what the next job with the same `pid` needs, unless this is a difference */
};

/* The body of a reply that refuses a request. The caller frees it. */
char *refusal_body(const struct error *error);

/* `processes` are struct served_process. `history_fd` is that of an earlier job, or -1. */
MUST_CHECK struct error *profile_job_start(const struct request *request, const GArray *processes,
                                           int history_fd, struct profile_job **job);
/* Once it is done. An error means that `body_fd` has nothing to serve. */
MUST_CHECK struct error *profile_job_finish(struct profile_job *job, enum reply_status *status,
                                            uint64_t *cpu_time);
/* Kills it if it still runs. */
void profile_job_destroy(struct profile_job *job);
DEFINE_SCOPED(profile_job)
