/* Ruby copies paths and names into its dumps without escaping them, so a line may not be JSON. */
#pragma once

#include <glib.h>

/* The line with those members escaped. NULL if that would change nothing, or one has no end. */
GString *dump_line_escaped(const GString *line);
