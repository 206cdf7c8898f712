/* What each holder had gained at each snapshot of the wait, and the trends that follow. */
#pragma once

#include "leaks/store_log.h"
#include "snapshot/snapshot.h"

struct leak_history;

struct leak_history *leak_history_create(const struct snapshot *first, uint64_t work);
void leak_history_destroy(struct leak_history *history);
DEFINE_SCOPED(leak_history)

/* `leaks` compares the first snapshot with this one. */
void leak_history_add(struct leak_history *history, const struct leaks *leaks,
                      const struct snapshot *snapshot, uint64_t work);
/*
 * Gives the rows of the latest comparison their trends and rates, and ranks them. `log` may be
 * NULL. `history` may be NULL if the rows come from the log alone.
 */
void leaks_judge(struct leaks *leaks, const struct leak_history *history,
                 const struct store_log *log);
