#include "process/status.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"

char *process_file(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *contents = NULL;
    return succeeded(file_read(AT_FDCWD, path, &contents, NULL)) ? contents : NULL;
}

const char *status_field(const char *status, const char *name)
{
    g_autofree char *label = g_strdup_printf("\n%s:", name);
    const char *line = status ? strstr(status, label) : NULL;
    return line ? line + strlen(label) : "";
}

uint64_t status_number(const char *status, const char *name)
{
    return g_ascii_strtoull(status_field(status, name), NULL, 10);
}

char *process_command(pid_t pid)
{
    char *name = process_file(pid, "comm");
    return name ? g_strchomp(name) : g_strdup("");
}

pid_t process_of_thread(pid_t thread)
{
    g_autofree char *status = process_file(thread, "status");
    pid_t pid = (pid_t)status_number(status, "Tgid");
    return pid ? pid : thread;
}

bool process_status(pid_t pid, struct process_status *status)
{
    enum {
        STATE,
        PARENT,
        START_TIME = 19,
        EXIT_SIGNAL = 35
    };
    g_autofree char *stat = process_file(pid, "stat");
    /* The name before it can hold anything, parentheses too. */
    const char *name_end = stat ? strrchr(stat, ')') : NULL;
    if (!name_end || name_end[1] != ' ')
        return false;
    g_auto(GStrv) fields = g_strsplit(name_end + 2, " ", EXIT_SIGNAL + 2);
    if (g_strv_length(fields) <= START_TIME)
        return false;
    status->is_copy = g_strv_length(fields) > EXIT_SIGNAL && g_str_equal(fields[EXIT_SIGNAL], "0");
    status->state = fields[STATE][0];
    status->parent = (pid_t)g_ascii_strtoll(fields[PARENT], NULL, 10);
    status->started = g_ascii_strtoull(fields[START_TIME], NULL, 10) *
                      (SECONDS(1) / (uint64_t)sysconf(_SC_CLK_TCK));
    return status->state != 'Z' && status->state != 'X';
}

bool process_exists(pid_t pid, uint64_t started)
{
    struct process_status status;
    return process_status(pid, &status) && status.started == started;
}
