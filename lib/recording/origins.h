/* Where one object or one block was allocated, by a live recording. No thread is stopped. */
#pragma once

#include "recording/live.h"

/* Gives a profile with the object's row alone, or with none if the object was not recorded. */
MUST_CHECK struct error *origin_of_object(const struct live *live, uint64_t slot,
                                          struct process_profile **origin);
/*
 * The same with one native row, for the sampled block around `address`. Of a mapping, the block is
 * only the part in that mebibyte.
 */
MUST_CHECK struct error *origin_of_block(const struct live *live, uint64_t address, uint64_t *block,
                                         uint64_t *size, struct process_profile **origin);
