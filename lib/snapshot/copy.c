#include "snapshot/copy.h"

#include <errno.h>
#include <linux/close_range.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>

#include "arch_copy.h"
#include "base/clock.h"
#include "base/fault.h"
#include "process/maps.h"
#include "process/memory.h"
#include "process/seccomp.h"
#include "snapshot/sandbox.h"

#define TICK MILLISECONDS(10)
#define SYSTEM_CALL_STOP (SIGTRAP | 0x80)
#define NO_LIMIT UINT64_MAX

static struct error *stop_guard(struct copy *copy)
{
    return copy->guard ? guard_stop(g_steal_pointer(&copy->guard)) : NULL;
}

static struct error *ended_error(struct copy *copy)
{
    TRY(stop_guard(copy));
    /* The copy is killed a moment before the original's memory goes. */
    clock_sleep(MILLISECONDS(50));
    if (!process_is_same_program(copy->original))
        return process_gone_error(copy->original);
    return error_create(
        "the copy of process %d was killed before the snapshot was done: by the "
        "kernel for want of memory, or since memprof was stopped. The process is unharmed",
        copy->original->pid);
}

struct error *copy_explain(struct copy *copy, struct error *error)
{
    if (!error || error->kind != ERROR_GONE)
        return error;
    error_destroy(error);
    return ended_error(copy);
}

static uint64_t cpu_used(const struct copy *copy)
{
    clockid_t clock;
    struct timespec used = {0};
    if (clock_getcpuclockid(copy->launch.copy, &clock) == 0)
        clock_gettime(clock, &used);
    return SECONDS(used.tv_sec) + (uint64_t)used.tv_nsec;
}

/* Gives the stop's signal, or 0 for a stop that memprof asked for. */
static struct error *await_stop(struct copy *copy, uint64_t cpu_limit, int *signal)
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
            return ended_error(copy);
        }
        if (sigtimedwait(&child, NULL, &(struct timespec){.tv_nsec = TICK}) < 0 &&
            cpu_used(copy) >= cpu_limit)
            ptrace(PTRACE_INTERRUPT, copy->launch.copy, NULL, NULL);
    }
}

static struct error *resume(struct copy *copy, int request, int *signal)
{
    if (ptrace(request, copy->launch.copy, NULL, NULL) != 0)
        return ended_error(copy);
    return await_stop(copy, NO_LIMIT, signal);
}

/* Signals from outside, such as a terminal's, are dropped. */
static struct error *resume_until(struct copy *copy, int request, int wanted)
{
    for (int signal = 0; signal != wanted;) {
        TRY(resume(copy, request, &signal));
        if (signal == SIGSYS || signal == SIGSEGV)
            return error_create("the copy of process %d was not allowed a system call that a "
                                "snapshot needs; see its seccomp filter",
                                copy->original->pid);
    }
    return NULL;
}

static struct error *jump(struct copy *copy, struct registers registers, uint64_t address)
{
    registers_enter_routine(&registers, address);
    return registers_set(copy->launch.copy, &registers) ? NULL : ended_error(copy);
}

static struct error *read_registers(struct copy *copy, struct registers *registers)
{
    return registers_get(copy->launch.copy, registers) ? NULL : ended_error(copy);
}

/* Leaves the registers as they are after the call. */
static struct error *make_call(struct copy *copy, struct registers *registers,
                               const struct remote_call *call)
{
    /* A trap first, which leaves behind whatever call the copy was stopped in. */
    TRY(jump(copy, *registers, copy->launch.code + launcher_layout.trap));
    TRY(resume_until(copy, PTRACE_SYSEMU, SIGTRAP));
    registers_load_call(registers, call);
    TRY(jump(copy, *registers, copy->launch.code + launcher_layout.system_call));
    TRY(resume_until(copy, PTRACE_SYSCALL, SYSTEM_CALL_STOP));
    /* The code that makes it is the copy's to change. */
    TRY(read_registers(copy, registers));
    struct remote_call made = registers_pending_call(registers);
    if (made.number != call->number ||
        memcmp(made.arguments, call->arguments, sizeof(made.arguments)) != 0)
        return error_create("process %d has overwritten memprof's code", copy->original->pid);
    TRY(resume_until(copy, PTRACE_SYSCALL, SYSTEM_CALL_STOP));
    return read_registers(copy, registers);
}

static struct error *own_call(struct copy *copy, struct remote_call call, uint64_t *result)
{
    struct registers registers;
    TRY(read_registers(copy, &registers));
    TRY(make_call(copy, &registers, &call));
    *result = (uint64_t)registers_call_result(&registers);
    if (registers_call_result(&registers) >= 0)
        return NULL;
    errno = (int)-registers_call_result(&registers);
    return error_from_errno("%s failed in the copy of process %d", call.name, copy->original->pid);
}

#define OWN_CALL(copy, result, ...)                                                                \
    own_call(copy, (struct remote_call)REMOTE_CALL(__VA_ARGS__), result)

struct error *copy_map(struct copy *copy, uint64_t size, int protection, uint64_t *address)
{
    return OWN_CALL(copy, address, mmap, 0, size, (uint64_t)protection,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, (uint64_t)-1);
}

static struct error *protect_shared_memory(struct copy *copy)
{
    g_autoptr(GArray) maps = NULL;
    TRY(maps_read(copy->process, &maps));
    for (guint i = 0; i < maps->len; i++) {
        struct mapping mapping = g_array_index(maps, struct mapping, i);
        uint64_t result;
        mapping.path = NULL;
        if (mapping.shared)
            g_array_append_val(copy->shared, mapping);
        if (mapping.shared && mapping.writable)
            TRY(OWN_CALL(copy, &result, mprotect, mapping.start, mapping.end - mapping.start,
                         PROT_READ));
    }
    return NULL;
}

