/* Gives an area fresh tables whose first part the host can still read when the target is dead. */
#pragma once

#include "inject/calls.h"

/* Whether that file, which may be open with O_PATH, is a memfd with the name of memprof's. */
bool shared_memory_is_named_ours(int fd);
/* The target keeps no descriptor. On success, `shared_fd` is the caller's to close. */
MUST_CHECK struct error *shared_memory_create(struct hold *hold, struct area *area, int *shared_fd);
/* Gives the memory back by mapping zero pages over the tables, and forgets the recording. */
MUST_CHECK struct error *shared_memory_release(struct hold *hold, struct area *area);
