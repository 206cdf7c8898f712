#include "process/remote_call.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "base/fault.h"
#include "process/memory.h"

#define MAX_ERRNO 4095

const struct held_thread *hold_runner(const struct hold *hold)
{
    /* Prefer a thread in a system call: it cannot be in an rseq critical section. */
    const struct held_thread *threads = &g_array_index(hold->threads, struct held_thread, 0);
    for (guint i = 0; i < hold->threads->len; i++) {
        if (registers_in_system_call(&threads[i].registers))
            return &threads[i];
    }
    return threads;
}

static GBytes *assemble(const struct hold *hold, const struct routine *routine, size_t approved)
{
    const struct held_thread *thread = hold_runner(hold);
    return routine_assemble(routine->calls, routine->count, approved, &thread->registers,
                            thread->blocked);
}

size_t routine_size(const struct hold *hold, const struct routine *routine)
{
    g_autoptr(GBytes) code = assemble(hold, routine, 0);
    return g_bytes_get_size(code);
}

static struct error *write_routine(const struct hold *hold, const struct routine *routine,
                                   uint64_t address, size_t approved)
{
    g_autoptr(GBytes) code = assemble(hold, routine, approved);
    g_assert(g_bytes_get_size(code) <= ROUTINE_MAX_SIZE);
    return process_write(hold->process, address, g_bytes_get_data(code, NULL),
                         g_bytes_get_size(code));
}

static struct error *set_blocked(const struct hold *hold, pid_t thread, uint64_t blocked)
{
    fault_step();
    if (ptrace(PTRACE_SETSIGMASK, thread, sizeof(blocked), &blocked) != 0)
        return process_gone_error(hold->process);
    return NULL;
}

static struct error *lost_thread(const struct hold *hold, enum thread_stop stop)
{
    if (stop == STOP_EXITED || stop == STOP_EXEC)
        return process_gone_error(hold->process);
    return error_create("process %d took too long over a system call; it carries on by itself. "
                        "Try again when it is less short of CPU time",
                        hold->process->pid);
}

static struct error *run_to_system_call_stop(const struct hold *hold, pid_t thread,
                                             struct registers *registers)
{
    /* SIGSTOP cannot be blocked. Passed on, it takes effect when the thread is let go. */
    for (int signal = 0;;) {
        fault_step();
        ptrace(PTRACE_SYSCALL, thread, NULL, (long)signal);
        enum thread_stop stop = hold_wait(hold, thread, &signal);
        if (stop == STOP_SYSTEM_CALL)
            return registers_get(thread, registers) ? NULL : process_gone_error(hold->process);
        if (stop == STOP_EXITED || stop == STOP_EXEC || stop == STOP_NOT_YET)
            return lost_thread(hold, stop);
        if (stop == STOP_SIGNAL && signal != SIGSTOP)
            return error_create("process %d got signal %d during a system call of memprof's",
                                hold->process->pid, signal);
    }
}

static struct error *strayed_error(const struct hold *hold, const struct remote_call *call)
{
    return error_create("process %d did not make the %s call that memprof asked for; something "
                        "has overwritten memprof's code in it",
                        hold->process->pid, call->name);
}

/* Follows the thread into and out of one call, whose instruction must end at `end`. */
static struct error *make_call(const struct hold *hold, pid_t thread,
                               const struct remote_call *call, uint64_t end, int64_t *result)
{
    struct registers registers;
    /* A SIGSTOP or the cgroup freezer can interrupt a call, which the kernel then repeats. */
    do {
        TRY(run_to_system_call_stop(hold, thread, &registers));
        if (registers_pc(&registers) != end || !thread_is_entering_call(thread, &registers, call))
            return strayed_error(hold, call);
        TRY(run_to_system_call_stop(hold, thread, &registers));
        if (registers_pc(&registers) != end)
            return strayed_error(hold, call);
    } while (registers_call_will_restart(&registers) && clock_monotonic() < hold->deadline);
    *result = registers_call_result(&registers);
    return registers_call_will_restart(&registers) ? lost_thread(hold, STOP_NOT_YET) : NULL;
}

static struct remote_call with_kept_result(struct remote_call call, int64_t kept)
{
    for (size_t i = 0; i < G_N_ELEMENTS(call.arguments); i++) {
        if (call.kept_result_in >> i & 1)
            call.arguments[i] = (uint64_t)kept;
    }
    return call;
}

bool call_maps_code(const struct remote_call *call)
{
    return call->number == SYS_mmap && call->arguments[2] & PROT_EXEC;
}

static struct error *call_failure(const struct hold *hold, const struct remote_call *call,
                                  int reason)
{
    errno = reason;
    struct error *error =
        error_from_errno("%s failed in process %d", call->name, hold->process->pid);
    if (call_maps_code(call) && (reason == EACCES || reason == EPERM))
        return error_wrap(error, "a policy forbids the executable memory that memprof needs; see "
                                 "SELinux's execmem, or the seccomp filter");
    return error;
}

static struct error *make_calls(const struct hold *hold, const struct routine *routine,
                                uint64_t address, pid_t thread, struct error **first_failure)
{
    int64_t kept = 0;
    for (size_t i = 0; i < routine->count; i++) {
        if (routine->calls[i].needs_host)
            TRY(write_routine(hold, routine, address, i + 1));
        struct remote_call call = with_kept_result(routine->calls[i], kept);
        int64_t result = 0;
        TRY(make_call(hold, thread, &call, address + routine_call_end(routine->calls, i), &result));
        if (call.keeps_result)
            kept = result;
        if (routine->on_result)
            routine->on_result(routine->context, i, result);
        if (result < 0 && result >= -MAX_ERRNO && !routine->calls[i].may_fail && !*first_failure)
            *first_failure = call_failure(hold, &call, (int)-result);
    }
    return NULL;
}

struct error *routine_run(struct hold *hold, const struct routine *routine, uint64_t address)
{
    if (hold->abandoned)
        return lost_thread(hold, STOP_NOT_YET);
    const struct held_thread *thread = hold_runner(hold);
    TRY(write_routine(hold, routine, address, 0));

    struct registers entered = thread->registers;
    registers_enter_routine(&entered, address);
    TRY(hold_set_registers(hold, thread, &entered));
    /* Block signals, so that they later interrupt the thread's own call as they would have. */
    TRY(set_blocked(hold, thread->id, UINT64_MAX));

    SCOPED(error) failure = NULL;
    struct error *lost = make_calls(hold, routine, address, thread->id, &failure);
    /* Only on the way out of an interrupt stop does the kernel restart the thread's own call. */
    enum thread_stop stop = lost ? STOP_NOT_YET : hold_interrupt(hold, thread->id, 0);
    if (stop != STOP_INTERRUPT) {
        hold->abandoned = true;
        return lost ? lost : lost_thread(hold, stop);
    }
    TRY(set_blocked(hold, thread->id, thread->blocked));
    TRY(hold_set_registers(hold, thread, &thread->registers));
    return g_steal_pointer(&failure);
}

struct error *routine_unfinished_error(const struct process *process)
{
    return error_of_kind(ERROR_AGAIN,
                         "process %d has yet to finish what an interrupted memprof began; if it "
                         "is stopped, continue it",
                         process->pid);
}
