#include "snapshot/safe_point.h"

#include "arch_copy.h"
#include "base/clock.h"
#include "process/memory.h"
#include "snapshot/copy_control.h"
#include "snapshot/copy_run.h"

/* A thread that computes for longer than this is taken not to be changing the heap. */
#define RUN_TIME MILLISECONDS(50)
#define RUN_SLICE MILLISECONDS(2)
#define GC_TIME SECONDS(60)

struct breakpoint {
    uint64_t address;
    uint8_t original;
};

struct search {
    struct copy *copy;
    const struct safe_point_request *request;
    struct saved_thread *main;
    GArray *breakpoints;
};

static struct error *unsafe_moment(const struct search *search, const char *why)
{
    return error_of_kind(ERROR_AGAIN, "cannot take a snapshot of process %d: %s",
                         search->copy->original->pid, why);
}

static struct error *set_breakpoint(struct search *search, uint64_t address)
{
    struct breakpoint breakpoint = {.address = address};
    TRY(process_read(search->copy->process, address, &breakpoint.original, 1));
    g_array_append_val(search->breakpoints, breakpoint);
    return process_write(search->copy->process, address, &arch_trap_instruction, 1);
}

static struct error *clear_breakpoints(const struct search *search, uint64_t only)
{
    for (guint i = search->breakpoints->len; i-- > 0;) {
        const struct breakpoint *at = &g_array_index(search->breakpoints, struct breakpoint, i);
        if (!only || at->address == only)
            TRY(process_write(search->copy->process, at->address, &at->original, 1));
    }
    return NULL;
}

static struct error *is_during_gc(const struct search *search, bool *during)
{
    struct registers registers = search->main->registers;
    enum copy_stop stop;
    TRY(copy_enter(search->copy, &registers, search->request->during_gc, 0));
    TRY(copy_run(search->copy, &registers, SECONDS(1), &stop));
    if (stop != COPY_RETURNED)
        return unsafe_moment(search, "its Ruby is starting or ending");
    *during = (uint8_t)registers_call_result(&registers);
    return NULL;
}

static struct error *run_thread(const struct search *search, struct saved_thread *thread,
                                uint64_t cpu_time, bool *at_allocator)
{
    struct copy *copy = search->copy;
    if (!thread->vector_state || !vector_state_set(copy->launch.copy, thread->vector_state))
        return unsafe_moment(search, "the registers of a thread cannot be copied");
    enum copy_stop stop;
    for (;;) {
        TRY(copy_run(copy, &thread->registers, cpu_time, &stop));
        if (stop != COPY_TRAPPED)
            break;
        registers_set_pc(&thread->registers, registers_trap_address(&thread->registers));
        if (registers_pc(&thread->registers) != search->request->compacting)
            break;
        copy->ended_compaction = true;
        TRY(clear_breakpoints(search, search->request->compacting));
    }
    g_bytes_unref(thread->vector_state);
    thread->vector_state = stop == COPY_TIMED_OUT ? vector_state_get(copy->launch.copy) : NULL;
    *at_allocator = stop == COPY_TRAPPED;
    return stop == COPY_CRASHED ? unsafe_moment(search, "a thread could not go on in the copy")
                                : NULL;
}

/* Each page that a thread writes to in the copy takes a new one. */
static struct error *run_within_budget(const struct search *search, struct saved_thread *thread,
                                       bool *at_allocator)
{
    const struct copy *copy = search->copy;
    uint64_t cpu_limit = copy_cpu_used(copy) + RUN_TIME;
    do {
        TRY(run_thread(search, thread, RUN_SLICE, at_allocator));
    } while (thread->vector_state && copy_cpu_used(copy) < cpu_limit &&
             copy_bytes_faulted(copy) < search->request->max_written_bytes);
    return NULL;
}

/* A GC may be under way at first, or be started by malloc on the way. */
static struct error *settle_thread(const struct search *search, struct saved_thread *thread,
                                   bool *at_allocator)
{
    bool during_gc;
    uint64_t deadline = clock_monotonic() + GC_TIME;
    do {
        TRY(run_within_budget(search, thread, at_allocator));
        TRY(is_during_gc(search, &during_gc));
    } while (during_gc && thread->vector_state && search->request->may_finish_gc &&
             clock_monotonic() < deadline);
    return NULL;
}

static struct error *refuse_gc(const struct search *search)
{
    bool during_gc;
    TRY(is_during_gc(search, &during_gc));
    return during_gc ? unsafe_moment(search, "it is always in the middle of a GC") : NULL;
}

static struct error *settle_threads(struct search *search, const struct saved_thread **allocating)
{
    const struct safe_point_request *request = search->request;
    GArray *threads = search->copy->launch.threads;
    for (guint i = 0; i < request->allocators->len; i++)
        TRY(set_breakpoint(search, g_array_index(request->allocators, uint64_t, i)));
    if (request->compacting)
        TRY(set_breakpoint(search, request->compacting));
    for (guint i = 0; i < threads->len; i++) {
        struct saved_thread *thread = &g_array_index(threads, struct saved_thread, i);
        bool at_allocator = false;
        if (!registers_is_waiting(&thread->registers))
            TRY(settle_thread(search, thread, &at_allocator));
        if (at_allocator && *allocating != search->main)
            *allocating = thread;
    }
    return clear_breakpoints(search, 0);
}

struct error *safe_point_reach(struct copy *copy, const struct safe_point_request *request,
                               struct safe_point *point)
{
    g_autoptr(GArray) breakpoints = g_array_new(FALSE, FALSE, sizeof(struct breakpoint));
    struct search search = {.copy = copy, .request = request, .breakpoints = breakpoints};
    for (guint i = 0; i < copy->launch.threads->len; i++) {
        struct saved_thread *thread = &g_array_index(copy->launch.threads, struct saved_thread, i);
        if (thread->id == copy->original->pid)
            search.main = thread;
    }
    if (!search.main)
        return error_create("cannot take a snapshot of process %d: its main thread has ended",
                            copy->original->pid);
    if (!request->may_finish_gc)
        TRY(refuse_gc(&search));
    const struct saved_thread *allocating = NULL;
    TRY(settle_threads(&search, &allocating));
    TRY(refuse_gc(&search));
    *point = (struct safe_point){.walking = (allocating ? allocating : search.main)->registers,
                                 .main = search.main->registers,
                                 .walks_on_main = !allocating};
    return NULL;
}
