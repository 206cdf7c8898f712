#include "registers.h"

#include <errno.h>
#include <linux/audit.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>

#define WORD(name) (offsetof(struct user_regs_struct, name) / sizeof(uint64_t))

#define USER_CODE_SEGMENT 0x33 /* __USER_CS: 64-bit code */

#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif

const uint32_t arch_audit_id = AUDIT_ARCH_X86_64;

bool registers_get(pid_t thread, struct registers *registers)
{
    return ptrace(PTRACE_GETREGS, thread, NULL, registers) == 0;
}

bool registers_set(pid_t thread, const struct registers *registers)
{
    return ptrace(PTRACE_SETREGS, thread, NULL, registers) == 0;
}

uint64_t registers_pc(const struct registers *registers)
{
    return registers->words[WORD(rip)];
}

void registers_set_pc(struct registers *registers, uint64_t pc)
{
    registers->words[WORD(rip)] = pc;
}

uint64_t registers_sp(const struct registers *registers)
{
    return registers->words[WORD(rsp)];
}

uint64_t registers_fp(const struct registers *registers)
{
    return registers->words[WORD(rbp)];
}

int64_t registers_call_result(const struct registers *registers)
{
    return (int64_t)registers->words[WORD(rax)];
}

bool registers_in_system_call(const struct registers *registers)
{
    return (int64_t)registers->words[WORD(orig_rax)] >= 0;
}

void registers_enter_routine(struct registers *registers, uint64_t address)
{
    registers->words[WORD(rip)] = address;
    /* Otherwise the kernel would restart the interrupted call, two bytes before the routine. */
    registers->words[WORD(orig_rax)] = (uint64_t)-1;
}

bool registers_replace_call(struct registers *registers, const struct remote_call *call)
{
    static const size_t arguments[] = {WORD(rdi), WORD(rsi), WORD(rdx),
                                       WORD(r10), WORD(r8),  WORD(r9)};
    /* Until it has made the call, the kernel shows this as its result. */
    if (registers_call_result(registers) != -ENOSYS)
        return false;
    registers->words[WORD(orig_rax)] = (uint64_t)call->number;
    for (size_t i = 0; i < G_N_ELEMENTS(arguments); i++)
        registers->words[arguments[i]] = call->arguments[i];
    return true;
}

bool thread_is_entering_call(pid_t thread, const struct registers *registers,
                             const struct remote_call *call)
{
    struct user_regs_struct at = registers_named(registers);
    const uint64_t arguments[] = {at.rdi, at.rsi, at.rdx, at.r10, at.r8, at.r9};
    if (at.cs != USER_CODE_SEGMENT || at.orig_rax != (uint64_t)call->number ||
        memcmp(arguments, call->arguments, sizeof(arguments)) != 0)
        return false;
    /*
     * `int 0x80` makes an i386 call with the same registers. Linux before 5.3 cannot tell us so,
     * and answers EIO. An exec that is made that way still ends the hold.
     */
    struct __ptrace_syscall_info info;
    if (ptrace(PTRACE_GET_SYSCALL_INFO, thread, sizeof(info), &info) < 0)
        return errno == EIO;
    return info.op == PTRACE_SYSCALL_INFO_ENTRY && info.arch == arch_audit_id;
}

bool registers_call_will_restart(const struct registers *registers)
{
    int64_t result = registers_call_result(registers);
    return result == RESTART_SYS || result == RESTART_NO_INTERRUPT || result == RESTART_NO_HANDLER;
}

static bool waits_without_timeout(const struct user_regs_struct *named)
{
    switch (named->orig_rax) {
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
        return (int)named->r10 < 0;
    case SYS_epoll_pwait2:
    case SYS_semtimedop:
        return named->r10 == 0;
    case SYS_rt_sigtimedwait:
        return named->rdx == 0;
    case SYS_semop:
        return true;
    default:
        return false;
    }
}

bool registers_resume_endless_wait(struct registers *registers)
{
    struct user_regs_struct named = registers_named(registers);
    if (registers_call_result(registers) != -EINTR || !waits_without_timeout(&named))
        return false;
    /* A signal handler that runs first still makes it EINTR. */
    registers->words[WORD(rax)] = (uint64_t)RESTART_NO_HANDLER;
    return true;
}

void signal_frames_find(const uint64_t *stack, size_t words, GArray *frames)
{
    /* Words of the kernel's ucontext. */
    enum {
        FLAGS = 0,
        LINK = 1,
        SP = 20,
        PC = 21,
        SEGMENTS = 23,
        BLOCKED = 37
    };
    enum {
        KNOWN_FLAGS = 0xff
    };

    for (const uint64_t *context = stack; context + BLOCKED < stack + words; context++) {
        if ((uint16_t)context[SEGMENTS] == USER_CODE_SEGMENT && context[LINK] == 0 &&
            context[FLAGS] <= KNOWN_FLAGS) {
            struct signal_frame frame = {context[PC], context[SP], context[BLOCKED]};
            g_array_append_val(frames, frame);
        }
    }
}
