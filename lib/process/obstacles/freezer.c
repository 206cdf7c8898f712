#include "process/obstacles/freezer.h"

#include "base/file.h"
#include "process/cgroup.h"

static bool is_frozen(const struct cgroup *group)
{
    SCOPED_FD fd = cgroup_open(group, group->is_v2 ? "cgroup.freeze" : "freezer.state");
    g_autofree char *state = NULL;
    /* In v1 it says THAWED, FREEZING or FROZEN. */
    return fd >= 0 && succeeded(file_read_fd(fd, &state, NULL)) &&
           *state == (group->is_v2 ? '1' : 'F');
}

struct error *freezer_check(const struct process *process)
{
    g_autoptr(GArray) groups = cgroups_find(process, "freezer");
    /* The outermost comes first, since it is the one to thaw. */
    for (guint i = groups->len; i-- > 0;) {
        const struct cgroup *group = &g_array_index(groups, struct cgroup, i);
        if (is_frozen(group))
            return error_of_kind(ERROR_AGAIN,
                                 "process %d is frozen with its control group, %s; thaw that, as "
                                 "with `docker unpause` or `systemctl thaw`, and try again",
                                 process->pid, group->folder);
    }
    return NULL;
}
