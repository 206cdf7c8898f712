/* Adds up what was found in the processes of a cluster. */
#pragma once

#include "heap/leaks.h"

/* Takes `other`. Rows that have the same holder become one. The caller ranks them afterwards. */
void leaks_merge(struct leaks *total, struct leaks *other);
