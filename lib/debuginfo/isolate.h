/*
 * Runs code that bad input may crash, hang or take over in a child process. The child can compute,
 * allocate and read the files that it is given, and nothing else: see confine.h.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* ASan reserves terabytes of address space, so no limit on that can work with it. */
#if defined(__SANITIZE_ADDRESS__)
#define ISOLATE_LIMITS_MEMORY 0
#elif defined(__has_feature)
#define ISOLATE_LIMITS_MEMORY !__has_feature(address_sanitizer)
#else
#define ISOLATE_LIMITS_MEMORY 1
#endif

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
