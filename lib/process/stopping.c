#include "process/stopping.h"

#include <elf.h>
#include <errno.h>
#include <setjmp.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/log.h"
#include "base/signals.h"
#include "process/memory.h"
#include "process/permission.h"
#include "process/tree.h"

/* The longest period of a control group's CPU quota is a second. */
#define LATE_TIMEOUT SECONDS(2)

static enum thread_stop poll_thread(pid_t thread, int *signal)
{
    /* WNOWAIT leaves a signal with the thread, which then gets it even if memprof is killed. */
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)thread, &info, WSTOPPED | WEXITED | WNOHANG | WNOWAIT | __WALL) != 0)
        return STOP_EXITED;
    if (!info.si_pid)
        return STOP_NOT_YET;
    if (info.si_code != CLD_TRAPPED)
        return STOP_EXITED;
    *signal = 0;
    if (info.si_status >> 8 == PTRACE_EVENT_STOP)
        return STOP_INTERRUPT;
    if (info.si_status >> 8 == PTRACE_EVENT_EXEC)
        return STOP_EXEC;
    if (info.si_status == (SIGTRAP | 0x80))
        return STOP_SYSTEM_CALL;
    *signal = info.si_status;
    return STOP_SIGNAL;
}

enum thread_stop hold_wait(const struct hold *hold, pid_t thread, int *signal)
{
    sigset_t child = signals_only(SIGCHLD);
    for (;;) {
        enum thread_stop stop = poll_thread(thread, signal);
        if (stop != STOP_NOT_YET || clock_monotonic() >= hold->deadline)
            return stop;
        /* A main thread's death is not reported while the others are still traced. */
        if (sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = MILLISECONDS(1)}) < 0 &&
            !process_is_same_program(hold->process))
            return STOP_EXITED;
    }
}

enum thread_stop hold_interrupt(const struct hold *hold, pid_t thread, int signal)
{
    enum thread_stop stop;
    do {
        /* A signal's frame is set up, and the thread stops before the handler's first step. */
        ptrace(PTRACE_INTERRUPT, thread, NULL, NULL);
        fault_step();
        ptrace(PTRACE_CONT, thread, NULL, (long)signal);
        stop = hold_wait(hold, thread, &signal);
    } while (stop == STOP_SIGNAL || stop == STOP_SYSTEM_CALL);
    return stop;
}

struct error *hold_set_registers(const struct hold *hold, const struct held_thread *thread,
                                 const struct registers *registers)
{
    fault_step();
    /*
     * A thread that execs takes over the main thread's id. Should that happen after this check,
     * the kernel refuses the write, because poll_thread() never consumes the exec event.
     */
    int signal;
    if (poll_thread(thread->id, &signal) == STOP_EXEC || !registers_set(thread->id, registers))
        return process_gone_error(hold->process);
    return NULL;
}

/*
 * Catches an exec from before the thread was seized. A process can keep its old memory alive and
 * arrange for an equal auxiliary vector, but it cannot choose the new program's AT_RANDOM bytes.
 */
static bool runs_opened_program(const struct hold *hold, pid_t thread)
{
    uint64_t address = process_auxv(hold->process, AT_RANDOM);
    long opened;
    if (!process_peek(hold->process, address, &opened, sizeof(opened)))
        return false;
    errno = 0;
    return ptrace(PTRACE_PEEKDATA, thread, address, NULL) == opened && !errno;
}

static sigjmp_buf seize_escape;
static volatile sig_atomic_t seizing;

void give_up_seizing(int signal)
{
    (void)signal;
    if (seizing)
        siglongjmp(seize_escape, 1);
}

/* PTRACE_SEIZE blocks during an exec, which waits for us to reap its threads: a deadlock. */
static int seize(pid_t thread)
{
    if (sigsetjmp(seize_escape, 1)) {
        seizing = false;
        return ETIMEDOUT;
    }
    seizing = true;
    long result =
        ptrace(PTRACE_SEIZE, thread, NULL, (long)(PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC));
    seizing = false;
    return result == 0 ? 0 : errno;
}

struct error *cannot_stop(const struct process *process, pid_t thread)
{
    return error_of_kind(ERROR_AGAIN,
                         "thread %d of process %d does not stop; it may be in vfork or waiting "
                         "for a disk. Try again later",
                         thread, process->pid);
}

