/*
 * Makes a held thread run system calls. They run as one routine that ends by restoring the thread,
 * so if memprof dies part way, the rest still runs and nothing leaks. The target can rewrite that
 * code, so each stop is checked, and a thread that strays is let go with nothing written to it.
 */
#pragma once

#include "process/hold.h"

#define ROUTINE_MAX_SIZE 1024

struct routine {
    const struct remote_call *calls;
    size_t count;
    /* Optional: told each result, while the thread waits before the next call. */
    void (*on_result)(void *context, size_t index, int64_t result);
    void *context;
};

/* Whether it asks for executable memory. */
bool call_maps_code(const struct remote_call *call);
/* The thread that routines run on. */
const struct held_thread *hold_runner(const struct hold *hold);
size_t routine_size(const struct hold *hold, const struct routine *routine);
/*
 * Writes the routine to executable memory at `address`, where no thread may be, and runs it. The
 * first call that fails gives the error, but the others are made all the same.
 */
MUST_CHECK struct error *routine_run(struct hold *hold, const struct routine *routine,
                                     uint64_t address);
/* ERROR_AGAIN, for a thread that is in a routine which no memprof traces any more. */
MUST_CHECK struct error *routine_unfinished_error(const struct process *process);
