/* How much memory a snapshot of a process needs, and how much it must leave free. */
#pragma once

#include "process/room.h"
#include "ruby/vm.h"

struct snapshot_budget {
    uint64_t private_bytes;  /* what the copy shares with the process at first */
    uint64_t slots;          /* about how many objects its heap has room for */
    uint64_t table_bytes;    /* what the walker takes for them */
    uint64_t settling_bytes; /* what threads may write in the copy on their way to a safe point */
    bool needs_pause;        /* from the start */
    bool is_fragile;         /* the OOM killer might take the process, and not just the copy */
};

/* Its anonymous memory, in RAM or swapped. */
uint64_t process_private_bytes(const struct process *process);

/*
 * Gives ERROR_NO_ROOM unless the walk fits. It allows nothing for the pages that the process will
 * write to, since they cannot be foreseen: the guard watches those. Fills in `budget` either way.
 */
MUST_CHECK struct error *spare_memory_check(const struct ruby_vm *vm, bool may_pause,
                                            struct snapshot_budget *budget);
/* The room below which the copy must go. A process that is paused needs less. */
uint64_t spare_memory_reserve(const struct snapshot_budget *budget, const struct room *room,
                              bool is_paused);
/* Whether the process has to be stopped now for the rest of the walk to fit. */
bool spare_memory_needs_pause(const struct snapshot_budget *budget, const struct room *room,
                              uint64_t objects_found);
/* Whether a GC in the copy is likely to fit. */
bool spare_memory_allows_gc(const struct snapshot_budget *budget, const struct room *room);
/* How long a copy can be left unwatched before the process could have used up the room. */
uint64_t spare_memory_lease(const struct snapshot_budget *budget, const struct room *room);
/* About how long the process would be stopped for the whole walk. */
uint64_t spare_memory_expected_pause(const struct snapshot_budget *budget);
/* Takes an error, or NULL. One of ERROR_NO_ROOM comes back with what the user can do about it. */
MUST_CHECK struct error *spare_memory_advise(struct error *error, const struct process *process,
                                             const struct snapshot_budget *budget, bool may_pause);
