/* Steps through an image's instructions with capstone. */
#pragma once

#include <capstone.h>

#include "arch.h"

struct decoder {
    const struct elf_image *image;
    csh handle;
    cs_insn *instruction; /* the one decoded last */
};

struct decoder *decoder_create(const struct elf_image *image);
void decoder_destroy(struct decoder *decoder);
DEFINE_SCOPED(decoder)

/* Decodes the instruction at `*address` and moves past it. */
bool decoder_next(struct decoder *decoder, uint64_t *address);

/* Sets of general registers. */
enum {
    RESULT_REGISTER = 1,
    BOTH_RESULT_REGISTERS = 3,
    ARGUMENT_REGISTERS = 0x7e,
    CALLER_SAVED_REGISTERS = 0x1ff,
    STACK_POINTER_REGISTER = 0x8000,
};

/* The set with just the register that `name` is part of, or 0. */
uint32_t register_bit(x86_reg name);
uint32_t decoder_written_registers(const struct decoder *decoder);
/* Gives the registers that hold a value after the instruction, if `holders` did before it. */
uint32_t decoder_follow_value(const struct decoder *decoder, uint32_t holders);

bool decoder_is_call(const struct decoder *decoder);
bool decoder_is_jump(const struct decoder *decoder);
bool decoder_is_return(const struct decoder *decoder);
/* Whether it is a trap, or a call to a function that is seen not to return. */
bool decoder_never_returns(const struct decoder *decoder);
/* The target of a direct call or jump. */
bool decoder_branch_target(const struct decoder *decoder, uint64_t *target);
/* The address that an operand gives relative to rip. */
bool decoder_relative_address(const struct decoder *decoder, uint64_t *address);
/* The symbol whose address the loader puts there, or NULL. */
const char *decoder_got_symbol(const struct decoder *decoder, uint64_t slot);
