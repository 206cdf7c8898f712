/*
 * Ruby does not export the variables that lead to its current frame and its heap, but it exports
 * small functions that read them. This follows such a function's straight path, keeping each
 * register as a chain of loads. Whatever it does not understand makes a register unknown.
 */

#include "decoder.h"

#define MAX_STEPS 200
#define MAX_CALL_DEPTH 4

static const x86_reg wide_registers[] = {X86_REG_RAX, X86_REG_RDI, X86_REG_RCX, X86_REG_RDX,
                                         X86_REG_RSI, X86_REG_R8,  X86_REG_R9,  X86_REG_R10,
                                         X86_REG_R11, X86_REG_RBX, X86_REG_RBP, X86_REG_R12,
                                         X86_REG_R13, X86_REG_R14, X86_REG_R15};
static const x86_reg narrow_registers[] = {X86_REG_EAX,  X86_REG_EDI,  X86_REG_ECX, X86_REG_EDX,
                                           X86_REG_ESI,  X86_REG_R8D,  X86_REG_R9D, X86_REG_R10D,
                                           X86_REG_R11D, X86_REG_EBX,  X86_REG_EBP, X86_REG_R12D,
                                           X86_REG_R13D, X86_REG_R14D, X86_REG_R15D};
enum {
    RESULT,
    FIRST_ARGUMENT,
    CALLER_SAVED_COUNT = 9,
    REGISTER_COUNT = 15
};

struct machine {
    const struct module_code *code;
    struct decoder *decoder;
    uint64_t pc;
    uint64_t returns[MAX_CALL_DEPTH];
    int depth;
    struct pointer_path registers[REGISTER_COUNT];
    x86_op_mem spill_place; /* only the latest store to the stack is remembered */
    struct pointer_path spilled;
    struct pointer_path first_pointer;
};

static const struct pointer_path unknown = {.kind = PATH_UNKNOWN};

static struct pointer_path constant(uint64_t address)
{
    return (struct pointer_path){.kind = PATH_ABSOLUTE, .root = address};
}

static bool is_constant(struct pointer_path path)
{
    return path.kind == PATH_ABSOLUTE && !path.loads;
}

static int register_index(const x86_reg *names, x86_reg name)
{
    for (int i = 0; i < REGISTER_COUNT; i++) {
        if (names[i] == name)
            return i;
    }
    return -1;
}

static struct pointer_path register_value(const struct machine *machine, x86_reg name)
{
    int index = register_index(wide_registers, name);
    return index < 0 ? unknown : machine->registers[index];
}

static struct pointer_path address_of(const struct machine *machine, const x86_op_mem *place)
{
    uint64_t relative;
    if (place->index != X86_REG_INVALID)
        return unknown;
    if (decoder_relative_address(machine->decoder, &relative))
        return constant(machine->code->bias + relative);

    struct pointer_path path =
        place->base == X86_REG_INVALID ? constant(0) : register_value(machine, place->base);
    if (place->segment == X86_REG_FS) {
        /* The offset is a literal, or comes from a slot that the loader has filled. */
        if (path.kind != PATH_ABSOLUTE || path.loads > 1)
            return unknown;
        uint64_t offset = path.root + (uint64_t)path.offsets[0];
        path = constant(path.loads ? memory_word(&machine->code->memory, offset) : offset);
        path.kind = PATH_THREAD_POINTER;
    }
    path.offsets[path.loads] += place->disp;
    return path;
}

static bool is_on_stack(const x86_op_mem *place)
{
    return place->base == X86_REG_RSP || place->base == X86_REG_RBP;
}

static struct pointer_path load(struct machine *machine, const x86_op_mem *place)
{
    uint64_t slot;
    if (decoder_relative_address(machine->decoder, &slot) &&
        decoder_got_symbol(machine->decoder, slot))
        return constant(memory_word(&machine->code->memory, machine->code->bias + slot));
    if (is_on_stack(place) && place->base == machine->spill_place.base &&
        place->disp == machine->spill_place.disp)
        return machine->spilled;

    struct pointer_path path = address_of(machine, place);
    if (path.kind == PATH_UNKNOWN || path.loads == PATH_MAX_LOADS)
        return unknown;
    /* The thread pointer points to itself. */
    if (path.kind == PATH_THREAD_POINTER && !path.loads && !path.root && !path.offsets[0])
        return path;
    if (path.loads == 1 && machine->first_pointer.kind == PATH_UNKNOWN) {
        machine->first_pointer = path;
        machine->first_pointer.loads = 0;
        machine->first_pointer.offsets[1] = 0;
    }
    path.loads++;
    return path;
}

static void forget_written_registers(struct machine *machine)
{
    cs_regs read, written;
    uint8_t read_count, written_count = 0;
    cs_regs_access(machine->decoder->handle, machine->decoder->instruction, read, &read_count,
                   written, &written_count);
    for (int i = 0; i < written_count; i++) {
        int index = MAX(register_index(wide_registers, written[i]),
                        register_index(narrow_registers, written[i]));
        if (index >= 0)
            machine->registers[index] = unknown;
    }
}

