/* Files that were meant to be a profile, and are something else or were changed on the way. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum {
    SNIFF_SIZE = 512,
};

/* Says what a file is, from up to SNIFF_SIZE bytes of its start. NULL if it cannot tell. */
MUST_CHECK struct error *profile_sniff(const GString *start);
/* Turns a terminal's CRLF back into LF, and returns whether there was any. */
bool restore_line_feeds(GString *contents);
