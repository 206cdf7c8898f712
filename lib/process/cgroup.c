#include "process/cgroup.h"

#include <fcntl.h>
#include <string.h>

#include "process/modules.h"

/* Fields of a line of mountinfo, before and after its " - ". */
enum {
    MOUNT_ROOT = 3,
    MOUNT_POINT = 4,
    MOUNT_TYPE = 0,
    MOUNT_OPTIONS = 2,
};

static void cgroup_clear(void *group)
{
    g_free(((struct cgroup *)group)->folder);
}

GArray *cgroups_create(void)
{
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(struct cgroup));
    g_array_set_clear_func(groups, cgroup_clear);
    return groups;
}

static bool list_has(const char *list, const char *separator, const char *word)
{
    g_auto(GStrv) words = g_strsplit(list, separator, -1);
    return g_strv_contains((const char *const *)words, word);
}

static bool is_hierarchy(const char *description, const char *controller)
{
    g_auto(GStrv) fields = g_strsplit(description, " ", -1);
    return g_strv_length(fields) > MOUNT_OPTIONS &&
           g_str_equal(fields[MOUNT_TYPE], controller ? "cgroup" : "cgroup2") &&
           (!controller || list_has(fields[MOUNT_OPTIONS], ",", controller));
}

/* The rest of `path` below a mount's root: "" or "/a/b". NULL if it is outside the mount. */
static const char *path_below(const char *root, const char *path)
{
    size_t length = g_str_equal(root, "/") ? 0 : strlen(root);
    if (strncmp(root, path, length) != 0 || (path[length] && path[length] != '/') ||
        list_has(path + length, "/", ".."))
        return NULL;
    return g_str_equal(path + length, "/") ? "" : path + length;
}

bool cgroups_add_mounted(GArray *groups, const char *mountinfo, const char *controller,
                         const char *path)
{
    g_autofree char *point = NULL;
    const char *below = NULL;
    g_auto(GStrv) lines = g_strsplit(mountinfo, "\n", -1);
    for (char **line = lines; *line; line++) {
        const char *dash = strstr(*line, " - ");
        if (!dash || !is_hierarchy(dash + strlen(" - "), controller))
            continue;
        g_auto(GStrv) fields = g_strsplit(*line, " ", -1);
        if (g_strv_length(fields) <= MOUNT_POINT || g_str_has_suffix(fields[MOUNT_ROOT], "\\") ||
            g_str_has_suffix(fields[MOUNT_POINT], "\\"))
            continue;
        g_autofree char *root = g_strcompress(fields[MOUNT_ROOT]);
        const char *rest = path_below(root, path);
        if (rest && (!below || strlen(rest) > strlen(below))) {
            below = rest;
            g_free(point);
            point = g_strcompress(fields[MOUNT_POINT]);
        }
    }
    if (!below)
        return false;
    for (const char *end = below + strlen(below); end;
         end = memrchr(below, '/', (size_t)(end - below))) {
        struct cgroup group = {.folder =
                                   g_strdup_printf("%s%.*s", point, (int)(end - below), below),
                               .is_v2 = !controller,
                               .is_outermost = end == below};
        g_array_append_val(groups, group);
    }
    return true;
}

int cgroup_open(const struct cgroup *group, const char *name)
{
    g_autofree char *path = g_build_filename(group->folder, name, NULL);
    return group->seen_by ? process_open_path((void *)group->seen_by, path)
                          : open(path, O_RDONLY | O_CLOEXEC);
}

/* The kernel gives the path and the mounts' roots relative to the reader's cgroup namespace. */
static bool add_as_seen_by(GArray *groups, const struct process *viewer, const char *controller,
                           const char *path)
{
    g_autofree char *mountinfo = process_file(viewer ? viewer->pid : PID_SELF, "mountinfo");
    guint first = groups->len;
    if (!mountinfo || !cgroups_add_mounted(groups, mountinfo, controller, path))
        return false;
    for (guint i = first; i < groups->len; i++)
        g_array_index(groups, struct cgroup, i).seen_by = viewer;
    /* Another mount may cover that one. */
    SCOPED_FD members = cgroup_open(&g_array_index(groups, struct cgroup, first), "cgroup.procs");
    if (members < 0)
        g_array_set_size(groups, first);
    return members >= 0;
}

GArray *cgroups_find(const struct process *process, const char *controller)
{
    GArray *groups = cgroups_create();
    g_autofree char *memberships = process_file(process ? process->pid : PID_SELF, "cgroup");
    g_auto(GStrv) lines = g_strsplit(memberships ? memberships : "", "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) != 3 || (*fields[1] && !list_has(fields[1], ",", controller)))
            continue;
        const char *v1_controller = *fields[1] ? controller : NULL;
        /* From another container, only the process's own mounts show its group. */
        if (!add_as_seen_by(groups, NULL, v1_controller, fields[2]) && process)
            add_as_seen_by(groups, process, v1_controller, fields[2]);
    }
    return groups;
}
