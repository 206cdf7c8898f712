/* Records the children that a recorded process forks, as --children asks. */
#pragma once

#include "abi/agent.h"
#include "recording/store.h"

/*
 * Attaches to the forked children that have no recording yet. `process` need not be locked. A
 * failure is kept in the child's recording. `handled` is the caller's set of children to pass over.
 */
void recording_adopt_children(struct process *process, const struct recording *recording,
                              GHashTable *handled);
/* How many of the children that were forked in the recording's window have no recording. */
uint64_t children_missed(const struct agent_shared *header);