/*
 * While it shares the original's table of descriptors, an exec there loses its record locks, and an
 * exit frees its ports late. Before Linux 5.9, or under a filter, that has to be borne.
 */
static void drop_descriptors(struct copy *copy)
{
    struct remote_call call = REMOTE_CALL(close_range, 0, UINT32_MAX, CLOSE_RANGE_UNSHARE);
    struct seccomp_check check;
    uint64_t result;
    if (succeeded(seccomp_check_begin(copy->process, &call, 1, &check)) &&
        succeeded(seccomp_check_thread(&check, copy->process, copy->launch.copy)))
        error_destroy(own_call(copy, call, &result));
}

static struct error *seize(struct copy *copy)
{
    pid_t pid = copy->launch.copy;
    struct process_status status;
    TRY(process_open(pid, &copy->process));
    fault_step();
    /* It ends by itself, so after a long delay its pid could be another's. */
    if (!process_status(pid, &status) || status.parent != copy->original->pid || !status.is_copy)
        return ended_error(copy);
    process_offer_to_oom_killer(pid);
    prlimit(pid, RLIMIT_CORE, &(struct rlimit){0}, NULL);
    if (ptrace(PTRACE_SEIZE, pid, NULL, (long)(PTRACE_O_EXITKILL | PTRACE_O_TRACESYSGOOD)) != 0) {
        if (errno == ESRCH)
            return ended_error(copy);
        struct error *error = error_from_errno("cannot trace the copy of process %d; with Yama's "
                                               "ptrace_scope above 0, run memprof as root",
                                               copy->original->pid);
        kill(pid, SIGKILL);
        return error;
    }
    copy->seized = true;
    int signal;
    return resume(copy, PTRACE_INTERRUPT, &signal);
}

static struct error *confine(struct copy *copy)
{
    TRY(seize(copy));
    TRY(guard_start(copy->original, &copy->launch, &copy->guard));
    /* It may have been stopped before it got that far by itself. */
    uint64_t result;
    TRY(OWN_CALL(copy, &result, prctl, PR_SET_PDEATHSIG, SIGKILL));
    TRY(OWN_CALL(copy, &result, prctl, PR_SET_NAME, copy->launch.code));
    drop_descriptors(copy);
    /* A fault while its signal is blocked would reset Ruby's handler. */
    uint64_t none = 0;
    ptrace(PTRACE_SETSIGMASK, copy->launch.copy, sizeof(none), &none);
    return protect_shared_memory(copy);
}

struct error *copy_create(struct process *original, const struct launch_request *request,
                          struct copy **result, uint64_t *longest_pause)
{
    SCOPED(copy) copy = g_new0(struct copy, 1);
    copy->original = original;
    copy->shared = g_array_new(FALSE, FALSE, sizeof(struct mapping));
    /* Ctrl-Z would keep the copy alive, and the original's memory doubling. */
    sigset_t put_off;
    sigemptyset(&put_off);
    sigaddset(&put_off, SIGCHLD);
    sigaddset(&put_off, SIGTSTP);
    sigprocmask(SIG_BLOCK, &put_off, &copy->signals_before);
    TRY(launch_copy(original, request, &copy->launch, longest_pause));
    TRY(copy_explain(copy, confine(copy)));
    *result = g_steal_pointer(&copy);
    return NULL;
}

void copy_destroy(struct copy *copy)
{
    error_destroy(stop_guard(copy));
    if (copy->seized) {
        kill(copy->launch.copy, SIGKILL);
        int status;
        pid_t changed;
        do {
            changed = waitpid(copy->launch.copy, &status, __WALL);
        } while (changed < 0 ? errno == EINTR : WIFSTOPPED(status));
    }
    launch_finish(copy->original, &copy->launch);
    sigprocmask(SIG_SETMASK, &copy->signals_before, NULL);
    if (copy->process)
        process_destroy(copy->process);
    g_array_unref(copy->shared);
    g_free(copy);
}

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
        TRY(make_call(copy, &after, &call));
    return jump(copy, after, registers_pc(call.number == SYS_rt_sigreturn ? &after : registers));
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
        return ended_error(copy);
    return NULL;
}

struct error *copy_start(struct copy *copy, const struct registers *registers)
{
    TRY(jump(copy, *registers, registers_pc(registers)));
    return go_on(copy, 0);
}

struct error *copy_await(struct copy *copy, struct registers *registers, uint64_t cpu_time,
                         enum copy_stop *stop)
{
    uint64_t cpu_limit = cpu_used(copy) + cpu_time;
    for (;;) {
        int signal = 0;
        TRY(await_stop(copy, cpu_limit, &signal));
        TRY(read_registers(copy, registers));
        siginfo_t info = {0};
        bool allowed = true;
        if (signal == SYSTEM_CALL_STOP)
            TRY(serve_call(copy, registers, &allowed));
        else if (signal)
            ptrace(PTRACE_GETSIGINFO, copy->launch.copy, NULL, &info);
        int delivered = is_for_read_barrier(copy, &info) ? signal : 0;
        bool crashed = is_fault(&info) && !delivered;
        if (!allowed || crashed || (!delivered && cpu_used(copy) >= cpu_limit)) {
            *stop = !allowed  ? COPY_BLOCKED
                    : crashed ? stop_for_fault(copy, registers, signal)
                              : COPY_TIMED_OUT;
            /* A call that was just served has changed them. */
            return read_registers(copy, registers);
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
