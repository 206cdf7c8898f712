/* Finds the branches by which an inlined allocator leaves its fast path, and forces them. */
#include "code_arch.h"
#include "decoder.h"

#define MAX_INSTRUCTIONS 65536
/* Between such a branch and the calls, there is only the setting up of their arguments. */
#define MAX_STEPS_TO_CALLS 128
#define MAX_STEPS_TO_FIRST_TEST 64
#define SHORT_BRANCH_SIZE 2
#define NEAR_BRANCH_SIZE 6

/* What a linear pass knows about the member that was read last, and about the CPU's flags. */
struct scan {
    int64_t offset;
    uint32_t owners; /* the registers that point to its struct */
    uint32_t loaded; /* the register that has it */
    uint64_t mask;   /* 0 unless the flags are those of a test of it */
    uint64_t test;   /* where that is */
};

static bool is_member(const cs_x86_op *operand)
{
    return operand->type == X86_OP_MEM && operand->mem.index == X86_REG_INVALID &&
           operand->mem.base != X86_REG_RSP && operand->mem.base != X86_REG_RIP;
}

static bool writes_flags(const cs_insn *instruction)
{
    switch (instruction->id) {
    case X86_INS_MOV:
    case X86_INS_MOVABS:
    case X86_INS_MOVZX:
    case X86_INS_MOVSXD:
    case X86_INS_LEA:
    case X86_INS_PUSH:
        return false;
    default:
        return true;
    }
}

static void scan_instruction(struct scan *scan, const struct decoder *decoder)
{
    const cs_insn *instruction = decoder->instruction;
    const cs_x86_op *first = &instruction->detail->x86.operands[0], *second = first + 1;
    bool tests = instruction->id == X86_INS_TEST && second->type == X86_OP_IMM;
    bool loads = (instruction->id == X86_INS_MOVZX || instruction->id == X86_INS_MOV) &&
                 first->type == X86_OP_REG && first->size < 8 && is_member(second) && !scan->mask;
    if (loads || (tests && is_member(first))) {
        const x86_op_mem *member = loads ? &second->mem : &first->mem;
        *scan = (struct scan){.offset = member->disp, .owners = register_bit(member->base)};
    }
    scan->owners = decoder_follow_value(decoder, scan->owners);
    scan->loaded =
        loads ? register_bit(first->reg) : scan->loaded & ~decoder_written_registers(decoder);
    if (writes_flags(instruction))
        scan->mask = 0;
    if (tests && (is_member(first) ||
                  (first->type == X86_OP_REG && scan->loaded & register_bit(first->reg)))) {
        scan->mask = (uint64_t)second->imm;
        scan->test = instruction->address;
    }
    if (decoder_is_call(decoder) || decoder_is_return(decoder) || instruction->id == X86_INS_JMP)
        *scan = (struct scan){0};
}

struct member_bit code_first_tested_bit(const struct elf_image *image, struct elf_function function)
{
    SCOPED(decoder) decoder = decoder_create(image);
    struct scan scan = {0};
    uint64_t pc = function.start;
    for (int i = 0; i < MAX_STEPS_TO_FIRST_TEST && !scan.mask && pc < function.end &&
                    decoder_next(decoder, &pc);
         i++)
        scan_instruction(&scan, decoder);
    return (struct member_bit){scan.offset, scan.mask & -scan.mask};
}

const struct code_reference *allocating_call_at(const struct allocating_code *code, uint64_t next)
{
    for (guint i = 0; i < code->calls->len; i++) {
        const struct code_reference *call = &g_array_index(code->calls, struct code_reference, i);
        if (call->next == next)
            return call;
    }
    return NULL;
}

struct way {
    uint64_t pc;
    uint32_t owners;
};

/*
 * Whether every way on comes to one of the calls, or ends the program, first. The call must be
 * given the struct that was tested, which shows that the test was the allocator's own.
 */
