/*
 * One line on standard error that shows how long work is going. It appears only on a terminal, and
 * only once the work has taken a moment. Any message clears it.
 */
#pragma once

#include <stdint.h>

/* Cheap enough to call often. `total` is 0 if it is not known; `what` reads "Reading the heap". */
void progress_show(const char *what, uint64_t done, uint64_t total);
/* Call it when the work is done, before any data is printed. */
void progress_clear(void);