/* Only the sums that make the address of a thread-local variable matter. */
static struct pointer_path sum(struct machine *machine, const cs_x86_op *to, const cs_x86_op *from)
{
    struct pointer_path left = to->type == X86_OP_REG ? register_value(machine, to->reg) : unknown;
    struct pointer_path right = from->type == X86_OP_IMM   ? constant((uint64_t)from->imm)
                                : from->type == X86_OP_REG ? register_value(machine, from->reg)
                                : from->mem.segment == X86_REG_FS ? load(machine, &from->mem)
                                                                  : unknown;
    struct pointer_path base = is_constant(right) ? left : right;
    struct pointer_path offset = is_constant(right) ? right : left;
    if (!is_constant(offset) || base.kind == PATH_UNKNOWN)
        return unknown;
    base.offsets[base.loads] += (int64_t)offset.root + offset.offsets[0];
    return base;
}

static void execute_data_instruction(struct machine *machine)
{
    const cs_insn *instruction = machine->decoder->instruction;
    const cs_x86_op *to = &instruction->detail->x86.operands[0];
    const cs_x86_op *from = &instruction->detail->x86.operands[1];
    struct pointer_path value = unknown;
    if (instruction->id == X86_INS_LEA)
        value = address_of(machine, &from->mem);
    else if (instruction->id == X86_INS_MOV && from->type == X86_OP_REG)
        value = register_value(machine, from->reg);
    else if (instruction->id == X86_INS_MOV && from->type == X86_OP_IMM)
        value = constant((uint64_t)from->imm);
    else if (instruction->id == X86_INS_MOV)
        value = load(machine, &from->mem);
    else if (instruction->id == X86_INS_ADD)
        value = sum(machine, to, from);

    forget_written_registers(machine);
    if (instruction->id != X86_INS_MOV && value.kind == PATH_UNKNOWN)
        return;
    if (to->type == X86_OP_REG && register_index(wide_registers, to->reg) >= 0) {
        machine->registers[register_index(wide_registers, to->reg)] = value;
    } else if (to->type == X86_OP_MEM && is_on_stack(&to->mem)) {
        machine->spill_place = to->mem;
        machine->spilled = value;
    }
}

static bool execute_return(struct machine *machine)
{
    if (machine->depth == 0)
        return false;
    machine->pc = machine->returns[--machine->depth];
    return true;
}

/*
 * `call *(%rax)` on a TLS descriptor gives an offset from the thread pointer, and changes no other
 * register. For a module loaded at start that is the descriptor's second word, and is negative.
 */
static bool execute_descriptor_call(struct machine *machine)
{
    const cs_x86_op *callee = &machine->decoder->instruction->detail->x86.operands[0];
    struct pointer_path *result = &machine->registers[RESULT];
    if (!decoder_is_call(machine->decoder) || callee->type != X86_OP_MEM ||
        callee->mem.base != X86_REG_RAX || callee->mem.disp || !is_constant(*result))
        return false;
    uint64_t offset = memory_word(&machine->code->memory, result->root + sizeof(uint64_t));
    *result = (int64_t)offset < 0 ? constant(offset) : unknown;
    return true;
}

/* A call or an unconditional jump. */
static bool execute_branch(struct machine *machine)
{
    if (execute_descriptor_call(machine))
        return true;
    if (decoder_is_call(machine->decoder)) {
        if (machine->depth == MAX_CALL_DEPTH)
            return false;
        machine->returns[machine->depth++] = machine->pc;
    }
    if (decoder_branch_target(machine->decoder, &machine->pc))
        return true;

    uint64_t slot;
    const char *name = decoder_relative_address(machine->decoder, &slot)
                           ? decoder_got_symbol(machine->decoder, slot)
                           : NULL;
    struct elf_symbol callee;
    if (name && elf_image_find_symbol(machine->code->image, name, &callee)) {
        machine->pc = callee.address;
        return true;
    }

    struct pointer_path argument = machine->registers[FIRST_ARGUMENT];
    for (int i = 0; i < CALLER_SAVED_COUNT; i++)
        machine->registers[i] = unknown;
    if (g_strcmp0(name, "__tls_get_addr") == 0 && is_constant(argument)) {
        uint64_t resolver = memory_word(&machine->code->memory, machine->code->bias + slot);
        if (resolver)
            machine->registers[RESULT] = (struct pointer_path){
                .kind = PATH_TLS_CALL, .root = argument.root, .resolver = resolver};
    }
    return execute_return(machine);
}

/* Returns whether the function's own return was reached. */
static bool run(struct machine *machine)
{
    SCOPED(decoder) decoder = decoder_create(machine->code->image);
    machine->decoder = decoder;
    bool returned = false;
    for (int steps = 0; steps < MAX_STEPS && decoder_next(decoder, &machine->pc); steps++) {
        if (decoder_is_return(decoder)) {
            returned = !execute_return(machine);
            if (returned)
                break;
        } else if (decoder_is_call(decoder) || decoder->instruction->id == X86_INS_JMP) {
            if (!execute_branch(machine))
                break;
        } else {
            execute_data_instruction(machine);
        }
    }
    machine->decoder = NULL;
    return returned;
}

struct pointer_path code_first_pointer(const struct module_code *code, uint64_t function)
{
    struct machine machine = {.code = code, .pc = function};
    run(&machine);
    return machine.first_pointer;
}

struct pointer_path code_returned_member(const struct module_code *code, uint64_t function)
{
    struct machine machine = {.code = code, .pc = function};
    if (!run(&machine))
        return unknown;
    struct pointer_path path = machine.registers[RESULT];
    if (path.kind != PATH_ABSOLUTE || !path.loads || path.offsets[path.loads])
        return unknown;
    path.loads--;
    return path;
}
