/*
 * An analysis in a file, for `memprof watch`, which shows it later and in another process. Only the
 * largest holders are kept, and only this version of memprof reads it.
 */
#pragma once

#include "heap/leaks.h"

struct saved_leaks {
    struct leaks *leaks;
    GPtrArray *warnings; /* char * */
    uint64_t at;         /* since the Unix epoch */
};

MUST_CHECK struct error *saved_leaks_write(uint64_t recording_id, const struct leaks *leaks,
                                           const GPtrArray *warnings);
/* NULL if there is none, or it is damaged. */
struct saved_leaks *saved_leaks_read(uint64_t recording_id);
void saved_leaks_destroy(struct saved_leaks *saved);
DEFINE_SCOPED(saved_leaks)
