/* A command's --help, and the parts that the man page and the completions share with it. */
#pragma once

#include "command.h"

void help_print(const struct command *command);
/* As in "-o, --output FILE". The caller frees it. */
char *option_synopsis(const struct command_option *option);
/* The option's help, with its choices filled in. The caller frees it. */
char *option_description(const struct command_option *option);