static struct error *explain_refusal(const struct hold *hold, pid_t thread)
{
    pid_t tracer = process_tracer(thread);
    struct error *error = permission_error(thread, true);
    if (tracer_is_memprof(tracer)) {
        log_debug("asking memprof process %d to stop tracing thread %d", tracer, thread);
        sigqueue(tracer, SIGNAL_LET_GO, (union sigval){.sival_int = hold->process->pid});
        error->kind = ERROR_AGAIN;
    } else if (!tracer && hold->attempt < 2) {
        /* Another tracer may just have detached. */
        error->kind = ERROR_AGAIN;
    }
    return error;
}

static bool is_held(const struct hold *hold, pid_t id)
{
    for (guint i = 0; i < hold->threads->len; i++) {
        if (g_array_index(hold->threads, struct held_thread, i).id == id)
            return true;
    }
    return false;
}

static bool is_stopped_by_caller(const struct hold *hold, pid_t id)
{
    return hold->process->stopped_by_caller && id == hold->process->pid;
}

/* Seizing does not stop a thread, so a refusal leaves the process untouched. */
static struct error *seize_new_threads(struct hold *hold, const GArray *ids, bool *listed_new)
{
    *listed_new = false;
    for (guint i = 0; i < ids->len; i++) {
        struct held_thread thread = {.id = g_array_index(ids, pid_t, i)};
        if (is_held(hold, thread.id) || (hold->only_thread && thread.id != hold->only_thread))
            continue;
        *listed_new = true;
        int refusal = is_stopped_by_caller(hold, thread.id) ? 0 : seize(thread.id);
        struct process_status status;
        if (refusal == ETIMEDOUT)
            return cannot_stop(hold->process, thread.id);
        if (refusal == EPERM && process_status(thread.id, &status))
            return explain_refusal(hold, thread.id);
        if (!refusal && process_has_thread(hold->process->proc_fd, thread.id))
            g_array_append_val(hold->threads, thread);
    }
    /* A program that began before the seize is not even to be interrupted. */
    if (*listed_new && !process_is_same_program(hold->process))
        return process_gone_error(hold->process);
    return NULL;
}

static struct error *await_stop(struct hold *hold, struct held_thread *thread)
{
    int signal = 0;
    enum thread_stop stop = is_stopped_by_caller(hold, thread->id)
                                ? STOP_INTERRUPT
                                : hold_wait(hold, thread->id, &signal);
    /* A starved thread may still owe a stop at a system call to an earlier memprof's routine. */
    if (stop == STOP_SIGNAL || stop == STOP_SYSTEM_CALL)
        stop = hold_interrupt(hold, thread->id, signal);
    thread->is_late = stop == STOP_NOT_YET;
    if (thread->is_late)
        return cannot_stop(hold->process, thread->id);
    if (stop == STOP_EXEC)
        return process_gone_error(hold->process);
    thread->stopped =
        stop == STOP_INTERRUPT && registers_get(thread->id, &thread->registers) &&
        ptrace(PTRACE_GETSIGMASK, thread->id, sizeof(thread->blocked), &thread->blocked) == 0;
    if (thread->stopped && !runs_opened_program(hold, thread->id))
        return process_gone_error(hold->process);
    if (thread->stopped && registers_resume_endless_wait(&thread->registers))
        return hold_set_registers(hold, thread, &thread->registers);
    return NULL;
}

/* Goes on after a failure, since each thread that did stop may have a wait to resume. */
static struct error *await_stops(struct stopping *stopping, guint first)
{
    struct hold *hold = &stopping->hold;
    struct error *first_error = NULL;
    for (guint i = first; i < hold->threads->len; i++) {
        struct held_thread *thread = &g_array_index(hold->threads, struct held_thread, i);
        struct error *error = await_stop(hold, thread);
        if (first_error) {
            error_destroy(error);
        } else if (error) {
            first_error = error;
            stopping->slow_thread = thread->id;
        }
    }
    return first_error;
}

static void interrupt_threads(const struct hold *hold, guint first)
{
    for (guint i = first; i < hold->threads->len; i++) {
        pid_t id = g_array_index(hold->threads, struct held_thread, i).id;
        fault_step();
        if (!is_stopped_by_caller(hold, id))
            ptrace(PTRACE_INTERRUPT, id, NULL, NULL);
    }
}

static uint64_t stop_deadline(const struct hold *hold)
{
    return clock_monotonic() + STOP_TIMEOUT * (uint64_t)MIN(hold->attempt + 1, 4);
}

