/* Follows a call's result through registers and the stack, along every branch, to a return. */
#include <string.h>

#include "decoder.h"
#include "emit.h"

#define MAX_STEPS 4096
#define NO_SLOT INT32_MIN
/* In the middle of a function rbp is not known. This offset keeps its slots apart from rsp's. */
#define UNKNOWN_FRAME (1 << 24)

/* The places that hold the value when `pc` is reached. Offsets are from rsp at the start. */
struct trail {
    uint64_t pc;
    uint32_t registers;
    int32_t slot;
    int32_t top;      /* rsp, or NO_SLOT */
    int32_t frame;    /* rbp, or NO_SLOT while it is no frame pointer */
    uint64_t results; /* how many calls to a slow path this trail has passed */
};

static int32_t add_offset(int32_t base, int64_t offset)
{
    int32_t sum;
    return base == NO_SLOT || __builtin_add_overflow(base, offset, &sum) ? NO_SLOT : sum;
}

static int32_t stack_register(const struct trail *trail, x86_reg name)
{
    return name == X86_REG_RSP ? trail->top : name == X86_REG_RBP ? trail->frame : NO_SLOT;
}

static int32_t stack_slot(const struct trail *trail, const cs_x86_op *operand)
{
    if (operand->type != X86_OP_MEM || operand->mem.index != X86_REG_INVALID)
        return NO_SLOT;
    return add_offset(stack_register(trail, operand->mem.base), operand->mem.disp);
}

/* The place on the stack whose address the instruction puts into its first operand. */
static int32_t stack_address(const cs_insn *instruction, const struct trail *trail)
{
    const cs_x86_op *to = &instruction->detail->x86.operands[0], *from = to + 1;
    if (instruction->id == X86_INS_LEA)
        return stack_slot(trail, from);
    if (instruction->id == X86_INS_MOV && from->type == X86_OP_REG)
        return stack_register(trail, from->reg);
    bool adds = instruction->id == X86_INS_ADD;
    if ((adds || instruction->id == X86_INS_SUB) && to->type == X86_OP_REG &&
        from->type == X86_OP_IMM && from->imm != INT64_MIN)
        return add_offset(stack_register(trail, to->reg), adds ? from->imm : -from->imm);
    return NO_SLOT;
}

static int32_t top_after(const struct decoder *decoder, const struct trail *trail)
{
    switch (decoder->instruction->id) {
    case X86_INS_PUSH:
        return add_offset(trail->top, -8);
    case X86_INS_POP:
        return add_offset(trail->top, 8);
    case X86_INS_LEAVE:
        return add_offset(trail->frame, 8);
    default:
        return decoder_is_call(decoder) ? trail->top : stack_address(decoder->instruction, trail);
    }
}

/* A call is taken to destroy the registers in `lost_in_call`. */
static void execute(const struct decoder *decoder, struct trail *trail, uint32_t lost_in_call)
{
    const cs_insn *instruction = decoder->instruction;
    const cs_x86_op *operands = instruction->detail->x86.operands;
    const struct trail before = *trail;
    bool moves = instruction->id == X86_INS_MOV;
    uint32_t written = decoder_written_registers(decoder);
    if (written & STACK_POINTER_REGISTER)
        trail->top = top_after(decoder, &before);
    if (written & register_bit(X86_REG_RBP))
        trail->frame = moves ? stack_address(instruction, &before) : NO_SLOT;
    trail->registers = decoder_follow_value(decoder, trail->registers);
    if (decoder_is_call(decoder))
        trail->registers &= ~lost_in_call;
    if (!moves)
        return;

    const cs_x86_op *to = &operands[0], *from = &operands[1];
    bool is_whole = from->size == 8;
    int32_t slot = stack_slot(&before, to);
    if (to->type == X86_OP_REG && is_whole && before.slot != NO_SLOT &&
        stack_slot(&before, from) == before.slot)
        trail->registers |= register_bit(to->reg);
    else if (slot != NO_SLOT && from->type == X86_OP_REG && is_whole &&
             before.registers & register_bit(from->reg))
        trail->slot = slot;
    else if (slot == before.slot)
        trail->slot = NO_SLOT;
}

bool code_returns_result(const struct elf_image *image, const struct code_reference *call)
{
    /* A jump hands the callee's result straight to the caller. */
    if (call->kind != REFERENCE_CALL)
        return call->kind == REFERENCE_JUMP;

    SCOPED(decoder) decoder = decoder_create(image);
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(struct trail));
    struct trail first = {
        .pc = call->next, .registers = RESULT_REGISTER, .slot = NO_SLOT, .frame = UNKNOWN_FRAME};
    g_array_append_val(pending, first);
    /* One step of each trail in turn, so that a loop cannot starve the others. */
    for (guint step = 0; step < pending->len && step < MAX_STEPS; step++) {
        struct trail trail = g_array_index(pending, struct trail, step);
        struct elf_function function;
        if (!elf_image_function_at(image, trail.pc, &function) || !decoder_next(decoder, &trail.pc))
            continue;
        if (decoder_is_return(decoder) && trail.registers & RESULT_REGISTER)
            return true;
        execute(decoder, &trail, CALLER_SAVED_REGISTERS);
        if (!trail.registers && trail.slot == NO_SLOT)
            continue;
        struct trail taken = trail;
        if (decoder_is_jump(decoder) && decoder_branch_target(decoder, &taken.pc))
            g_array_append_val(pending, taken);
        bool goes_on = !decoder_is_return(decoder) && decoder->instruction->id != X86_INS_JMP;
        if (goes_on && trail.pc < function.end)
            g_array_append_val(pending, trail);
    }
    return false;
}

