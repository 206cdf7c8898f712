#include "freestanding/unwind/rule.h"

#include "unwind_arch.h"

#define MAX_REMEMBERED_STATES 4

/* Call frame instructions, from section 6.4.2 of DWARF 5. */
enum instruction {
    DW_CFA_nop = 0x00,
    DW_CFA_advance_loc1 = 0x02,
    DW_CFA_advance_loc2 = 0x03,
    DW_CFA_advance_loc4 = 0x04,
    DW_CFA_offset_extended = 0x05,
    DW_CFA_restore_extended = 0x06,
    DW_CFA_undefined = 0x07,
    DW_CFA_same_value = 0x08,
    DW_CFA_register = 0x09,
    DW_CFA_remember_state = 0x0a,
    DW_CFA_restore_state = 0x0b,
    DW_CFA_def_cfa = 0x0c,
    DW_CFA_def_cfa_register = 0x0d,
    DW_CFA_def_cfa_offset = 0x0e,
    DW_CFA_def_cfa_expression = 0x0f,
    DW_CFA_expression = 0x10,
    DW_CFA_offset_extended_sf = 0x11,
    DW_CFA_def_cfa_sf = 0x12,
    DW_CFA_def_cfa_offset_sf = 0x13,
    DW_CFA_val_offset = 0x14,
    DW_CFA_val_offset_sf = 0x15,
    DW_CFA_val_expression = 0x16,
    DW_CFA_GNU_args_size = 0x2e,
    /* These have an operand in their low six bits. */
    DW_CFA_advance_loc = 0x40,
    DW_CFA_offset = 0x80,
    DW_CFA_restore = 0xc0,
};

enum {
    DW_OP_deref = 0x06,
    DW_OP_breg0 = 0x70,
};

/* The three columns of the CFI table that are followed. `sp` is the canonical frame address (CFA).
 */
struct row {
    struct unwind_value sp, fp, pc;
};

struct machine {
    struct fde fde;
    uint8_t remembered_count;
    uint64_t location;
    struct row row;
    struct row initial;
    struct row remembered[MAX_REMEMBERED_STATES];
};

static uint8_t base_of(uint64_t number)
{
    if (number == DWARF_STACK_POINTER)
        return BASE_STACK_POINTER;
    return number == DWARF_FRAME_POINTER ? BASE_FRAME_POINTER : BASE_UNKNOWN;
}

/* Compilers and libc write only "register + offset", with or without a load after it. */
static struct unwind_value take_expression(struct cursor *code, bool is_address)
{
    struct cursor expression = cfi_block(code, cfi_uleb128(code));
    struct unwind_value value = {.base = base_of(cfi_uint(&expression, 1) - DW_OP_breg0)};
    value.offset = (int32_t)cfi_sleb128(&expression);
    value.loaded = is_address || (expression.left && expression.at[0] == DW_OP_deref);
    if (expression.overrun || expression.left != (size_t)(value.loaded && !is_address))
        value.base = BASE_UNKNOWN;
    return value;
}

static struct unwind_value take_register_rule(const struct machine *machine, struct cursor *code,
                                              uint8_t instruction)
{
    switch (instruction) {
    case DW_CFA_undefined:
        return (struct unwind_value){.base = BASE_UNDEFINED};
    case DW_CFA_same_value:
        return (struct unwind_value){.base = BASE_UNCHANGED};
    case DW_CFA_register:
        return (struct unwind_value){.base = base_of(cfi_uleb128(code))};
    case DW_CFA_expression:
    case DW_CFA_val_expression:
        return take_expression(code, instruction == DW_CFA_expression);
    default:
        break;
    }
    bool is_signed =
        instruction == DW_CFA_offset_extended_sf || instruction == DW_CFA_val_offset_sf;
    uint64_t units = is_signed ? cfi_sleb128(code) : cfi_uleb128(code);
    return (struct unwind_value){
        BASE_CALLER_STACK, instruction != DW_CFA_val_offset && instruction != DW_CFA_val_offset_sf,
        (int32_t)(units * machine->fde.data_factor)};
}

