/* The pieces that stubs are made of. */
#pragma once

#include "arch.h"
#include "emit.h"

#define OPCODE_PUSH 0x50
#define OPCODE_POP 0x58
#define OPCODE_CALL 0xe8
#define OPCODE_JUMP 0xe9
#define STUB_ALIGNMENT 16
#define CACHE_LINE_SIZE 64

static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};

static inline uint64_t here(const struct code_buffer *code)
{
    return code->address + code->bytes->len;
}

/* `trailing` is the number of bytes between this operand and the end of its instruction. */
static inline void emit_relative(struct code_buffer *code, uint64_t target, unsigned trailing)
{
    emit_value(code->bytes, target - (here(code) + 4 + trailing), 4);
}

static inline void emit_branch(struct code_buffer *code, uint8_t opcode, uint64_t target)
{
    EMIT(code->bytes, opcode);
    emit_relative(code, target, 0);
}

static inline void emit_stack_operation(struct code_buffer *code, uint8_t opcode,
                                        enum cpu_register which)
{
    if (which >= R8)
        EMIT(code->bytes, 0x41);
    EMIT(code->bytes, opcode | (which & 7));
}

/* Calls with the stub's own arguments. What `before` held is in `after` when it returns. */
static inline void emit_forwarding_call(struct code_buffer *code, uint64_t function,
                                        enum cpu_register before, enum cpu_register after)
{
    emit_stack_operation(code, OPCODE_PUSH, before);
    for (int i = 0; i < FORWARDED_STACK_WORDS; i++)
        EMIT(code->bytes, 0xff, 0x74, 0x24, 8 * (FORWARDED_STACK_WORDS + 1)); /* push [rsp + n] */
    emit_branch(code, OPCODE_CALL, function);
    EMIT(code->bytes, 0x48, 0x83, 0xc4, 8 * FORWARDED_STACK_WORDS); /* add rsp, n */
    emit_stack_operation(code, OPCODE_POP, after);
}

static inline uint64_t begin_stub(struct code_buffer *code, unsigned alignment)
{
    while (here(code) % alignment)
        EMIT(code->bytes, 0xcc);
    return here(code);
}

/* For a stub that a patch or a GOT slot leads to. Each cache line that it spans costs time. */
static inline uint64_t begin_hot_stub(struct code_buffer *code)
{
    uint64_t stub = begin_stub(code, CACHE_LINE_SIZE);
    g_byte_array_append(code->bytes, endbr64, sizeof(endbr64));
    return stub;
}
