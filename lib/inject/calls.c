#include "inject/calls.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "process/signal_frames.h"

#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define NO_FILE ((uint64_t)-1)

#define ADD(list, ...) add(list, (struct remote_call)REMOTE_CALL(__VA_ARGS__))

static struct remote_call *add(struct call_list *list, struct remote_call call)
{
    g_assert(list->count < MAX_CALLS);
    list->calls[list->count] = call;
    return &list->calls[list->count++];
}

void calls_map_area(struct call_list *list, uint64_t area)
{
    /* It is never writable: the host writes to it as a debugger does. */
    ADD(list, mmap, area, AREA_SIZE, PROT_READ | PROT_EXEC,
        MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, NO_FILE);
}

void calls_prepare_area(struct call_list *list, uint64_t area, uint64_t tables_size)
{
    ADD(list, mprotect, area + AREA_CONTROL, PAGE_BYTES, READ_WRITE);
    ADD(list, madvise, area + AREA_CONTROL, PAGE_BYTES, MADV_WIPEONFORK);
    ADD(list, mprotect, area + AREA_BINDINGS, AREA_SIZE - AREA_BINDINGS, READ_WRITE);
    ADD(list, mmap, 0, tables_size, READ_WRITE, ANONYMOUS, NO_FILE);
}

void calls_release_tables(struct call_list *list, uint64_t tables, uint64_t size)
{
    ADD(list, mmap, tables, size, READ_WRITE, ANONYMOUS | MAP_FIXED, NO_FILE);
}

void calls_share_tables(struct call_list *list, uint64_t area, const struct tables_plan *plan)
{
    enum {
        FIRST_ARGUMENT = 1 << 0,
        FILE_ARGUMENT = 1 << 4
    };
    uint64_t tables = plan->geometry.shared;
    calls_release_tables(list, tables, plan->size);
    /* The undo log's magic serves as the name. */
    ADD(list, memfd_create, area + AREA_UNDO_LOG, MFD_CLOEXEC | MFD_ALLOW_SEALING)->keeps_result =
        true;
    struct remote_call *share =
        ADD(list, mmap, tables, plan->shared_size, READ_WRITE, MAP_SHARED | MAP_FIXED, NO_FILE);
    share->kept_result_in = FILE_ARGUMENT;
    /* Until the host has sized the file, a thread that was held inside a hook would get SIGBUS. */
    share->needs_host = true;
    ADD(list, close, NO_FILE)->kept_result_in = FIRST_ARGUMENT;
    ADD(list, madvise, tables, plan->size, MADV_DONTDUMP);
    /* Huge pages would make every sparse table resident. Not all kernels have them. */
    ADD(list, madvise, tables, plan->size, MADV_NOHUGEPAGE)->may_fail = true;
}

void calls_wipe_tables(struct call_list *list, const struct table_group *group)
{
    ADD(list, madvise, group->private.start, group->private.end - group->private.start,
        MADV_DONTNEED);
    ADD(list, madvise, group->shared.start, group->shared.end - group->shared.start, MADV_REMOVE);
}

void calls_always_needed(struct call_list *list)
{
    ADD(list, rt_sigprocmask, SIG_SETMASK, 0, 0, sizeof(uint64_t));
    ADD(list, rt_sigprocmask, (uint64_t)-1, 0, 0, sizeof(uint64_t));
}

void calls_of_children(struct call_list *list, const struct agent_session *session)
{
    if (session->follows_children)
        ADD(list, getpid, 0);
    if (session->allows_children)
        calls_allow_tracing(list);
}

void calls_allow_tracing(struct call_list *list)
{
    ADD(list, prctl, PR_SET_PTRACER, PR_SET_PTRACER_ANY);
}

void calls_of_tracers(struct call_list *list, uint32_t tracers, uint64_t somewhere)
{
    if (tracers & TRACERS_OF_ALL_MODULES) {
        ADD(list, mprotect, somewhere, PAGE_BYTES, READ_WRITE);
        ADD(list, mprotect, somewhere, PAGE_BYTES, PROT_READ);
    }
    if (tracers & TRACER_CODE_PATCHES) {
        ADD(list, mprotect, somewhere, PAGE_BYTES, READ_WRITE | PROT_EXEC);
        ADD(list, mprotect, somewhere, PAGE_BYTES, PROT_READ | PROT_EXEC);
    }
    /* Most machines answer it without the kernel. */
    if (tracers & (TRACERS_OF_SOCKETS | TRACERS_OF_SQL | TRACER_GC_CALLS))
        ADD(list, clock_gettime, CLOCK_MONOTONIC);
    if (tracers & TRACER_PEAK_CLOCK)
        ADD(list, clock_gettime, CLOCK_REALTIME);
    if (tracers & TRACER_NATIVE)
        ADD(list, clock_gettime, CLOCK_BOOTTIME);
    if (tracers & TRACERS_OF_SOCKETS) {
        ADD(list, getpeername, NO_FILE);
        ADD(list, getsockname, NO_FILE);
    }
    if (tracers & TRACER_FD)
        ADD(list, readlink, 0);
    if (tracers & TRACER_GETRUSAGE)
        ADD(list, getrusage, RUSAGE_SELF);
    if (tracers & TRACER_RSS_GROWTH) {
        ADD(list, getrusage, RUSAGE_THREAD);
        ADD(list, openat, (uint64_t)AT_FDCWD, 0, STATM_FLAGS | O_CLOEXEC);
        ADD(list, fcntl, NO_FILE, F_GETFL);
        ADD(list, read, NO_FILE);
        ADD(list, close, NO_FILE);
    }
}

struct error *calls_run_in_area(struct hold *hold, uint64_t area, const struct call_list *list,
                                const struct routine *callback)
{
    struct routine routine = callback ? *callback : (struct routine){0};
    routine.calls = list->calls;
    routine.count = list->count;
    for (uint64_t place = area + AREA_ROUTINES; place < area + AREA_STUBS;
         place += ROUTINE_MAX_SIZE) {
        if (!hold_will_run(hold, place, place + ROUTINE_MAX_SIZE))
            return routine_run(hold, &routine, place);
    }
    return routine_unfinished_error(hold->process);
}

struct error *calls_check_finished(struct hold *hold, uint64_t area)
{
    if (hold_will_run(hold, area + AREA_ROUTINES, area + AREA_STUBS))
        return routine_unfinished_error(hold->process);
    return NULL;
}
