#include "process/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>

#include "base/file.h"

static GArray *numbered_entries(int dir_fd, const char *path)
{
    GArray *numbers = g_array_new(FALSE, FALSE, sizeof(pid_t));
    SCOPED_FD fd = openat(dir_fd, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    if (!folder)
        return numbers;
    fd_steal(&fd);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        pid_t number = (pid_t)g_ascii_strtoll(entry->d_name, NULL, 10);
        if (number > 0)
            g_array_append_val(numbers, number);
    }
    closedir(folder);
    return numbers;
}

GArray *processes_all(void)
{
    return numbered_entries(AT_FDCWD, "/proc");
}

GArray *process_threads(int proc_fd)
{
    return numbered_entries(proc_fd, "task");
}

bool process_has_thread(int proc_fd, pid_t thread)
{
    g_autofree char *path = g_strdup_printf("task/%d", thread);
    return faccessat(proc_fd, path, F_OK, 0) == 0;
}

static GArray *children_by_search(const struct process *process)
{
    GArray *children = processes_all();
    for (guint i = children->len; i-- > 0;) {
        struct process_status status;
        if (!process_status(g_array_index(children, pid_t, i), &status) ||
            status.parent != process->pid)
            g_array_remove_index(children, i);
    }
    return children;
}

GArray *process_children(const struct process *process)
{
    /* Not every kernel has these files. */
    if (access("/proc/thread-self/children", F_OK) != 0)
        return children_by_search(process);

    GArray *children = g_array_new(FALSE, FALSE, sizeof(pid_t));
    g_autoptr(GArray) threads = process_threads(process->proc_fd);
    for (guint i = 0; i < threads->len; i++) {
        g_autofree char *path =
            g_strdup_printf("task/%d/children", g_array_index(threads, pid_t, i));
        g_autofree char *list = NULL;
        if (!succeeded(file_read(process->proc_fd, path, &list, NULL)))
            continue;
        pid_t child;
        for (char *at = list; (child = (pid_t)g_ascii_strtoll(at, &at, 10)) > 0;)
            g_array_append_val(children, child);
    }
    return children;
}

bool process_has_fork(const struct process *process, pid_t child)
{
    g_autofree char *path = process_path(child, "auxv");
    char *data = NULL;
    size_t size = 0;
    error_destroy(file_read(AT_FDCWD, path, &data, &size));
    g_autoptr(GBytes) auxv = g_bytes_new_take(data, size);
    struct process_status status;
    return g_bytes_equal(auxv, process->auxv) &&
           !(process_status(child, &status) && status.is_copy);
}

GArray *process_forked_children(const struct process *process)
{
    GArray *children = process_children(process);
    for (guint i = children->len; i-- > 0;) {
        if (!process_has_fork(process, g_array_index(children, pid_t, i)))
            g_array_remove_index(children, i);
    }
    return children;
}

pid_t process_copy_known_as(const struct process *process, pid_t inner)
{
    g_autoptr(GArray) children = process_children(process);
    for (guint i = 0; i < children->len; i++) {
        pid_t child = g_array_index(children, pid_t, i);
        g_autofree char *status = process_file(child, "status");
        /* It lists the child's ids from the outermost namespace to its own. */
        const char *ids = status_field(status, "NSpid");
        const char *last = memrchr(ids, '\t', strcspn(ids, "\n"));
        struct process_status more;
        if ((last ? g_ascii_strtoll(last, NULL, 10) : child) == inner &&
            process_status(child, &more) && more.is_copy)
            return child;
    }
    return 0;
}

bool thread_waiting_at(const struct process *process, pid_t thread, uint64_t *sp, uint64_t *pc)
{
    g_autofree char *name = g_strdup_printf("task/%d/syscall", thread);
    g_autofree char *text = process_file(process->pid, name);
    g_auto(GStrv) words = g_strsplit(text ? text : "", " ", -1);
    guint count = g_strv_length(words);
    if (count < 3)
        return false;
    *sp = g_ascii_strtoull(words[count - 2], NULL, 16);
    *pc = g_ascii_strtoull(words[count - 1], NULL, 16);
    return *sp != 0;
}
