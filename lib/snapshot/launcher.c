#include "snapshot/launcher.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "arch_copy.h"
#include "base/clock.h"
#include "base/file.h"
#include "inject/slack.h"
#include "process/memory.h"
#include "process/permission.h"
#include "process/seccomp.h"
#include "process/signal_frames.h"
#include "process/tree.h"

#define ROUTINE_OFFSET (PAGE_BYTES - ROUTINE_MAX_SIZE)
#define CLONE_TIMEOUT SECONDS(10)
#define EXIT_TIMEOUT SECONDS(2)
#define TICK MILLISECONDS(LAUNCHER_TICK_MS)
#define POLL_INTERVAL 50000
#define THREAD_FLAGS                                                                               \
    (CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD | CLONE_SYSVSEM)

enum {
    CALL_MAP,
    CALL_PROTECT,
    CALL_START_HELPER
};

/* All that the process, the helper and the copy's first instructions call. */
static const struct remote_call all_calls[] = {
    [CALL_MAP] = REMOTE_CALL(mmap, 0, 2UL * PAGE_BYTES, PROT_READ | PROT_EXEC,
                             MAP_PRIVATE | MAP_ANONYMOUS, (uint64_t)-1),
    [CALL_PROTECT] = REMOTE_CALL(mprotect, 0, PAGE_BYTES, PROT_READ | PROT_WRITE),
    [CALL_START_HELPER] = REMOTE_CALL(clone, THREAD_FLAGS),
    REMOTE_CALL(clone, CLONE_FILES),
    REMOTE_CALL(wait4, INT32_MAX, 0, __WALL | WNOHANG),
    REMOTE_CALL(nanosleep, 0),
    REMOTE_CALL(kill, INT32_MAX, SIGKILL),
    REMOTE_CALL(prctl, PR_SET_PDEATHSIG, SIGKILL),
    REMOTE_CALL(exit, 0),
    REMOTE_CALL(rt_sigprocmask, SIG_SETMASK, 0, 0, sizeof(uint64_t)),
    /* This one is last, since only Yama makes it necessary. */
    REMOTE_CALL(prctl, PR_SET_PTRACER),
};

struct work {
    const struct launch_request *request;
    struct launch *launch;
    GArray *slacks;
    struct seccomp_check seccomp;
    uint64_t first_lease;
    uint64_t ptracer;
    int64_t result;
};

static uint64_t find_launcher(const struct process *process, const GArray *maps)
{
    g_autofree uint8_t *code = g_malloc(launcher_layout.size);
    for (guint i = 0; i < maps->len; i++) {
        const struct mapping *mapping = &g_array_index(maps, struct mapping, i);
        if (!mapping->executable || mapping->writable || mapping->inode)
            continue;
        /* The data page is still part of the mapping if memprof died before it was writable. */
        for (uint64_t at = mapping->start; at <= mapping->start + PAGE_BYTES; at += PAGE_BYTES) {
            if (at < mapping->end && process_peek(process, at, code, launcher_layout.size) &&
                memcmp(code, launcher_code, launcher_layout.size) == 0)
                return at;
        }
    }
    return 0;
}

static void keep_result(void *context, size_t index, int64_t result)
{
    (void)index;
    *(int64_t *)context = result;
}

static struct error *map_launcher(struct hold *hold, struct work *work)
{
    int64_t address = 0;
    struct routine routine = {&all_calls[CALL_MAP], 1, keep_result, &address};
    TRY(slacks_run(hold, work->slacks, &routine));
    work->launch->code = (uint64_t)address + PAGE_BYTES;
    return process_write(hold->process, work->launch->code, launcher_code, launcher_layout.size);
}

static struct error *check_threads(struct hold *hold, const struct work *work)
{
    pid_t pid = hold->process->pid;
    uint64_t code = work->launch->code;
    if (hold->was_stopped)
        return error_create("process %d is stopped, and only a running process can make a copy of "
                            "itself; continue it with `kill -CONT %d`",
                            pid, pid);
    if (code && hold_will_run(hold, code, code + PAGE_BYTES))
        return error_of_kind(ERROR_AGAIN,
                             "another memprof is taking a snapshot of process %d; try again when "
                             "it has finished",
                             pid);
    for (guint i = 0; i < hold->threads->len; i++) {
        const struct registers *at = &g_array_index(hold->threads, struct held_thread, i).registers;
        if (registers_pc(at) >= work->request->unsafe_start &&
            registers_pc(at) < work->request->unsafe_end && hold->attempt < CAUTIOUS_ATTEMPTS)
            return error_of_kind(ERROR_AGAIN, "process %d is busy; try again", pid);
    }
    return seccomp_check_thread(&work->seccomp, hold->process, hold_runner(hold)->id);
}

static void saved_thread_clear(void *state)
{
    g_clear_pointer(&((struct saved_thread *)state)->vector_state, g_bytes_unref);
}

static void save_threads(const struct hold *hold, GArray *threads)
{
    g_array_set_size(threads, 0);
    for (guint i = 0; i < hold->threads->len; i++) {
        const struct held_thread *thread = &g_array_index(hold->threads, struct held_thread, i);
        struct saved_thread state = {.id = thread->id, .registers = thread->registers};
        if (!registers_is_waiting(&thread->registers))
            state.vector_state = vector_state_get(thread->id);
        g_array_append_val(threads, state);
    }
}