static void set_register(struct machine *machine, struct cursor *code, uint8_t instruction,
                         uint64_t number)
{
    bool is_pc = number == DWARF_RETURN_ADDRESS;
    struct unwind_value value = is_pc ? machine->initial.pc : machine->initial.fp;
    if (instruction != DW_CFA_restore && instruction != DW_CFA_restore_extended)
        value = take_register_rule(machine, code, instruction);
    if (is_pc)
        machine->row.pc = value;
    else if (number == DWARF_FRAME_POINTER)
        machine->row.fp = value;
}

static void define_cfa(struct machine *machine, struct cursor *code, uint8_t instruction)
{
    struct unwind_value *sp = &machine->row.sp;
    if (instruction != DW_CFA_def_cfa_offset && instruction != DW_CFA_def_cfa_offset_sf) {
        sp->base = base_of(cfi_uleb128(code));
        sp->loaded = false;
    }
    if (instruction == DW_CFA_def_cfa_sf || instruction == DW_CFA_def_cfa_offset_sf)
        sp->offset = (int32_t)(cfi_sleb128(code) * machine->fde.data_factor);
    else if (instruction != DW_CFA_def_cfa_register)
        sp->offset = (int32_t)cfi_uleb128(code);
}

static bool execute(struct machine *machine, struct cursor *code)
{
    uint8_t byte = (uint8_t)cfi_uint(code, 1);
    uint8_t instruction = byte & 0xc0 ? byte & 0xc0 : byte;
    switch (instruction) {
    case DW_CFA_nop:
        return true;
    case DW_CFA_advance_loc:
        machine->location += (byte & 0x3f) * machine->fde.code_factor;
        return true;
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        machine->location +=
            cfi_uint(code, 1U << (byte - DW_CFA_advance_loc1)) * machine->fde.code_factor;
        return true;
    case DW_CFA_offset:
    case DW_CFA_restore:
        set_register(machine, code, instruction, byte & 0x3f);
        return true;
    case DW_CFA_remember_state:
        if (machine->remembered_count == MAX_REMEMBERED_STATES)
            return false;
        machine->remembered[machine->remembered_count++] = machine->row;
        return true;
    case DW_CFA_restore_state:
        if (!machine->remembered_count)
            return false;
        machine->row = machine->remembered[--machine->remembered_count];
        return true;
    case DW_CFA_def_cfa:
    case DW_CFA_def_cfa_sf:
    case DW_CFA_def_cfa_register:
    case DW_CFA_def_cfa_offset:
    case DW_CFA_def_cfa_offset_sf:
        define_cfa(machine, code, instruction);
        return true;
    case DW_CFA_def_cfa_expression:
        machine->row.sp = take_expression(code, false);
        return true;
    case DW_CFA_GNU_args_size:
        cfi_uleb128(code);
        return true;
    default:
        if (instruction < DW_CFA_offset_extended || instruction > DW_CFA_val_expression)
            return false;
        set_register(machine, code, instruction, cfi_uleb128(code));
        return true;
    }
}

static bool run(struct machine *machine, struct cursor *code, uint64_t address)
{
    while (code->left && !code->overrun && machine->location <= address) {
        if (!execute(machine, code))
            return false;
    }
    return !code->overrun;
}

bool unwind_rule_find(const struct unwind_tables *tables, uint64_t address,
                      struct unwind_rule *rule)
{
    struct machine machine = {.row = {.sp.base = BASE_UNKNOWN, .pc.base = BASE_UNKNOWN}};
    struct fde *fde = &machine.fde;
    uint64_t nearest = eh_frame_search(tables, address);
    if (!nearest || !eh_frame_read_fde(tables, nearest, fde) || address - fde->start >= fde->size ||
        fde->return_register != DWARF_RETURN_ADDRESS)
        return false;

    machine.location = fde->start;
    if (!run(&machine, &fde->initial_instructions, address))
        return false;
    machine.initial = machine.row;
    if (!run(&machine, &fde->instructions, address))
        return false;
    *rule = (struct unwind_rule){machine.row.sp, machine.row.fp, machine.row.pc, fde->start,
                                 fde->is_signal_frame};
    return true;
}
