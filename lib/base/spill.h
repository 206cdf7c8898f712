/*
 * Where large arrays go when memory is short: into files without names on a real disk, whose pages
 * the kernel can reclaim once they are written. If no disk will do, they stay in memory, and
 * spill_check() says when they have taken too much of it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

#define SPILL_FOLDER_VARIABLE "MEMPROF_TMPDIR"

/*
 * From now on, large arrays may take `usual` more bytes of memory before they go to files, and
 * `most` if they cannot. Until the first call there is no bound.
 */
void spill_set_allowance(uint64_t usual, uint64_t most);
/* Fails unless the arrays that exist, and `more` bytes of new ones, fit on disk or in memory. */
MUST_CHECK struct error *spill_check(uint64_t more);
/* For tests: the folder of the latest file, or NULL if there has been none. */
const char *spill_folder(void);

/* Starts to write what has changed, and drops from memory what has been written. Does not wait. */
void spill_trim(void);
/* Waits until all is written, and so can be reclaimed. A signal handler may call it. */
void spill_write_back(void);
/* For a handler of SIGBUS, which means that the disk has failed: whether a file is mapped there. */
bool spill_has_address(const void *address);

/* For base/large_array.c. A mapping goes by its descriptor. */

bool spill_allows_memory(uint64_t more);
void spill_count_memory(int64_t change);
/* Gives the descriptor too. NULL if no disk has the room. The bytes are zero. */
void *spill_map(size_t size, int *result);
/* NULL if its disk has no more room, and then the mapping stands. */
void *spill_remap(int fd, size_t size);
void spill_unmap(int fd);