static bool leads_to_calls(const struct elf_image *image, const struct allocating_code *code,
                           struct way first, struct slow_branch *branch)
{
    SCOPED(decoder) decoder = decoder_create(image);
    struct way pending[MAX_STEPS_TO_CALLS + 1] = {first};
    size_t count = 1, found = 0;
    for (int step = 0; count; step++) {
        struct way way = pending[--count];
        if (step == MAX_STEPS_TO_CALLS || !decoder_next(decoder, &way.pc))
            return false;
        way.owners = decoder_follow_value(decoder, way.owners);
        bool is_conditional = decoder_is_jump(decoder) && decoder->instruction->id != X86_INS_JMP;
        if (allocating_call_at(code, way.pc)) {
            if (is_conditional || !(way.owners & ARGUMENT_REGISTERS) ||
                found == G_N_ELEMENTS(branch->calls))
                return false;
            branch->calls[found++] = way.pc;
        } else if (decoder_is_jump(decoder)) {
            if (is_conditional)
                pending[count++] = way;
            if (!decoder_branch_target(decoder, &way.pc))
                return false;
            pending[count++] = way;
        } else if (!decoder_never_returns(decoder)) {
            if (decoder_is_call(decoder) || decoder_is_return(decoder))
                return false;
            pending[count++] = way;
        }
    }
    return found > 0;
}

/* Other code that jumps to a place after the test would have the branch decide something else. */
static bool is_entered_between(const GArray *jump_targets, uint64_t test, uint64_t branch)
{
    for (guint i = 0; i < jump_targets->len; i++) {
        uint64_t target = g_array_index(jump_targets, uint64_t, i);
        if (target > test && target <= branch)
            return true;
    }
    return false;
}

static bool can_patch(const cs_insn *instruction)
{
    return (instruction->size == SHORT_BRANCH_SIZE || instruction->size == NEAR_BRANCH_SIZE) &&
           arch_can_patch(instruction->address, instruction->size);
}

void code_find_slow_branches(const struct elf_image *image, struct member_bit bit,
                             struct allocating_code *code)
{
    SCOPED(decoder) decoder = decoder_create(image);
    g_autoptr(GArray) jump_targets = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    struct scan scan = {0};
    uint64_t pc = code->function.start, target;
    for (int i = 0; pc < code->function.end; i++) {
        if (i == MAX_INSTRUCTIONS || !decoder_next(decoder, &pc)) {
            g_array_set_size(code->branches, 0);
            return;
        }
        const cs_insn *instruction = decoder->instruction;
        if (decoder_is_jump(decoder) && decoder_branch_target(decoder, &target)) {
            g_array_append_val(jump_targets, target);
            struct slow_branch branch = {.address = instruction->address,
                                         .test = scan.test,
                                         .size = (uint8_t)instruction->size,
                                         .is_taken = instruction->id == X86_INS_JNE};
            if (scan.offset == bit.offset && scan.mask & bit.mask &&
                (branch.is_taken || instruction->id == X86_INS_JE) && can_patch(instruction) &&
                leads_to_calls(image, code,
                               (struct way){branch.is_taken ? target : pc, scan.owners}, &branch))
                g_array_append_val(code->branches, branch);
        }
        scan_instruction(&scan, decoder);
    }
    for (guint i = code->branches->len; i-- > 0;) {
        const struct slow_branch *branch = &g_array_index(code->branches, struct slow_branch, i);
        if (is_entered_between(jump_targets, branch->test, branch->address))
            g_array_remove_index(code->branches, i);
    }
}

/* One instruction takes the place of one of the same length, so no thread can be inside it. */
struct patch patch_slow_branch(const struct slow_branch *branch, uint64_t bias)
{
    static const struct patch forms[2][2] = {
        {{.size = 2, .replacement = {0x66, 0x90}},                         /* nop */
         {.size = 1, .replacement = {0xeb}}},                              /* jmp */
        {{.size = 6, .replacement = {0x66, 0x0f, 0x1f, 0x44, 0x00, 0x00}}, /* nop */
         {.size = 2, .replacement = {0x40, 0xe9}}}};                       /* rex jmp */
    struct patch patch = forms[branch->size == NEAR_BRANCH_SIZE][branch->is_taken];
    patch.address = bias + branch->address;
    return patch;
}
