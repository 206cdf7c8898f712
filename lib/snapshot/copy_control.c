#include "snapshot/copy_control.h"

#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <time.h>

#include "arch_copy.h"
#include "base/clock.h"
#include "base/numbers.h"

#define TICK MILLISECONDS(10)
#define MIN_TICK MILLISECONDS(1)
#define NO_LIMIT UINT64_MAX
#define STAT_MINOR_FAULTS 7

struct error *copy_stop_guard(struct copy *copy)
{
    return copy->guard ? guard_stop(g_steal_pointer(&copy->guard)) : NULL;
}

struct error *copy_ended_error(struct copy *copy)
{
    TRY(copy_stop_guard(copy));
    /* When the original exits, the copy dies first, so wait to tell the two cases apart. */
    clock_sleep(MILLISECONDS(50));
    if (!process_is_same_program(copy->original))
        return process_gone_error(copy->original);
    return error_of_kind(
        ERROR_NO_ROOM,
        "the copy of process %d was killed before the snapshot was done: by the "
        "kernel for want of memory, or since memprof was stopped or starved of CPU for longer "
        "than the free memory allows",
        copy->original->pid);
}

uint64_t copy_cpu_used(const struct copy *copy)
{
    clockid_t clock;
    struct timespec used = {0};
    if (clock_getcpuclockid(copy->launch.copy, &clock) == 0)
        clock_gettime(clock, &used);
    return SECONDS(used.tv_sec) + (uint64_t)used.tv_nsec;
}

uint64_t copy_bytes_faulted(const struct copy *copy)
{
    g_auto(GStrv) fields = process_stat_fields(copy->launch.copy);
    return g_strv_length(fields) > STAT_MINOR_FAULTS
               ? g_ascii_strtoull(fields[STAT_MINOR_FAULTS], NULL, 10) * PAGE_BYTES
               : 0;
}

struct error *copy_await_stop(struct copy *copy, uint64_t cpu_limit, int *signal)
{
    sigset_t child;
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    for (;;) {
        int status;
        pid_t changed = waitpid(copy->launch.copy, &status, __WALL | WNOHANG);
        if (changed > 0 && WIFSTOPPED(status)) {
            *signal = status >> 16 ? 0 : WSTOPSIG(status);
            return NULL;
        }
        if (changed != 0) {
            copy->seized = false;
            guard_note_traced(copy->guard, false);
            return copy_ended_error(copy);
        }
        uint64_t left = rise(copy_cpu_used(copy), cpu_limit);
        struct timespec tick = {.tv_nsec = (long)CLAMP(left, MIN_TICK, TICK)};
        if (sigtimedwait(&child, NULL, &tick) < 0 && copy_cpu_used(copy) >= cpu_limit)
            ptrace(PTRACE_INTERRUPT, copy->launch.copy, NULL, NULL);
    }
}

struct error *copy_resume(struct copy *copy, int request, int *signal)
{
    if (ptrace(request, copy->launch.copy, NULL, NULL) != 0)
        return copy_ended_error(copy);
    return copy_await_stop(copy, NO_LIMIT, signal);
}

/* Signals from outside, such as a terminal's, are dropped. */
static struct error *resume_until(struct copy *copy, int request, int wanted)
{
    for (int signal = 0; signal != wanted;) {
        TRY(copy_resume(copy, request, &signal));
        if (signal == SIGSYS || signal == SIGSEGV)
            return error_create("the copy of process %d was not allowed a system call that a "
                                "snapshot needs; see its seccomp filter",
                                copy->original->pid);
    }
    return NULL;
}

struct error *copy_jump(struct copy *copy, struct registers registers, uint64_t address)
{
    registers_enter_routine(&registers, address);
    return registers_set(copy->launch.copy, &registers) ? NULL : copy_ended_error(copy);
}

struct error *copy_read_registers(struct copy *copy, struct registers *registers)
{
    return registers_get(copy->launch.copy, registers) ? NULL : copy_ended_error(copy);
}

struct error *copy_make_call(struct copy *copy, struct registers *registers,
                             const struct remote_call *call)
{
    /* A trap first, which leaves behind whatever call the copy was stopped in. */
    TRY(copy_jump(copy, *registers, copy->launch.code + launcher_layout.trap));
    TRY(resume_until(copy, PTRACE_SYSEMU, SIGTRAP));
    registers_load_call(registers, call);
    TRY(copy_jump(copy, *registers, copy->launch.code + launcher_layout.system_call));
    TRY(resume_until(copy, PTRACE_SYSCALL, SYSTEM_CALL_STOP));
    /* The target can overwrite the code that makes the call, so check which call it is. */
    TRY(copy_read_registers(copy, registers));
    if (!thread_is_entering_call(copy->launch.copy, registers, call))
        return error_create("process %d has overwritten memprof's code", copy->original->pid);
    TRY(resume_until(copy, PTRACE_SYSCALL, SYSTEM_CALL_STOP));
    return copy_read_registers(copy, registers);
}
