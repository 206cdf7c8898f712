#include "freestanding/unwind/rule.h"

#include "base/cursor.h"
#include "unwind_arch.h"

#define MAX_AUGMENTATION_LENGTH 8
#define REMEMBERED_STATES 4
#define TABLE_ENCODING 0x3b /* four signed bytes, relative to the header */
#define ENCODED_RELATIVE 0x10

enum instruction {
    CFA_NOP = 0x00,
    CFA_ADVANCE_LOC1 = 0x02,
    CFA_ADVANCE_LOC2 = 0x03,
    CFA_ADVANCE_LOC4 = 0x04,
    CFA_OFFSET_EXTENDED = 0x05,
    CFA_RESTORE_EXTENDED = 0x06,
    CFA_UNDEFINED = 0x07,
    CFA_SAME_VALUE = 0x08,
    CFA_REGISTER = 0x09,
    CFA_REMEMBER_STATE = 0x0a,
    CFA_RESTORE_STATE = 0x0b,
    CFA_DEF_CFA = 0x0c,
    CFA_DEF_CFA_REGISTER = 0x0d,
    CFA_DEF_CFA_OFFSET = 0x0e,
    CFA_DEF_CFA_EXPRESSION = 0x0f,
    CFA_EXPRESSION = 0x10,
    CFA_OFFSET_EXTENDED_SF = 0x11,
    CFA_DEF_CFA_SF = 0x12,
    CFA_DEF_CFA_OFFSET_SF = 0x13,
    CFA_VAL_OFFSET = 0x14,
    CFA_VAL_OFFSET_SF = 0x15,
    CFA_VAL_EXPRESSION = 0x16,
    CFA_GNU_ARGS_SIZE = 0x2e,
    /* These have an operand in their low six bits. */
    CFA_ADVANCE_LOC = 0x40,
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

enum {
    OP_DEREF = 0x06,
    OP_BREG0 = 0x70,
};

struct row {
    struct unwind_value sp, fp, pc;
};

struct machine {
    uint64_t code_factor;
    uint64_t data_factor;
    uint8_t encoding;
    bool has_data;
    bool is_signal_frame;
    uint8_t remembered_count;
    uint64_t location;
    struct row row;
    struct row initial;
    struct row remembered[REMEMBERED_STATES];
};

static __attribute__((noinline)) uint64_t take(struct cursor *cursor, size_t size)
{
    return cursor_uint(cursor, size);
}

static __attribute__((noinline)) uint64_t take_unsigned(struct cursor *cursor)
{
    return cursor_uleb128(cursor);
}

/* In two's complement. */
static uint64_t take_signed(struct cursor *cursor)
{
    size_t before = cursor->left;
    uint64_t value = take_unsigned(cursor);
    size_t bits = 7 * (before - cursor->left);
    return bits && bits < 64 && value >> (bits - 1) ? value | ~0ULL << bits : value;
}

static uint64_t take_encoded(struct cursor *cursor, uint8_t encoding)
{
    switch (encoding & 0x0f) {
    case 0x00:
    case 0x04:
    case 0x0c:
        return take(cursor, 8);
    case 0x03:
        return take(cursor, 4);
    case 0x0b:
        return (uint64_t)(int32_t)take(cursor, 4);
    default:
        cursor->overrun = true;
        return 0;
    }
}

static struct cursor cursor_at(const struct unwind_tables *tables, uint64_t address)
{
    uint64_t offset = address - tables->address;
    return offset < tables->size ? cursor_over(tables->bytes + offset, tables->size - offset)
                                 : (struct cursor){.overrun = true};
}

static struct cursor take_block(struct cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    return (struct cursor){bytes, bytes ? size : 0, !bytes};
}

static struct cursor entry_at(const struct unwind_tables *tables, uint64_t address)
{
    struct cursor cursor = cursor_at(tables, address);
    return take_block(&cursor, take(&cursor, 4));
}

/* The address of the description that starts nearest below `address`, or 0. */
static uint64_t search_table(const struct unwind_tables *tables, uint64_t address)
{
    struct cursor header = cursor_at(tables, tables->header);
    uint64_t encodings = take(&header, 4);
    take_encoded(&header, (uint8_t)(encodings >> 8));
    uint64_t count = take_encoded(&header, (uint8_t)(encodings >> 16));
    int32_t row[2];
    if (header.overrun || (encodings & 0xff) != 1 || encodings >> 24 != TABLE_ENCODING ||
        count > header.left / sizeof(row))
        return 0;
    uint64_t found = 0;
    for (uint64_t low = 0, high = count; low < high;) {
        uint64_t middle = low + (high - low) / 2;
        __builtin_memcpy(row, header.at + middle * sizeof(row), sizeof(row));
        if (tables->header + (uint64_t)row[0] <= address) {
            found = tables->header + (uint64_t)row[1];
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return found;
}

/* Leaves the cursor at the entry's instructions. */
static bool read_common_entry(struct cursor *entry, struct machine *machine)
{
    if (take(entry, 4) != 0)
        return false;
    take(entry, 1); /* version */
    struct cursor letters = *entry;
    for (int length = 0; take(entry, 1); length++) {
        if (length == MAX_AUGMENTATION_LENGTH)
            return false;
    }
    machine->code_factor = take_unsigned(entry);
    machine->data_factor = take_signed(entry);
    if (take_unsigned(entry) != DWARF_RETURN_ADDRESS)
        return false;
    uint64_t letter = take(&letters, 1);
    machine->has_data = letter == 'z';
    if (!machine->has_data)
        return !letter;
    struct cursor data = take_block(entry, take_unsigned(entry));
    while ((letter = take(&letters, 1))) {
        if (letter == 'R')
            machine->encoding = (uint8_t)take(&data, 1);
        else if (letter == 'P')
            take_encoded(&data, (uint8_t)take(&data, 1));
        else if (letter == 'L')
            take(&data, 1);
        else if (letter == 'S')
            machine->is_signal_frame = true;
    }
    return !data.overrun;
}

static uint8_t base_of(uint64_t number)
{
    if (number == DWARF_STACK_POINTER)
        return BASE_STACK_POINTER;
    return number == DWARF_FRAME_POINTER ? BASE_FRAME_POINTER : BASE_UNKNOWN;
}

/* Compilers and libc write only "register + offset", with or without a load after it. */
static struct unwind_value take_expression(struct cursor *code, bool is_address)
{
    struct cursor expression = take_block(code, take_unsigned(code));
    struct unwind_value value = {.base = base_of(take(&expression, 1) - OP_BREG0)};
    value.offset = (int32_t)take_signed(&expression);
    value.loaded = is_address || (expression.left && expression.at[0] == OP_DEREF);
    if (expression.overrun || expression.left != (size_t)(value.loaded && !is_address))
        value.base = BASE_UNKNOWN;
    return value;
}

static struct unwind_value take_register_rule(const struct machine *machine, struct cursor *code,
                                              uint8_t instruction)
{
    switch (instruction) {
    case CFA_UNDEFINED:
        return (struct unwind_value){.base = BASE_UNDEFINED};
    case CFA_SAME_VALUE:
        return (struct unwind_value){.base = BASE_UNCHANGED};
    case CFA_REGISTER:
        return (struct unwind_value){.base = base_of(take_unsigned(code))};
    case CFA_EXPRESSION:
    case CFA_VAL_EXPRESSION:
        return take_expression(code, instruction == CFA_EXPRESSION);
    default:
        break;
    }
    bool is_signed = instruction == CFA_OFFSET_EXTENDED_SF || instruction == CFA_VAL_OFFSET_SF;
    uint64_t units = is_signed ? take_signed(code) : take_unsigned(code);
    return (struct unwind_value){BASE_CALLER_STACK,
                                 instruction != CFA_VAL_OFFSET && instruction != CFA_VAL_OFFSET_SF,
                                 (int32_t)(units * machine->data_factor)};
}

static void set_register(struct machine *machine, struct cursor *code, uint8_t instruction,
                         uint64_t number)
{
    bool is_pc = number == DWARF_RETURN_ADDRESS;
    struct unwind_value value = is_pc ? machine->initial.pc : machine->initial.fp;
    if (instruction != CFA_RESTORE && instruction != CFA_RESTORE_EXTENDED)
        value = take_register_rule(machine, code, instruction);
    if (is_pc)
        machine->row.pc = value;
    else if (number == DWARF_FRAME_POINTER)
        machine->row.fp = value;
}

static void define_stack(struct machine *machine, struct cursor *code, uint8_t instruction)
{
    struct unwind_value *sp = &machine->row.sp;
    if (instruction != CFA_DEF_CFA_OFFSET && instruction != CFA_DEF_CFA_OFFSET_SF) {
        sp->base = base_of(take_unsigned(code));
        sp->loaded = false;
    }
    if (instruction == CFA_DEF_CFA_SF || instruction == CFA_DEF_CFA_OFFSET_SF)
        sp->offset = (int32_t)(take_signed(code) * machine->data_factor);
    else if (instruction != CFA_DEF_CFA_REGISTER)
        sp->offset = (int32_t)take_unsigned(code);
}

static bool execute(struct machine *machine, struct cursor *code)
{
    uint8_t byte = (uint8_t)take(code, 1);
    uint8_t instruction = byte & 0xc0 ? byte & 0xc0 : byte;
    switch (instruction) {
    case CFA_NOP:
        return true;
    case CFA_ADVANCE_LOC:
        machine->location += (byte & 0x3f) * machine->code_factor;
        return true;
    case CFA_ADVANCE_LOC1:
    case CFA_ADVANCE_LOC2:
    case CFA_ADVANCE_LOC4:
        machine->location += take(code, 1U << (byte - CFA_ADVANCE_LOC1)) * machine->code_factor;
        return true;
    case CFA_OFFSET:
    case CFA_RESTORE:
        set_register(machine, code, instruction, byte & 0x3f);
        return true;
    case CFA_REMEMBER_STATE:
        if (machine->remembered_count == REMEMBERED_STATES)
            return false;
        machine->remembered[machine->remembered_count++] = machine->row;
        return true;
    case CFA_RESTORE_STATE:
        if (!machine->remembered_count)
            return false;
        machine->row = machine->remembered[--machine->remembered_count];
        return true;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
    case CFA_DEF_CFA_REGISTER:
    case CFA_DEF_CFA_OFFSET:
    case CFA_DEF_CFA_OFFSET_SF:
        define_stack(machine, code, instruction);
        return true;
    case CFA_DEF_CFA_EXPRESSION:
        machine->row.sp = take_expression(code, false);
        return true;
    case CFA_GNU_ARGS_SIZE:
        take_unsigned(code);
        return true;
    default:
        if (instruction < CFA_OFFSET_EXTENDED || instruction > CFA_VAL_EXPRESSION)
            return false;
        set_register(machine, code, instruction, take_unsigned(code));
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
    uint64_t description = search_table(tables, address);
    if (!description)
        return false;
    struct cursor entry = entry_at(tables, description);
    struct cursor common = entry_at(tables, description + 4 - take(&entry, 4));
    struct machine machine = {.row = {.sp.base = BASE_UNKNOWN, .pc.base = BASE_UNKNOWN}};
    if (!read_common_entry(&common, &machine))
        return false;
    uint64_t start = take_encoded(&entry, machine.encoding);
    if ((machine.encoding & 0xf0) == ENCODED_RELATIVE)
        start += description + 8;
    if (address - start >= take_encoded(&entry, machine.encoding))
        return false;
    if (machine.has_data)
        take_block(&entry, take_unsigned(&entry));

    machine.location = start;
    if (!run(&machine, &common, address))
        return false;
    machine.initial = machine.row;
    if (!run(&machine, &entry, address))
        return false;
    *rule = (struct unwind_rule){machine.row.sp, machine.row.fp, machine.row.pc, start,
                                 machine.is_signal_frame};
    return true;
}