struct proof {
    struct decoder *decoder;
    const struct allocating_code *code;
    bool may_call_after;
    int steps;
    GArray *trails; /* each that has come to a jump, once */
};

static void add_trail(struct proof *proof, struct trail trail)
{
    for (guint i = 0; i < proof->trails->len; i++) {
        if (memcmp(&g_array_index(proof->trails, struct trail, i), &trail, sizeof(trail)) == 0)
            return;
    }
    g_array_append_val(proof->trails, trail);
}

/* A stub passes on only a few arguments from the stack, and a callee could change the slot. */
static bool misuses_stack(const cs_insn *instruction, const struct trail *trail)
{
    const cs_x86 *detail = &instruction->detail->x86;
    int32_t address = instruction->id == X86_INS_LEA ? stack_address(instruction, trail) : NO_SLOT;
    bool misuses =
        trail->top == NO_SLOT || address > 0 || (address != NO_SLOT && address == trail->slot);
    for (int i = 0; i < detail->op_count; i++)
        misuses |= stack_slot(trail, &detail->operands[i]) > 8 * FORWARDED_STACK_WORDS;
    return misuses;
}

static const struct slow_branch *slow_branch_at(const struct allocating_code *code,
                                                uint64_t address)
{
    for (guint i = 0; i < code->branches->len; i++) {
        const struct slow_branch *branch = &g_array_index(code->branches, struct slow_branch, i);
        if (branch->address == address)
            return branch;
    }
    return NULL;
}

static const char *follow_jump(struct proof *proof, struct trail trail)
{
    const cs_insn *instruction = proof->decoder->instruction;
    const struct slow_branch *forced = slow_branch_at(proof->code, instruction->address);
    struct trail taken = trail;
    if (!decoder_branch_target(proof->decoder, &taken.pc))
        return "it jumps through a pointer";
    if (!forced || forced->is_taken)
        add_trail(proof, taken);
    if (forced ? !forced->is_taken : instruction->id != X86_INS_JMP)
        add_trail(proof, trail);
    return NULL;
}

static const char *check_return(const struct trail *trail)
{
    if (trail->results != 1 || !(trail->registers & RESULT_REGISTER))
        return "it can return something else";
    return trail->top == 0 ? NULL : "it is part of another function";
}

/* Follows a trail up to its next jump. Returns why the function is no allocator, or NULL. */
static const char *follow_block(struct proof *proof, struct trail trail)
{
    struct decoder *decoder = proof->decoder;
    while (decoder_next(decoder, &trail.pc)) {
        if (++proof->steps > MAX_STEPS)
            return "it is too long";
        if (misuses_stack(decoder->instruction, &trail))
            return "its use of the stack is not plain";
        if (decoder_is_return(decoder))
            return check_return(&trail);
        if (allocating_call_at(proof->code, trail.pc)) {
            trail.registers = RESULT_REGISTER;
            if (++trail.results > 1)
                return "it makes several objects";
            if (decoder->instruction->id == X86_INS_JMP)
                return check_return(&trail);
            if (!decoder_is_call(decoder))
                return "it branches to the slow path";
        } else if (decoder_is_jump(decoder)) {
            return follow_jump(proof, trail);
        } else if (decoder_never_returns(decoder)) {
            return NULL;
        } else if (decoder_is_call(decoder) && trail.results && !proof->may_call_after) {
            return "it goes on to call other functions";
        } else {
            /* A compiler keeps a value in another register only if the callee spares that. */
            execute(decoder, &trail, BOTH_RESULT_REGISTERS);
        }
    }
    return "it cannot be decoded";
}

const char *code_why_no_allocator(const struct elf_image *image, const struct allocating_code *code,
                                  bool may_call_after)
{
    SCOPED(decoder) decoder = decoder_create(image);
    g_autoptr(GArray) trails = g_array_new(FALSE, FALSE, sizeof(struct trail));
    struct proof proof = {decoder, code, may_call_after, 0, trails};
    add_trail(&proof,
              (struct trail){.pc = code->function.start, .slot = NO_SLOT, .frame = NO_SLOT});
    const char *flaw = NULL;
    for (guint i = 0; !flaw && i < trails->len; i++)
        flaw = follow_block(&proof, g_array_index(trails, struct trail, i));
    return flaw;
}
