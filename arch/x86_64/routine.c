/* No instruction here changes the flags, so they need no restoring. */
#include <signal.h>
#include <sys/syscall.h>

#include "emit.h"
#include "registers.h"

#define SYSCALL_SIZE 2
#define OPCODE_NOP 0x90

static const enum cpu_register argument_registers[] = {RDI, RSI, RDX, R10, R8, R9};

static void emit_load(GByteArray *code, enum cpu_register destination, uint64_t value)
{
    bool wide = value > UINT32_MAX;
    if (wide || destination >= R8)
        EMIT(code, 0x40 | wide << 3 | (destination >= R8));
    EMIT(code, 0xb8 | (destination & 7));
    emit_value(code, value, wide ? 8 : 4);
}

static void emit_copy(GByteArray *code, enum cpu_register destination, enum cpu_register source)
{
    EMIT(code, 0x48 | (source >= R8) << 2 | (destination >= R8), 0x89,
         0xc0 | (source & 7) << 3 | (destination & 7));
}

static void emit_system_call(GByteArray *code, long number)
{
    emit_load(code, RAX, (uint64_t)number);
    EMIT(code, 0x0f, 0x05);
}

#define FAR_JUMP_SIZE 14

static void emit_far_jump(GByteArray *code, uint64_t destination)
{
    EMIT(code, 0xff, 0x25, 0, 0, 0, 0); /* jmp [the next word] */
    emit_value(code, destination, sizeof(destination));
}

/* Returns the offset at which the system call instruction ends. */
static size_t emit_call(GByteArray *code, const struct remote_call *call, bool left_out)
{
    for (size_t i = 0; i < G_N_ELEMENTS(argument_registers); i++) {
        if (call->kept_result_in >> i & 1)
            emit_copy(code, argument_registers[i], RBX);
        else
            emit_load(code, argument_registers[i], call->arguments[i]);
    }
    emit_system_call(code, call->number);
    size_t end = code->len;
    if (left_out)
        memset(code->data + code->len - SYSCALL_SIZE, OPCODE_NOP, SYSCALL_SIZE);
    if (call->keeps_result)
        emit_copy(code, RBX, RAX);
    if (call->child_starts_at) {
        emit_copy(code, RCX, RAX);
        EMIT(code, 0xe3, 2, 0xeb, FAR_JUMP_SIZE); /* jrcxz to the far jump; else jmp over it */
        emit_far_jump(code, call->child_starts_at);
    }
    return end;
}

size_t routine_call_end(const struct remote_call *calls, size_t index)
{
    g_autoptr(GByteArray) code = g_byte_array_new();
    for (size_t i = 0; i < index; i++)
        emit_call(code, &calls[i], false);
    return emit_call(code, &calls[index], false);
}

/* Does what the kernel would have done on the way back from the interrupted call. */
static struct user_regs_struct with_restart(const struct registers *registers)
{
    struct user_regs_struct named = registers_named(registers);
    if (!registers_in_system_call(registers))
        return named;
    if (registers_call_will_restart(registers))
        named.rax = named.orig_rax;
    else if (registers_call_result(registers) == RESTART_BLOCK)
        named.rax = SYS_restart_syscall;
    else
        return named;
    named.rip -= SYSCALL_SIZE;
    return named;
}

GBytes *routine_assemble(const struct remote_call *calls, size_t count, size_t approved,
                         const struct registers *resume, uint64_t blocked)
{
    GByteArray *code = g_byte_array_new();
    for (size_t i = 0; i < count; i++)
        emit_call(code, &calls[i], calls[i].needs_host && i >= approved);

    /* lea rsi, [the mask]; jmp over it */
    EMIT(code, 0x48, 0x8d, 0x35, 2, 0, 0, 0, 0xeb, sizeof(blocked));
    emit_value(code, blocked, sizeof(blocked));
    emit_load(code, RDI, SIG_SETMASK);
    emit_load(code, RDX, 0);
    emit_load(code, R10, sizeof(blocked));
    emit_system_call(code, SYS_rt_sigprocmask);

    struct user_regs_struct old = with_restart(resume);
    const uint64_t values[] = {
        [RAX] = old.rax, [RCX] = old.rcx, [RDX] = old.rdx, [RBX] = old.rbx, [RSI] = old.rsi,
        [RDI] = old.rdi, [R8] = old.r8,   [R9] = old.r9,   [R10] = old.r10, [R11] = old.r11};
    for (enum cpu_register which = RAX; which <= R11; which++) {
        if (which != RSP && which != RBP)
            emit_load(code, which, values[which]);
    }
    emit_far_jump(code, old.rip);
    return g_byte_array_free_to_bytes(code);
}
