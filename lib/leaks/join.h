/* Gives each holder the lines that add to it. */
#pragma once

#include "leaks/store_log.h"

/*
 * Fills in the `stores` of every row: those that the log saw, or else where the entries were
 * allocated. `log` has its sites read, or is NULL if it does not fit the rows' snapshot.
 */
MUST_CHECK struct error *leaks_join_stores(struct leaks *leaks, const struct store_log *log,
                                           const struct table_source *source);
/* Adds a store to a row, or to an equal one that it has. It takes the store's frames. */
void leak_add_store(struct leak *leak, struct leak_store store);
/* Puts observed stores first, the most entries first. */
void leak_sort_stores(struct leak *leak);
