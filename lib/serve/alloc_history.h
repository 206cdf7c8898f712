/*
 * Makes each stack's allocations only rise from one profile to the next, as scrapers assume when
 * they subtract. The recorded counts do not: workers end, old rows make room for new ones, a site's
 * count is shared out anew among its stacks, and stacks move in and out of the folded tail. So a
 * profile is made of what each stack gained since the last one, and what was served is added back.
 */
#pragma once

#include "views/report/formats/pprof_samples.h"

struct alloc_history;

/* From what alloc_history_save() wrote. With `fd` -1 it is empty. */
MUST_CHECK struct error *alloc_history_load(int fd, struct alloc_history **history);
void alloc_history_destroy(struct alloc_history *history);
DEFINE_SCOPED(alloc_history)

/*
 * Replaces the allocations in the merged samples of one process with their gains, which are never
 * negative and add up to what the process gained. `process` is any number but 0 that tells it from
 * others. `unattributed` is the place of the rows that were given up.
 */
void alloc_history_take_gains(struct alloc_history *history, uint64_t process, GArray *samples,
                              const struct name *unattributed);
/* For a process that lives, but could not be read this time. Others are forgotten. */
void alloc_history_keep(struct alloc_history *history, uint64_t process);
/* Adds to these gains what was served before. */
void alloc_history_accumulate(struct alloc_history *history, GArray *samples);
/* What has been noted becomes what the next profile is compared with. */
void alloc_history_advance(struct alloc_history *history);
MUST_CHECK struct error *alloc_history_save(const struct alloc_history *history, int fd);