static struct error *start_helper(struct hold *hold, struct work *work)
{
    uint64_t code = work->launch->code;
    struct launcher_data data = {.ticks = work->first_lease / TICK, .ptracer = work->ptracer};
    TRY(process_write(hold->process, code - PAGE_BYTES, &data, sizeof(data)));
    struct remote_call calls[] = {all_calls[CALL_PROTECT], all_calls[CALL_START_HELPER]};
    calls[0].arguments[0] = code - PAGE_BYTES;
    /* The helper inherits the signal mask, which is sure to be full only while memprof traces. */
    calls[1].needs_host = true;
    calls[1].child_starts_at = code + launcher_layout.helper;
    /* One at a time, since the helper would crash the process if its page were not writable. */
    for (size_t i = 0; i < G_N_ELEMENTS(calls); i++)
        TRY(routine_run(hold, &(struct routine){.calls = &calls[i], .count = 1},
                        code + ROUTINE_OFFSET));
    return NULL;
}

static struct error *await_copy(const struct hold *hold, struct work *work)
{
    uint64_t deadline = clock_monotonic() + CLONE_TIMEOUT;
    while (clock_monotonic() < deadline) {
        TRY(process_read(hold->process, work->launch->code - PAGE_BYTES, &work->result,
                         sizeof(work->result)));
        if (work->result)
            return NULL;
        clock_sleep(POLL_INTERVAL);
    }
    return error_create("process %d took too long to make a copy of itself", hold->process->pid);
}

static pid_t new_thread(const struct hold *hold)
{
    g_autoptr(GArray) threads = process_threads(hold->process->proc_fd);
    for (guint i = threads->len; i-- > 0;) {
        guint held = 0;
        while (held < hold->threads->len &&
               g_array_index(hold->threads, struct held_thread, held).id !=
                   g_array_index(threads, pid_t, i))
            held++;
        if (held == hold->threads->len)
            return g_array_index(threads, pid_t, i);
    }
    return 0;
}

static struct error *launch_held(struct hold *hold, void *context)
{
    struct work *work = context;
    TRY(check_threads(hold, work));
    TRY(slacks_restore(hold, work->slacks));
    if (!work->launch->code)
        TRY(map_launcher(hold, work));
    save_threads(hold, work->launch->threads);
    TRY(start_helper(hold, work));
    work->launch->helper = new_thread(hold);
    /* The threads stay held, so that the copy's memory goes with their registers. */
    TRY(await_copy(hold, work));
    work->launch->has_cloned = work->result > 0;
    if (!work->launch->has_cloned || !work->request->while_held)
        return NULL;
    work->launch->copy = process_copy_known_as(hold->process, (pid_t)work->result);
    return work->launch->copy ? work->request->while_held(hold, work->request->context) : NULL;
}

static struct error *launch_locked(struct process *process, struct work *work, uint64_t *pause)
{
    g_autoptr(GArray) maps = NULL;
    TRY(maps_read(process, &maps));
    work->launch->code = find_launcher(process, maps);
    /* The copy does not inherit consent to be traced. Our pid means nothing in other namespaces. */
    if (yama_needs_consent())
        work->ptracer =
            process_shares_namespace(process, "pid") ? (uint64_t)getpid() : PR_SET_PTRACER_ANY;
    if (!work->request->ignore_seccomp)
        TRY(seccomp_check_begin(process, all_calls, G_N_ELEMENTS(all_calls) - !work->ptracer,
                                &work->seccomp));
    SCOPED(error) error = hold_run(process, launch_held, work, pause);
    if (!error && work->result < 0) {
        errno = (int)-work->result;
        error = error_from_errno("clone failed in process %d", process->pid);
    }
    if (error && (error->errnum == EAGAIN || error->errnum == ENOMEM))
        return error_create("%s. A snapshot needs %s", error->message,
                            error->errnum == EAGAIN
                                ? "two more tasks; raise `ulimit -u` or the group's pids.max"
                                : "memory for a copy; see vm.overcommit_memory and `ulimit -v`");
    return g_steal_pointer(&error);
}

struct error *launch_copy(struct process *process, const struct launch_request *request,
                          uint64_t lease, struct launch *launch, uint64_t *longest_pause)
{
    launch->threads = g_array_new(FALSE, FALSE, sizeof(struct saved_thread));
    g_array_set_clear_func(launch->threads, saved_thread_clear);
    g_autoptr(GArray) slacks = slacks_find(process, request->modules);
    struct work work = {
        .request = request, .launch = launch, .slacks = slacks, .first_lease = lease};
    TRY(process_lock(process, LOCK_TIMEOUT));
    struct error *error = launch_locked(process, &work, longest_pause);
    process_unlock(process);
    TRY(error);
    if (!request->while_held)
        launch->copy = process_copy_known_as(process, (pid_t)work.result);
    if (!launch->copy)
        return error_of_kind(ERROR_NO_ROOM,
                             "the copy of process %d was killed at once, for want of memory",
                             process->pid);
    return NULL;
}

void launch_renew(const struct process *process, const struct launch *launch, uint64_t lease)
{
    uint64_t ticks = lease / TICK;
    uint64_t address = launch->code - PAGE_BYTES + offsetof(struct launcher_data, ticks);
    (void)!file_pwrite(process->memory_fd, address, &ticks, sizeof(ticks));
}

void launch_finish(const struct process *process, struct launch *launch)
{
    uint64_t deadline = clock_monotonic() + EXIT_TIMEOUT;
    while (launch->helper && process_has_thread(process->proc_fd, launch->helper) &&
           clock_monotonic() < deadline)
        clock_sleep(MILLISECONDS(1));
    g_clear_pointer(&launch->threads, g_array_unref);
}
