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

bool decoder_is_call(const struct decoder *decoder);
bool decoder_is_jump(const struct decoder *decoder);
bool decoder_is_return(const struct decoder *decoder);
/* The target of a direct call or jump. */
bool decoder_branch_target(const struct decoder *decoder, uint64_t *target);
/* The address that an operand gives relative to rip. */
bool decoder_relative_address(const struct decoder *decoder, uint64_t *address);
/* The symbol whose address the loader puts there, or NULL. */
const char *decoder_got_symbol(const struct decoder *decoder, uint64_t slot);
