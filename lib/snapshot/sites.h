/* Turns the recording's row, which a walk gives each object, into its site or into a census. */
#pragma once

#include "heap/graph.h"
#include "recording/live.h"

/*
 * Puts sites in place of the rows. Gives the recording's sampling interval, and counts the objects
 * for which its tables had no room.
 */
MUST_CHECK struct error *sites_from_rows(struct heap *heap, const struct live *live,
                                         uint32_t *sample, uint64_t *unattributed);
struct census *census_from_rows(const struct heap *heap, const struct live *live, uint32_t epoch);
