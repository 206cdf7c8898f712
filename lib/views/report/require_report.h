/* The tree of --by require, for people and for scripts. */
#pragma once

#include "render/emitter.h"
#include "render/terminal.h"
#include "views/report/formats.h"

void text_write_requires(const struct report *report, const struct terminal *terminal);
/* The keys `requires` and `required_gems`. */
void emit_requires(struct emitter *emitter, const struct report *report);
