#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "arch_copy.h"
#include "registers.h"

#define RED_ZONE 128
#define MAX_VECTOR_STATE_SIZE 16384

const uint8_t arch_trap_instruction = 0xcc;

static void store(struct registers *registers, struct user_regs_struct named)
{
    memcpy(registers, &named, sizeof(named));
}

bool registers_is_waiting(const struct registers *registers)
{
    int64_t result = registers_call_result(registers);
    return registers_in_system_call(registers) &&
           (result == -EINTR || (result <= RESTART_SYS && result >= RESTART_BLOCK));
}

uint64_t registers_trap_address(const struct registers *registers)
{
    return registers_pc(registers) - sizeof(arch_trap_instruction);
}

uint64_t registers_argument(const struct registers *registers, bool second)
{
    return second ? registers_named(registers).rsi : registers_named(registers).rdi;
}

void registers_return(struct registers *registers, uint64_t word_at_sp)
{
    struct user_regs_struct named = registers_named(registers);
    named.rip = word_at_sp;
    named.rsp += sizeof(word_at_sp);
    store(registers, named);
}

struct remote_call registers_pending_call(const struct registers *registers)
{
    struct user_regs_struct at = registers_named(registers);
    return (struct remote_call){.number = (long)at.orig_rax,
                                .arguments = {at.rdi, at.rsi, at.rdx, at.r10, at.r8, at.r9}};
}

void registers_load_call(struct registers *registers, const struct remote_call *call)
{
    struct user_regs_struct named = registers_named(registers);
    named.rax = (uint64_t)call->number;
    named.rdi = call->arguments[0];
    named.rsi = call->arguments[1];
    named.rdx = call->arguments[2];
    named.r10 = call->arguments[3];
    named.r8 = call->arguments[4];
    named.r9 = call->arguments[5];
    store(registers, named);
}

void registers_set_result(struct registers *registers, int64_t result)
{
    struct user_regs_struct named = registers_named(registers);
    named.rax = (uint64_t)result;
    store(registers, named);
}

GBytes *registers_enter_function(struct registers *registers, uint64_t function, uint64_t argument,
                                 uint64_t return_to)
{
    struct {
        uint64_t return_to;
        struct registers saved;
    } frame = {return_to, *registers};
    struct user_regs_struct named = registers_named(registers);
    named.rsp = ((named.rsp - RED_ZONE - sizeof(frame)) & ~15ULL) - sizeof(return_to);
    named.rdi = argument;
    store(registers, named);
    registers_enter_routine(registers, function);
    return g_bytes_new(&frame, sizeof(frame));
}

GBytes *vector_state_get(pid_t thread)
{
    g_autofree void *state = g_malloc0(MAX_VECTOR_STATE_SIZE);
    struct iovec vector = {state, MAX_VECTOR_STATE_SIZE};
    /* Some virtual CPUs have no XSAVE, and so only the registers that FXSAVE covers. */
    if (ptrace(PTRACE_GETREGSET, thread, (long)NT_X86_XSTATE, &vector) != 0 &&
        (errno != ENODEV || ptrace(PTRACE_GETREGSET, thread, (long)NT_PRFPREG, &vector) != 0))
        return NULL;
    return g_bytes_new(state, vector.iov_len);
}

bool vector_state_set(pid_t thread, GBytes *state)
{
    struct iovec vector = {(void *)g_bytes_get_data(state, NULL), g_bytes_get_size(state)};
    long set = vector.iov_len == sizeof(struct user_fpregs_struct) ? NT_PRFPREG : NT_X86_XSTATE;
    return ptrace(PTRACE_SETREGSET, thread, set, &vector) == 0;
}
