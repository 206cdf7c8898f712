/* Lists what one function calls and reads. */
#include "decoder.h"

#define OPERAND_SIZE 4
#define MAX_INSTRUCTIONS 65536
#define MAX_INSTRUCTIONS_TO_DIE 512

/* The image's own function that the instruction reaches through a GOT slot, or 0. */
static uint64_t function_behind_slot(const struct decoder *decoder)
{
    uint64_t slot;
    const char *name =
        decoder_relative_address(decoder, &slot) ? decoder_got_symbol(decoder, slot) : NULL;
    struct elf_symbol symbol;
    return name && elf_image_find_symbol(decoder->image, name, &symbol) ? symbol.address : 0;
}

static uint64_t skip_plt(struct decoder *decoder, uint64_t target)
{
    uint64_t address = target;
    if (!decoder_next(decoder, &address) ||
        (decoder->instruction->id == X86_INS_ENDBR64 && !decoder_next(decoder, &address)))
        return target;
    uint64_t function = decoder_is_jump(decoder) ? function_behind_slot(decoder) : 0;
    return function ? function : target;
}

/* A stub takes 16 bytes, or 8 if it is never bound lazily. */
const char *code_plt_symbol(const struct elf_image *image, uint64_t address)
{
    SCOPED(decoder) decoder = decoder_create(image);
    for (uint64_t size = 8; size <= 16; size *= 2) {
        uint64_t at = address / size * size, slot;
        bool decoded = decoder_next(decoder, &at) &&
                       (decoder->instruction->id != X86_INS_ENDBR64 || decoder_next(decoder, &at));
        if (decoded && decoder_is_jump(decoder) && decoder_relative_address(decoder, &slot))
            return decoder_got_symbol(decoder, slot);
    }
    return NULL;
}

static bool can_leave(struct decoder *decoder, struct elf_function function)
{
    uint64_t pc = function.start, target;
    for (int i = 0; pc < function.end; i++) {
        if (i == MAX_INSTRUCTIONS_TO_DIE || !decoder_next(decoder, &pc) ||
            decoder_is_return(decoder))
            return true;
        if (decoder_is_jump(decoder) && !(decoder_branch_target(decoder, &target) &&
                                          target >= function.start && target < function.end))
            return true;
    }
    return false;
}

bool decoder_never_returns(const struct decoder *decoder)
{
    const cs_insn *instruction = decoder->instruction;
    struct elf_function function;
    if (!decoder_is_call(decoder))
        return instruction->id == X86_INS_UD2;
    if (elf_image_function_at(decoder->image, instruction->address, &function) &&
        function.end == instruction->address + instruction->size)
        return true;

    SCOPED(decoder) inner = decoder_create(decoder->image);
    uint64_t target, slot;
    const char *import = NULL;
    if (decoder_branch_target(decoder, &target)) {
        import = code_plt_symbol(decoder->image, target);
        target = skip_plt(inner, target);
    } else {
        import =
            decoder_relative_address(decoder, &slot) ? decoder_got_symbol(decoder, slot) : NULL;
        target = function_behind_slot(decoder);
    }
    if (g_strcmp0(import, "__stack_chk_fail") == 0 || g_strcmp0(import, "abort") == 0)
        return true;
    return elf_image_function_at(decoder->image, target, &function) && function.start == target &&
           !can_leave(inner, function);
}

static bool describe_branch(struct decoder *decoder, struct code_reference *reference)
{
    const cs_insn *instruction = decoder->instruction;
    reference->kind = decoder_is_call(decoder) ? REFERENCE_CALL : REFERENCE_JUMP;
    reference->next = instruction->address + instruction->size;
    bool is_direct = decoder_branch_target(decoder, &reference->target);
    if (is_direct && instruction->size > OPERAND_SIZE)
        reference->operand = reference->next - OPERAND_SIZE;
    if (!is_direct)
        reference->target = function_behind_slot(decoder);
    else if (reference->target < reference->function.start ||
             reference->target >= reference->function.end)
        reference->target = skip_plt(decoder, reference->target);
    else
        return false;
    return reference->target != 0;
}

static bool describe_read(const struct decoder *decoder, struct code_reference *reference)
{
    const cs_x86 *detail = &decoder->instruction->detail->x86;
    reference->kind = REFERENCE_ADDRESS;
    for (int i = 0; decoder->instruction->id != X86_INS_LEA && i < detail->op_count; i++) {
        if (detail->operands[i].type == X86_OP_MEM)
            reference->size = detail->operands[i].size;
    }
    return decoder_relative_address(decoder, &reference->target);
}

GArray *code_list_operands(const struct elf_image *image, uint64_t address)
{
    GArray *operands = g_array_new(FALSE, FALSE, sizeof(struct code_reference));
    struct elf_function function;
    if (!elf_image_function_at(image, address, &function))
        return operands;
    SCOPED(decoder) decoder = decoder_create(image);
    uint64_t pc = function.start;
    for (int i = 0; i < MAX_INSTRUCTIONS && pc < function.end && decoder_next(decoder, &pc); i++) {
        struct code_reference reference = {.function = function};
        bool branches = decoder_is_call(decoder) || decoder_is_jump(decoder);
        if (branches ? describe_branch(decoder, &reference) : describe_read(decoder, &reference))
            g_array_append_val(operands, reference);
    }
    return operands;
}
