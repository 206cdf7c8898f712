#include "decoder.h"

#include <string.h>

#define MAX_INSTRUCTION_LENGTH 15

struct decoder *decoder_create(const struct elf_image *image)
{
    struct decoder *decoder = g_new0(struct decoder, 1);
    decoder->image = image;
    if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder->handle) == CS_ERR_OK) {
        cs_option(decoder->handle, CS_OPT_DETAIL, CS_OPT_ON);
        decoder->instruction = cs_malloc(decoder->handle);
    }
    return decoder;
}

void decoder_destroy(struct decoder *decoder)
{
    if (decoder->instruction)
        cs_free(decoder->instruction, 1);
    cs_close(&decoder->handle);
    g_free(decoder);
}

/* Capstone 4 does not know rdssp and incssp, which -fcf-protection puts in every longjmp. */
static bool decode_shadow_stack_instruction(struct decoder *decoder, const uint8_t *bytes,
                                            size_t available, uint64_t *address)
{
    static const uint8_t no_operations[2][5] = {{0x0f, 0x1f, 0x40}, {0x0f, 0x1f, 0x44}};
    size_t has_rex = available > 1 && (bytes[1] & 0xf0) == 0x40;
    size_t size = 4 + has_rex;
    const uint8_t *opcode = bytes + 1 + has_rex;
    if (available < size || bytes[0] != 0xf3 || opcode[0] != 0x0f ||
        !((opcode[1] == 0x1e && (opcode[2] & 0xf8) == 0xc8) ||
          (opcode[1] == 0xae && (opcode[2] & 0xf8) == 0xe8)))
        return false;
    const uint8_t *stand_in = no_operations[has_rex];
    if (!cs_disasm_iter(decoder->handle, &stand_in, &size, address, decoder->instruction))
        return false;
    memcpy(decoder->instruction->bytes, bytes, decoder->instruction->size);
    return true;
}

bool decoder_next(struct decoder *decoder, uint64_t *address)
{
    for (size_t size = MAX_INSTRUCTION_LENGTH; decoder->instruction && size > 0; size--) {
        const uint8_t *bytes = elf_image_bytes(decoder->image, *address, size);
        if (bytes)
            return decode_shadow_stack_instruction(decoder, bytes, size, address) ||
                   cs_disasm_iter(decoder->handle, &bytes, &size, address, decoder->instruction);
    }
    return false;
}

uint32_t register_bit(x86_reg name)
{
#define LETTERED(name, low)                                                                        \
    {                                                                                              \
        X86_REG_R##name, X86_REG_E##name, X86_REG_##name, X86_REG_##low                            \
    }
#define NUMBERED(n)                                                                                \
    {                                                                                              \
        X86_REG_R##n, X86_REG_R##n##D, X86_REG_R##n##W, X86_REG_R##n##B                            \
    }
    static const x86_reg names[][4] = {
        LETTERED(AX, AL),  LETTERED(DX, DL), LETTERED(CX, CL),  LETTERED(SI, SIL),
        LETTERED(DI, DIL), NUMBERED(8),      NUMBERED(9),       NUMBERED(10),
        NUMBERED(11),      LETTERED(BX, BL), LETTERED(BP, BPL), NUMBERED(12),
        NUMBERED(13),      NUMBERED(14),     NUMBERED(15),      LETTERED(SP, SPL)};
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++) {
        for (size_t part = 0; part < G_N_ELEMENTS(names[i]); part++) {
            if (names[i][part] == name)
                return 1U << i;
        }
    }
    return 0;
}

uint32_t decoder_written_registers(const struct decoder *decoder)
{
    cs_regs read, written;
    uint8_t read_count, written_count = 0;
    cs_regs_access(decoder->handle, decoder->instruction, read, &read_count, written,
                   &written_count);
    uint32_t registers = 0;
    for (int i = 0; i < written_count; i++)
        registers |= register_bit(written[i]);
    /* Capstone 4 says that some forms of `test` write their operand. */
    return decoder->instruction->id == X86_INS_TEST ? 0 : registers;
}

uint32_t decoder_follow_value(const struct decoder *decoder, uint32_t holders)
{
    const cs_x86_op *to = &decoder->instruction->detail->x86.operands[0], *from = to + 1;
    bool copies = decoder->instruction->id == X86_INS_MOV && to->type == X86_OP_REG &&
                  from->type == X86_OP_REG && from->size == 8 && holders & register_bit(from->reg);
    return copies ? holders | register_bit(to->reg) : holders & ~decoder_written_registers(decoder);
}

bool decoder_is_call(const struct decoder *decoder)
{
    return cs_insn_group(decoder->handle, decoder->instruction, CS_GRP_CALL);
}

bool decoder_is_jump(const struct decoder *decoder)
{
    unsigned id = decoder->instruction->id;
    return cs_insn_group(decoder->handle, decoder->instruction, CS_GRP_JUMP) ||
           id == X86_INS_LOOP || id == X86_INS_LOOPE || id == X86_INS_LOOPNE;
}

bool decoder_is_return(const struct decoder *decoder)
{
    return cs_insn_group(decoder->handle, decoder->instruction, CS_GRP_RET);
}

bool decoder_branch_target(const struct decoder *decoder, uint64_t *target)
{
    const cs_x86 *detail = &decoder->instruction->detail->x86;
    if (!(decoder_is_call(decoder) || decoder_is_jump(decoder)) || detail->op_count != 1 ||
        detail->operands[0].type != X86_OP_IMM)
        return false;
    *target = (uint64_t)detail->operands[0].imm;
    return true;
}

bool decoder_relative_address(const struct decoder *decoder, uint64_t *address)
{
    const cs_insn *instruction = decoder->instruction;
    for (int i = 0; i < instruction->detail->x86.op_count; i++) {
        const cs_x86_op *operand = &instruction->detail->x86.operands[i];
        if (operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP) {
            *address = instruction->address + instruction->size + (uint64_t)operand->mem.disp;
            return true;
        }
    }
    return false;
}

const char *decoder_got_symbol(const struct decoder *decoder, uint64_t slot)
{
    size_t count;
    const struct elf_got_slot *slots = elf_image_got_slots(decoder->image, &count);
    for (size_t i = 0; i < count; i++) {
        if (slots[i].address == slot)
            return slots[i].symbol;
    }
    return NULL;
}