/* The letter, or NUL if it has gone. */
static char thread_state(const struct process *process, pid_t thread)
{
    /* A process's own stat file adds up all its threads, and a task's does not. */
    g_autofree char *name = g_strdup_printf("task/%d/stat", thread);
    g_autofree char *stat = process_file(process->pid, name);
    const char *name_end = stat ? strrchr(stat, ')') : NULL;
    return (char)(name_end && name_end[1] ? name_end[2] : '\0');
}

bool is_uninterruptible(const struct process *process, pid_t thread)
{
    return thread_state(process, thread) == 'D';
}

/* The others run on while we wait for a thread that was, or looks as if it will be, slow. */
static struct error *stop_slow_threads(struct stopping *stopping)
{
    struct hold *hold = &stopping->hold;
    g_autoptr(GArray) ids = process_threads(hold->process->proc_fd);
    for (guint i = ids->len; i-- > 0;) {
        pid_t id = g_array_index(ids, pid_t, i);
        if (id != stopping->slow_thread && !is_uninterruptible(hold->process, id))
            g_array_remove_index_fast(ids, i);
    }
    bool found;
    TRY(seize_new_threads(hold, ids, &found));
    hold->deadline = stop_deadline(hold);
    /* With several slow threads the pause starts now: one may be held while another is awaited. */
    stopping->began = ids->len > 1 ? clock_monotonic() : 0;
    interrupt_threads(hold, 0);
    TRY(await_stops(stopping, 0));
    if (found && !stopping->began)
        stopping->began = clock_monotonic();
    return NULL;
}

struct error *stop_all_threads(struct stopping *stopping)
{
    struct hold *hold = &stopping->hold;
    if (!process_is_same_program(hold->process))
        return process_gone_error(hold->process);
    TRY(stop_slow_threads(stopping));

    /* Stopped threads start no others, so a listing with nothing new is complete. */
    for (bool listed_new = true, is_first = true; listed_new; is_first = false) {
        guint first = hold->threads->len;
        g_autoptr(GArray) ids = process_threads(hold->process->proc_fd);
        TRY(seize_new_threads(hold, ids, &listed_new));
        if (is_first)
            hold->deadline = stop_deadline(hold);
        if (!stopping->began)
            stopping->began = clock_monotonic();
        interrupt_threads(hold, first);
        TRY(await_stops(stopping, first));
        if (!process_is_same_program(hold->process))
            return process_gone_error(hold->process);
        if (listed_new && clock_monotonic() >= hold->deadline + STOP_TIMEOUT)
            return cannot_stop(hold->process, hold->process->pid);
    }

    for (guint i = hold->threads->len; i-- > 0;) {
        if (!g_array_index(hold->threads, struct held_thread, i).stopped)
            g_array_remove_index(hold->threads, i);
    }
    if (!hold->threads->len && hold->only_thread)
        return error_create("thread %d has ended", hold->only_thread);
    return hold->threads->len ? NULL : process_gone_error(hold->process);
}

void release_threads(const struct hold *hold)
{
    /* The tracer's exit frees them all, and does not discard a signal that one is stopped for. */
    if (hold->abandoned)
        return;
    /* A thread that was running goes last: once let go, it may take this CPU from us. */
    for (int running = 0; running <= 1; running++) {
        for (guint i = 0; i < hold->threads->len; i++) {
            const struct held_thread *thread = &g_array_index(hold->threads, struct held_thread, i);
            if (!thread->stopped || is_stopped_by_caller(hold, thread->id) ||
                registers_in_system_call(&thread->registers) == running)
                continue;
            fault_step();
            ptrace(PTRACE_DETACH, thread->id, NULL, NULL);
        }
    }
}

/* Returns whether the thread is still worth waiting for. */
static bool release_if_stopped(struct hold *hold, struct held_thread *thread)
{
    int signal;
    if (poll_thread(thread->id, &signal) == STOP_NOT_YET) {
        char state = thread_state(hold->process, thread->id);
        return state == 'R' || state == 't';
    }
    if (succeeded(await_stop(hold, thread)) && thread->stopped)
        ptrace(PTRACE_DETACH, thread->id, NULL, NULL);
    return false;
}

void release_late_threads(struct hold *hold)
{
    hold->deadline = clock_monotonic() + LATE_TIMEOUT;
    while (clock_monotonic() < hold->deadline) {
        bool waits = false;
        for (guint i = 0; i < hold->threads->len; i++) {
            struct held_thread *thread = &g_array_index(hold->threads, struct held_thread, i);
            waits |= thread->is_late && release_if_stopped(hold, thread);
        }
        if (!waits)
            return;
        clock_sleep(MILLISECONDS(1));
    }
}
