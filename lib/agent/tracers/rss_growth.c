/*
 * The RSS is the whole process's, but a page becomes resident through one thread's page fault. So
 * a thread is charged for growth only up to its own faults, and the rest waits for the thread that
 * caused it. A thread without faults, as most are in a warm server, costs one system call.
 */
#include "agent/tracers/rss_growth.h"

#include <linux/fcntl.h>
#include <linux/resource.h>

#include "agent/tracers/slice.h"

#define MAX_UNUSED_DESCRIPTORS 1024

/* The present RSS or, where /proc is not mounted, its peak. */
static uint64_t resident_bytes(const struct rusage *usage)
{
    char text[48];
    __atomic_fetch_add(&trace_scratch()->statm_opens, 1, __ATOMIC_SEQ_CST);
    int64_t fd = arch_system_call(__NR_openat, (uint64_t)AT_FDCWD, (uint64_t) "/proc/self/statm",
                                  STATM_FLAGS | O_CLOEXEC);
    int64_t length = fd < 0 ? 0 : arch_system_call(__NR_read, fd, (uint64_t)text, sizeof(text));
    if (fd >= 0)
        arch_system_call(__NR_close, fd, 0, 0);
    __atomic_fetch_add(&trace_scratch()->statm_closes, 1, __ATOMIC_SEQ_CST);
    struct slice fields = {text, length > 0 ? (uint32_t)length : 0};
    slice_take_word(&fields);
    int64_t pages = slice_number(slice_take_word(&fields), 10);
    return pages > 0 ? (uint64_t)pages * PAGE_BYTES : (uint64_t)usage->ru_maxrss * 1024;
}

/* open() took the lowest free number, so below it only those are free that were closed since. */
static void close_inherited(uint32_t count)
{
    for (uint64_t fd = 0, unused = 0; count && unused < MAX_UNUSED_DESCRIPTORS; fd++) {
        int64_t flags = arch_system_call(__NR_fcntl, fd, F_GETFL, 0);
        unused += flags < 0;
        if (flags >= 0 && (flags & (O_ACCMODE | STATM_FLAGS)) == STATM_FLAGS) {
            arch_system_call(__NR_close, fd, 0, 0);
            count--;
        }
    }
}

/*
 * A thread that forks while another reads the RSS would leave the child with that descriptor for
 * ever. Its number may not be stored yet, so the child finds it by its flags.
 */
void rss_growth_on_fork(struct hooked_call *call)
{
    /* The child's control page is wiped, but it has a copy of the scratch page. */
    const struct trace_scratch *scratch = trace_scratch();
    uint32_t closes = ATOMIC_LOAD(scratch->statm_closes);
    if (!tracing(TRACER_RSS_GROWTH))
        return;
    call_original(call);
    if ((int)call->result == 0)
        close_inherited(scratch->statm_opens - closes);
}

uint64_t rss_growth_of(struct thread_state *thread)
{
    struct rusage usage = {0};
    if (!tracing(TRACER_RSS_GROWTH) ||
        arch_system_call(__NR_getrusage, RUSAGE_THREAD, (uint64_t)&usage, 0) != 0)
        return 0;
    uint64_t faults = usage.ru_minflt + usage.ru_majflt;
    /* A new thread can have the address of one that ended, and so its state. */
    uint64_t own = faults - (faults < thread->page_faults ? 0 : thread->page_faults);
    thread->page_faults = faults;
    /* A collection can lower the RSS, which would hide the next growth if it went unnoticed. */
    uint64_t collections = trace_header()->gc.minor + trace_header()->gc.major;
    if (!own && collections == trace_scratch()->rss_collections)
        return 0;
    trace_scratch()->rss_collections = collections;

    uint64_t rss = resident_bytes(&usage);
    uint64_t *billed = &trace_scratch()->rss_billed;
    uint64_t before = ATOMIC_LOAD(*billed);
    if (!before || rss <= before) {
        ATOMIC_STORE(*billed, rss);
        return 0;
    }
    uint64_t growth = rss - before < own * PAGE_BYTES ? rss - before : own * PAGE_BYTES;
    return ATOMIC_SWAP_IF(*billed, &before, before + growth) ? growth : 0;
}
