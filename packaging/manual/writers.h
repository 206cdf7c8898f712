/* Each appends the part of its file that comes from the commands. `helps` holds struct help *. */
#pragma once

#include "help.h"

void man_page_write(const GPtrArray *helps, GString *out);
void bash_completion_write(const GPtrArray *helps, GString *out);
void zsh_completion_write(const GPtrArray *helps, GString *out);
