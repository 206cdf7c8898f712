/* Merging profiles, and making their paths comparable. */
#pragma once

#include "profile/profile.h"

/* Whether both come from one recording of one process, perhaps at different times. */
bool is_same_recording(const struct process_profile *a, const struct process_profile *b);

/*
 * Moves the processes of `more` to `total`. Of two copies of one recording it keeps the later,
 * which includes the earlier, and adds the pid (int32_t) to `repeated`.
 */
void profile_merge(struct profile *total, struct profile *more, GArray *repeated);

/* Renames the files that are in folder `from` as if they were in `to`, and says whether any was. */
bool profile_move_folder(struct profile *profile, const char *from, const char *to);
