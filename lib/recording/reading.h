/* Gives a recording as it stands now: from its target while that lasts, and else from its file. */
#pragma once

#include "profile/profile.h"
#include "recording/store.h"

struct live;

/* Another way to count the retained objects of a live recording than live_count_retained(). */
struct counter {
    struct error *(*count)(struct live *live, const void *context, GPtrArray *notices);
    const void *context;
};

/*
 * With `pid` 0, this user's latest recording. A master's comes with its children's. Sentences for
 * the user (char *) are added to `notices`. `counter` may be NULL.
 */
MUST_CHECK struct error *recording_read(pid_t pid, const struct counter *counter,
                                        struct profile **profile, GPtrArray *notices);

/* The recording's own process in its file, as last saved, or NULL. `recording` may be NULL. */
struct process_profile *recording_saved_if_any(const struct recording *recording);
/* The same as timeline_outline() of that, in far less time and memory. */
struct process_profile *recording_saved_outline(const struct recording *recording);
/* Like live_profile(), for a profile that will be saved or shown. It takes the least memory. */
MUST_CHECK struct error *recording_profile(const struct live *live,
                                           const struct process_profile *earlier,
                                           struct process_profile **profile);
/*
 * Saves `ended`, which it frees, with the profiles of the children. If the recording's
 * output cannot be written, it becomes a file in the state folder, and `*diverted` says why.
 */
MUST_CHECK struct error *recording_save_final(struct recording *recording,
                                              struct process_profile *ended,
                                              struct error **diverted);
/* Saves one process, which the caller still owns. */
MUST_CHECK struct error *recording_save_checkpoint(const struct recording *recording,
                                                   struct process_profile *process);
