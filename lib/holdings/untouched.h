/* Ruby's sizes count capacity and stacks that were never used, and so take no memory. */
#pragma once

#include "holdings/tree.h"
#include "process/process.h"

/* Sets `untouched` in every row. For a dump `process` is NULL, and only stacks are known. */
void untouched_find(const struct holder_tree *tree, const struct process *process);

static inline uint64_t touched_bytes(const struct tree_row *row)
{
    return row->retained.bytes - row->untouched;
}
