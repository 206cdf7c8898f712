/* Turns the recording's row, which a walk gives each object, into its site or into a census. */
#pragma once

#include "recording/live.h"
#include "snapshot/snapshot.h"

/* Puts sites in place of the rows in its heap, and sets `sample`, `unattributed` and `unseen`. */
MUST_CHECK struct error *sites_from_rows(struct snapshot *snapshot, const struct live *live);
struct census *census_from_rows(const struct heap *heap, const struct live *live, uint32_t epoch);
