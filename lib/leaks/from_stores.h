/* What the stores alone say, for a process that gave no second snapshot. */
#pragma once

#include "heap/graph.h"
#include "leaks/store_log.h"

/* A row for each holder that got longer. If `addresses_hold`, `first` gives them their names. */
struct leaks *leaks_from_stores(const struct store_log *log, const struct heap *first,
                                bool addresses_hold);
