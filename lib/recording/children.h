/* Records the children that a recorded process forks, as --children asks. */
#pragma once

#include "recording/store.h"

/*
 * Attaches to the forked children that have no recording yet. `process` must be locked. A failure
 * is kept in the child's record. `handled` is the caller's set of children to pass over next time.
 */
void recording_adopt_children(const struct process *process, const struct record *record,
                              GHashTable *handled);
