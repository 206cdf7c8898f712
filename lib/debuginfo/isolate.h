/*
 * Runs code that bad input may crash, hang or take over in a child process. The child can compute,
 * allocate and read the files that it is given, and nothing else: see confine.h.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

struct isolated_job {
    /* Runs in the child. Of all that it changes, only `result` comes back. */
    void (*run)(void *context, void *result);
    void *context;
    size_t result_size;
    uint64_t time_limit;
    uint64_t memory_limit; /* bytes of address space beyond what the caller has */
    const int *files;      /* the descriptors that stay open; a -1 among them is ignored */
    size_t file_count;
};

/*
 * Leaves no child behind and reaps no other. A job that bad input has subverted may put any bytes
 * in `result`. An error reads as the end of a sentence about the job: "crashed", "took too long".
 */
MUST_CHECK struct error *isolate_run(const struct isolated_job *job, void *result);
