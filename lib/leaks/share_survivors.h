/*
 * Without a snapshot nothing says who holds an object. So the survivors of each allocation site go
 * to the row that stores objects of that site, or whose storing code is on the site's stack.
 */
#pragma once

#include "leaks/store_log.h"
#include "leaks/survivor_log.h"

/*
 * Gives the rows, which have their stores, their `sites`, `objects` and more `bytes`. Sites that
 * rise and fit no row become one more row, if they account for some of the growth of the RSS.
 */
MUST_CHECK struct error *leaks_share_survivors(struct leaks *leaks,
                                               const struct survivor_log *survivors,
                                               const struct store_log *log, uint64_t rss_growth);
