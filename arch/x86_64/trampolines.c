#include <inttypes.h>
#include <string.h>

#include "decoder.h"
#include "stubs.h"

#define JUMP_SIZE 5
/* More than the agent and the Ruby functions that it calls use. */
#define STACK_PROBE_DEPTH 2048

/* The condition of a jcc, or -1. */
static int jump_condition(const cs_insn *instruction)
{
    const uint8_t *opcode = instruction->detail->x86.opcode;
    if ((opcode[0] & 0xf0) == 0x70)
        return opcode[0] & 0x0f;
    return opcode[0] == 0x0f && (opcode[1] & 0xf0) == 0x80 ? opcode[1] & 0x0f : -1;
}

static struct error *check_branches(struct decoder *decoder, struct elf_function function,
                                    const struct prologue *prologue)
{
    for (uint64_t address = function.start; address < function.end;) {
        uint64_t target;
        if (!decoder_next(decoder, &address))
            return error_create("cannot decode the instruction at 0x%" PRIx64, address);
        if (decoder_is_jump(decoder) && decoder_branch_target(decoder, &target) &&
            target >= function.start && target < prologue->address + JUMP_SIZE)
            return error_create("it jumps back to its first bytes");
    }
    return NULL;
}

struct error *prologue_find(const struct elf_image *image, uint64_t function,
                            struct prologue *prologue)
{
    struct elf_function bounds;
    if (!elf_image_function_at(image, function, &bounds) || bounds.start != function)
        return error_create("its bounds are not in .eh_frame");
    const uint8_t *first = elf_image_bytes(image, function, sizeof(endbr64));
    uint64_t start = function;
    if (first && memcmp(first, endbr64, sizeof(endbr64)) == 0)
        start += sizeof(endbr64);

    SCOPED(decoder) decoder = decoder_create(image);
    uint64_t end = start;
    int instructions = 0;
    for (; end < start + JUMP_SIZE; instructions++) {
        if (!decoder_next(decoder, &end) || end > bounds.end)
            return error_create("it is too short");
        bool transfers =
            decoder_is_call(decoder) || decoder_is_jump(decoder) || decoder_is_return(decoder);
        uint64_t target;
        bool has_long_form = decoder_is_call(decoder) || decoder->instruction->id == X86_INS_JMP ||
                             jump_condition(decoder->instruction) >= 0;
        /* A branch grows when it is moved, and a call would return into the patch. */
        if ((transfers && end < start + JUMP_SIZE) ||
            (decoder_branch_target(decoder, &target) && !has_long_form))
            return error_create("it starts with a branch");
    }
    *prologue = (struct prologue){start, end - start, instructions == 1};
    return check_branches(decoder, bounds, prologue);
}

static void emit_moved_instruction(struct code_buffer *code, const struct decoder *decoder,
                                   uint64_t bias)
{
    const cs_insn *instruction = decoder->instruction;
    uint64_t target;
    if (decoder_branch_target(decoder, &target)) {
        if (jump_condition(instruction) >= 0) {
            EMIT(code->bytes, 0x0f);
            emit_branch(code, 0x80 | jump_condition(instruction), bias + target);
        } else {
            emit_branch(code, decoder_is_call(decoder) ? OPCODE_CALL : OPCODE_JUMP, bias + target);
        }
    } else if (decoder_relative_address(decoder, &target)) {
        /* The displacement has four bytes, whatever capstone says of its size. */
        unsigned before = instruction->detail->x86.encoding.modrm_offset + 1U;
        unsigned after = instruction->size - before - 4;
        g_byte_array_append(code->bytes, instruction->bytes, before);
        emit_relative(code, bias + target, after);
        g_byte_array_append(code->bytes, instruction->bytes + before + 4, after);
    } else {
        g_byte_array_append(code->bytes, instruction->bytes, instruction->size);
    }
}

uint64_t stub_for_prologue(struct code_buffer *code, const struct module_code *module,
                           const struct prologue *prologue)
{
    uint64_t stub = begin_stub(code, STUB_ALIGNMENT);
    SCOPED(decoder) decoder = decoder_create(module->image);
    uint64_t address = prologue->address;
    while (address < prologue->address + prologue->size && decoder_next(decoder, &address))
        emit_moved_instruction(code, decoder, module->bias);
    emit_branch(code, OPCODE_JUMP, module->bias + address);
    return stub;
}

uint64_t stub_far_jump(struct code_buffer *code, uint64_t destination)
{
    uint64_t stub = begin_stub(code, STUB_ALIGNMENT);
    EMIT(code->bytes, 0xff, 0x25, 0, 0, 0, 0); /* jmp [the next word] */
    emit_value(code->bytes, destination, sizeof(destination));
    return stub;
}

static uint64_t begin_gated_stub(struct code_buffer *code, uint64_t gate, uint64_t function)
{
    uint64_t stub = begin_hot_stub(code);
    EMIT(code->bytes, 0x80, 0x3d); /* cmp byte [gate], 0 */
    emit_relative(code, gate, 1);
    EMIT(code->bytes, 0, 0x0f);
    emit_branch(code, 0x84, function); /* je */
    /* If the stack is to overflow, it does so here, before anything is half done. */
    EMIT(code->bytes, 0x84, 0x84, 0x24); /* test [rsp - depth], al */
    emit_value(code->bytes, (uint64_t)-STACK_PROBE_DEPTH, 4);
    return stub;
}

uint64_t stub_after_call(struct code_buffer *code, uint64_t gate, uint64_t function,
                         uint64_t handler)
{
    uint64_t stub = begin_gated_stub(code, gate, function);
    emit_forwarding_call(code, function, RDI, RSI);
    EMIT(code->bytes, 0x48, 0x89, 0xc7); /* mov rdi, rax */
    emit_branch(code, OPCODE_JUMP, handler);
    return stub;
}

uint64_t stub_before_call(struct code_buffer *code, uint64_t gate, uint64_t function,
                          uint64_t handler)
{
    /* Save every caller-saved register: with -fipa-ra, callers rely on a leaf sparing some. */
    static const enum cpu_register saved[] = {RAX, RCX, RDX, RSI, RDI, R8, R9, R10, R11};
    uint64_t stub = begin_gated_stub(code, gate, function);
    for (size_t i = 0; i < G_N_ELEMENTS(saved); i++)
        emit_stack_operation(code, OPCODE_PUSH, saved[i]);
    emit_branch(code, OPCODE_CALL, handler);
    for (size_t i = G_N_ELEMENTS(saved); i-- > 0;)
        emit_stack_operation(code, OPCODE_POP, saved[i]);
    emit_branch(code, OPCODE_JUMP, function);
    return stub;
}

struct patch patch_branch_operand(uint64_t operand, uint64_t destination)
{
    uint32_t distance = (uint32_t)(destination - (operand + sizeof(distance)));
    struct patch patch = {.address = operand, .size = sizeof(distance)};
    memcpy(patch.replacement, &distance, sizeof(distance));
    return patch;
}

struct patch patch_jump(uint64_t address, uint64_t destination)
{
    struct patch operand = patch_branch_operand(address + 1, destination);
    struct patch patch = {.address = address, .size = JUMP_SIZE, .replacement = {OPCODE_JUMP}};
    memcpy(patch.replacement + 1, operand.replacement, operand.size);
    return patch;
}
