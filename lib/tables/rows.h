/* Goes through the agent's rows without naming them. */
#pragma once

#include "tables/source.h"

/* How many objects or bytes each one that the row has counted stands for. */
static inline uint32_t row_weight(const struct agent_row *row, uint32_t sample)
{
    return row->is_exact ? 1 : sample;
}

typedef void agent_row_fn(void *context, uint32_t index, const struct agent_row *row,
                          struct row_sums sums);

/* Visits the rows from `first` up to `end`, of any window. The table must have room for them. */
MUST_CHECK struct error *rows_visit_range(const struct table_source *source, uint32_t first,
                                          uint32_t end, agent_row_fn *visit, void *context);
/* Visits the rows of the header's window, in order. */
MUST_CHECK struct error *rows_visit(const struct table_source *source,
                                    const struct agent_shared *header, agent_row_fn *visit,
                                    void *context);
/* The rows before it are all from before a reset. 0 if that cannot be told. */
uint32_t rows_first_in_window(const struct table_source *source);
