#pragma once

#include "analysis/catalog.h"

/*
 * Whether `caller` is the line with which a binstub, or `ruby -e`, loads the real program. That
 * line is under every stack of the main thread, and is the cause of nothing in particular.
 */
bool launcher_hands_over(const struct frame *caller, const struct frame *callee);
/* Whether a frame with this method is a whole file's. */
bool is_top_level(const char *method);
/* Whether it is `require`, `require_relative` or `load`, or a file that one of them loaded. */
bool loads_code(const char *method);
