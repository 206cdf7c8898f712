/*
 * Work in a forked child, which holds none of the watch's descriptors and gives way if memory runs
 * short. Its crash or its OOM kill is only an error.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/scope.h"

/* What the work hands back. It starts with NULL and -1. */
struct job_result {
    char *text;
    int fd;
    uint64_t cpu_time; /* set by job_finish() */
};
void job_result_clear(struct job_result *result);
#define SCOPED_JOB_RESULT __attribute__((cleanup(job_result_clear))) struct job_result

typedef struct error *job_fn(const void *context, struct job_result *result);

struct job {
    pid_t pid; /* 0 if there is none */
    int fd;    /* readable once job_finish() will not block */
};

MUST_CHECK struct error *job_start(struct job *job, job_fn *work, const void *context);
bool job_is_done(const struct job *job);
/* Waits for it, and gives its error. */
MUST_CHECK struct error *job_finish(struct job *job, struct job_result *result);
/* Does nothing if there is no job. */
void job_kill(struct job *job);
