/* Files that were meant to be a profile, and are something else or were changed on the way. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

enum {
    TELLING_SIZE = 512,
};

/* Says what a file is, from up to TELLING_SIZE bytes of its start. NULL if it cannot tell. */
MUST_CHECK struct error *profile_sniff(const GString *start);
/* Undoes what a terminal does to its output, and says whether that changed anything. */
bool restore_line_feeds(GString *contents);
