/* What `memprof list` shows: the Ruby processes on this machine, and this user's recordings. */
#pragma once

#include "profile/profile.h"
#include "recording/store.h"

struct ruby_process {
    pid_t pid;
    char *command;
    char version[20];
    uint64_t rss_bytes;
    bool attached;
};

struct recording_summary {
    struct recording *recording;
    struct process_profile *saved;
    enum recording_state state;
    pid_t master_pid; /* or 0 */
};

/* A cheap guess, which also says yes to a process that is out of reach but is named like Ruby. */
bool process_may_be_ruby(pid_t pid);
/* Gives struct ruby_process. `*denied` counts those that look like Ruby but are out of reach. */
GArray *list_processes(unsigned *denied);
/* Gives struct recording_summary, oldest first, for those whose profile is still there. */
GArray *list_recordings(void);
