#include "maps/advice.h"

#include "ruby/versions.h"

#define FIRST_WITH_WARMUP 303
#define FIRST_WITH_MAPPED_PAGES 301

const char *malloc_trimmer(const struct address_space *space)
{
    if (!malloc_is_glibc(&space->malloc))
        return "starting with MALLOC_CONF=background_thread:true,dirty_decay_ms:1000";
    return version_series(space->vm->version) >= FIRST_WITH_WARMUP
               ? "calling malloc_trim(0), as Process.warmup does,"
               : "calling malloc_trim(0), through Fiddle or a gem,";
}

const char *malloc_prevention(const struct address_space *space)
{
    /* One entry of `arenas` is no arena: it stands for the blocks that malloc took with mmap. */
    return malloc_is_glibc(&space->malloc) && space->malloc.arenas->len > 3
               ? "Starting with MALLOC_ARENA_MAX=2 lets the threads reuse each other's free space."
               : "It is left from a peak, which working in smaller batches would lower.";
}

const char *ruby_heap_remedy(const char *ruby_version)
{
    int series = version_series(ruby_version);
    if (series >= FIRST_WITH_WARMUP)
        return "Process.warmup, which stops the process for a full GC, gives most of it back.";
    if (series >= FIRST_WITH_MAPPED_PAGES)
        return "GC.compact and then a few full GCs give much of it back.";
    return "This Ruby keeps the memory even after a compaction, so lower the peak that caused it "
           "by working in smaller batches.";
}
