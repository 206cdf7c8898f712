/* Each writer appends the part of its file that comes from `listed`: const struct command *. */
#pragma once

#include "cli/help.h"
#include "cli/option_table.h"

void man_page_write(const GPtrArray *listed, GString *out);
void bash_completion_write(const GPtrArray *listed, GString *out);
void zsh_completion_write(const GPtrArray *listed, GString *out);

/* Whether the command takes any number of operands, all like the first. */
static inline bool operands_repeat(const struct command *command)
{
    return command->max_operands < 0 ||
           command->max_operands > (int)G_N_ELEMENTS(command->operands);
}

static inline int operand_positions(const struct command *command)
{
    return operands_repeat(command) ? 1 : command->max_operands;
}
