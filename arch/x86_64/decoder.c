#include "decoder.h"

#define LONGEST_INSTRUCTION 15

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

bool decoder_next(struct decoder *decoder, uint64_t *address)
{
    for (size_t size = LONGEST_INSTRUCTION; decoder->instruction && size > 0; size--) {
        const uint8_t *bytes = elf_image_bytes(decoder->image, *address, size);
        if (bytes)
            return cs_disasm_iter(decoder->handle, &bytes, &size, address, decoder->instruction);
    }
    return false;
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
