/* Finds the folders of a process's control groups, in cgroup v1 and v2. */
#pragma once

#include "process/process.h"

struct cgroup {
    const struct process *seen_by; /* whose root the folder is under; NULL for memprof's own */
    char *folder;
    bool is_v2;
    bool is_outermost; /* its parent, if it has one, is not mounted */
};

/*
 * The groups (struct cgroup) that could limit a process through a controller such as "memory": its
 * own, and each parent that is mounted. A NULL process is memprof itself.
 */
GArray *cgroups_find(const struct process *process, const char *controller);
/* Opens one of the group's files for reading, or returns -1. */
int cgroup_open(const struct cgroup *group, const char *name);

/*
 * Adds the group at `path`, as /proc/PID/cgroup gives it, and its parents, from the mount in
 * `mountinfo` that shows most of them. A NULL controller means v2. False if no mount shows it.
 */
bool cgroups_add_mounted(GArray *groups, const char *mountinfo, const char *controller,
                         const char *path);
GArray *cgroups_create(void);
