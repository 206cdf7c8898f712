/* Follows a call's result through registers and the stack, along every branch, to a return. */
#include "decoder.h"

#define MAX_STEPS 4096
#define NO_SLOT INT64_MIN

static const x86_reg names[][2] = {
    {X86_REG_RAX, X86_REG_EAX},  {X86_REG_RCX, X86_REG_ECX},  {X86_REG_RDX, X86_REG_EDX},
    {X86_REG_RSI, X86_REG_ESI},  {X86_REG_RDI, X86_REG_EDI},  {X86_REG_R8, X86_REG_R8D},
    {X86_REG_R9, X86_REG_R9D},   {X86_REG_R10, X86_REG_R10D}, {X86_REG_R11, X86_REG_R11D},
    {X86_REG_RBX, X86_REG_EBX},  {X86_REG_RBP, X86_REG_EBP},  {X86_REG_R12, X86_REG_R12D},
    {X86_REG_R13, X86_REG_R13D}, {X86_REG_R14, X86_REG_R14D}, {X86_REG_R15, X86_REG_R15D}};
enum {
    RESULT = 1,
    CALLER_SAVED = (1 << 9) - 1
};

/* The places that hold the value when `pc` is reached. */
struct trail {
    uint64_t pc;
    uint32_t registers;
    int64_t slot; /* an offset from rsp or rbp */
};

static uint32_t register_bit(x86_reg name, bool whole)
{
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        if (names[i][0] == name || (!whole && names[i][1] == name))
            return 1U << i;
    }
    return 0;
}

static int64_t stack_slot(const cs_x86_op *operand)
{
    bool on_stack = operand->type == X86_OP_MEM && operand->mem.index == X86_REG_INVALID &&
                    (operand->mem.base == X86_REG_RSP || operand->mem.base == X86_REG_RBP);
    return on_stack ? operand->mem.disp : NO_SLOT;
}

static bool holds_value(const struct trail *trail, const cs_x86_op *operand)
{
    if (operand->type == X86_OP_REG)
        return trail->registers & register_bit(operand->reg, true);
    return trail->slot != NO_SLOT && trail->slot == stack_slot(operand);
}

static void execute(const struct decoder *decoder, struct trail *trail)
{
    const cs_x86_op *operands = decoder->instruction->detail->x86.operands;
    bool copies = decoder->instruction->id == X86_INS_MOV && holds_value(trail, &operands[1]);
    cs_regs read, written;
    uint8_t read_count, written_count = 0;
    cs_regs_access(decoder->handle, decoder->instruction, read, &read_count, written,
                   &written_count);
    for (int i = 0; i < written_count; i++)
        trail->registers &= ~register_bit(written[i], false);
    if (decoder_is_call(decoder))
        trail->registers &= ~(uint32_t)CALLER_SAVED;

    if (copies && operands[0].type == X86_OP_REG)
        trail->registers |= register_bit(operands[0].reg, true);
    else if (copies && stack_slot(&operands[0]) != NO_SLOT)
        trail->slot = stack_slot(&operands[0]);
}

bool code_returns_result(const struct elf_image *image, const struct code_reference *call)
{
    /* A jump hands the callee's result straight to the caller. */
    if (call->kind != REFERENCE_CALL)
        return call->kind == REFERENCE_JUMP;

    SCOPED(decoder) decoder = decoder_create(image);
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(struct trail));
    struct trail first = {call->next, RESULT, NO_SLOT};
    g_array_append_val(pending, first);
    /* One step of each trail in turn, so that a loop cannot starve the others. */
    for (guint step = 0; step < pending->len && step < MAX_STEPS; step++) {
        struct trail trail = g_array_index(pending, struct trail, step);
        struct elf_function function;
        if (!elf_image_function_at(image, trail.pc, &function) || !decoder_next(decoder, &trail.pc))
            continue;
        if (decoder_is_return(decoder) && trail.registers & RESULT)
            return true;
        execute(decoder, &trail);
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
