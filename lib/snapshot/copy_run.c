#include "snapshot/copy_run.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>

#include "arch_copy.h"
#include "process/memory.h"
#include "snapshot/copy_control.h"
#include "snapshot/sandbox.h"

struct error *copy_enter(const struct copy *copy, struct registers *registers, uint64_t function,
                         uint64_t argument)
{
    g_autoptr(GBytes) frame = registers_enter_function(registers, function, argument,
                                                       copy->launch.code + launcher_layout.trap);
    return process_write(copy->process, registers_sp(registers), g_bytes_get_data(frame, NULL),
                         g_bytes_get_size(frame));
}

/* Sets `*allowed` unless the copy has to stop there. */
static struct error *serve_call(struct copy *copy, struct registers *registers, bool *allowed)
{
    struct remote_call call = registers_pending_call(registers);
    enum sandbox_ruling ruling = sandbox_rule(&call, copy->shared);
    *allowed = ruling != SANDBOX_STOP;
    if (!*allowed)
        return NULL;
    copy->ended_compaction |= call.number == SYS_rt_sigaction && call.arguments[0] == SIGBUS;
    struct registers after = *registers;
    registers_set_result(&after, 0);
    if (ruling == SANDBOX_MAKE)
        TRY(copy_make_call(copy, &after, &call));
    return copy_jump(copy, after,
                     registers_pc(call.number == SYS_rt_sigreturn ? &after : registers));
}

static bool is_fault(const siginfo_t *info)
{
    int signal = info->si_signo;
    return info->si_code > 0 && (signal == SIGSEGV || signal == SIGBUS || signal == SIGILL ||
                                 signal == SIGFPE || signal == SIGSYS || signal == SIGTRAP);
}

static bool is_for_read_barrier(const struct copy *copy, const siginfo_t *info)
{
    return copy->has_read_barrier && info->si_signo == SIGSEGV && info->si_code == SEGV_ACCERR &&
           !sandbox_is_shared(copy->shared, (uint64_t)info->si_addr, 1);
}

static enum copy_stop stop_for_fault(const struct copy *copy, const struct registers *registers,
                                     int signal)
{
    if (signal != SIGTRAP)
        return COPY_CRASHED;
    return registers_trap_address(registers) == copy->launch.code + launcher_layout.trap
               ? COPY_RETURNED
               : COPY_TRAPPED;
}

static struct error *go_on(struct copy *copy, int delivered)
{
    if (ptrace(PTRACE_SYSEMU, copy->launch.copy, NULL, (long)delivered) != 0)
        return copy_ended_error(copy);
    return NULL;
}

struct error *copy_start(struct copy *copy, const struct registers *registers)
{
    TRY(copy_jump(copy, *registers, registers_pc(registers)));
    return go_on(copy, 0);
}

struct error *copy_await(struct copy *copy, struct registers *registers, uint64_t cpu_time,
                         enum copy_stop *stop)
{
    uint64_t cpu_limit = copy_cpu_used(copy) + cpu_time;
    for (;;) {
        int signal = 0;
        TRY(copy_await_stop(copy, cpu_limit, &signal));
        TRY(copy_read_registers(copy, registers));
        siginfo_t info = {0};
        bool allowed = true;
        if (signal == SYSTEM_CALL_STOP)
            TRY(serve_call(copy, registers, &allowed));
        else if (signal)
            ptrace(PTRACE_GETSIGINFO, copy->launch.copy, NULL, &info);
        int delivered = is_for_read_barrier(copy, &info) ? signal : 0;
        bool crashed = is_fault(&info) && !delivered;
        if (!allowed || crashed || (!delivered && copy_cpu_used(copy) >= cpu_limit)) {
            *stop = !allowed  ? COPY_BLOCKED
                    : crashed ? stop_for_fault(copy, registers, signal)
                              : COPY_TIMED_OUT;
            /* Serving a system call changes the registers. */
            return copy_read_registers(copy, registers);
        }
        TRY(go_on(copy, delivered));
    }
}

struct error *copy_run(struct copy *copy, struct registers *registers, uint64_t cpu_time,
                       enum copy_stop *stop)
{
    TRY(copy_start(copy, registers));
    return copy_await(copy, registers, cpu_time, stop);
}
