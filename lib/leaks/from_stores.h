/* What the stores alone say, for a process that gave fewer than two snapshots. */
#pragma once

#include "heap/graph.h"
#include "leaks/store_log.h"

/* A row for each holder that got longer, with its name in `first`, whose addresses must hold. */
struct leaks *leaks_from_stores(const struct store_log *log, const struct heap *first);
/*
 * A row with no holder for each line that stores into collections or Strings. None is significant
 * yet, and those that gained nothing are there too.
 */
struct leaks *leaks_by_storing_line(const struct store_log *log);
