#include "process/status.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/numbers.h"
#include "port.h"

char *process_path(pid_t pid, const char *name)
{
    return pid == PID_SELF ? g_strconcat("/proc/self/", name, NULL)
                           : g_strdup_printf("/proc/%d/%s", pid, name);
}

char *process_file(pid_t pid, const char *name)
{
    g_autofree char *path = process_path(pid, name);
    char *contents = NULL;
    return succeeded(file_read(AT_FDCWD, path, &contents, NULL)) ? contents : NULL;
}

const char *status_field(const char *status, const char *name)
{
    g_autofree char *key = g_strdup_printf("\n%s:", name);
    const char *line = status ? strstr(status, key) : NULL;
    return line ? line + strlen(key) : "";
}

uint64_t status_number(const char *status, const char *name)
{
    return g_ascii_strtoull(status_field(status, name), NULL, 10);
}

uint64_t status_capabilities(const char *status, const char *set)
{
    return g_ascii_strtoull(status_field(status, set), NULL, 16);
}

uint64_t process_resident_bytes(pid_t pid)
{
    g_autofree char *status = process_file(pid, "status");
    return status_number(status, "VmRSS") * 1024;
}

struct resident_bytes statm_read(int fd)
{
    char text[128] = "";
    (void)!pread(fd, text, sizeof(text) - 1, 0);
    char *next = text;
    (void)g_ascii_strtoull(next, &next, 10);
    uint64_t resident = g_ascii_strtoull(next, &next, 10);
    uint64_t of_files = g_ascii_strtoull(next, &next, 10);
    return (struct resident_bytes){resident * PAGE_BYTES, rise(of_files, resident) * PAGE_BYTES};
}

char **process_arguments(pid_t pid)
{
    g_autofree char *path = process_path(pid, "cmdline");
    g_autofree char *line = NULL;
    size_t size;
    if (!succeeded(file_read(AT_FDCWD, path, &line, &size)))
        return NULL;
    GPtrArray *words = g_ptr_array_new();
    for (const char *word = line; word < line + size; word += strlen(word) + 1)
        g_ptr_array_add(words, g_strdup(word));
    g_ptr_array_add(words, NULL);
    return (char **)g_ptr_array_free(words, FALSE);
}

char *process_command(pid_t pid)
{
    char *name = process_file(pid, "comm");
    return name ? g_strchomp(name) : g_strdup("");
}

char *process_title(pid_t pid)
{
    g_auto(GStrv) arguments = process_arguments(pid);
    return arguments ? g_strchomp(g_strjoinv(" ", arguments)) : process_command(pid);
}

char *process_public_title(pid_t pid)
{
    g_autofree char *title = process_title(pid);
    g_auto(GStrv) words = g_strsplit(title, " ", -1);
    GString *kept = g_string_new(words[0]);
    for (char **word = words; *word && word[1]; word++) {
        const char *next = word[1];
        if (*next == '-' || strpbrk(next, "=@") || g_str_has_suffix(*word, ".rb"))
            break;
        g_string_append_printf(kept, " %s", next);
    }
    return g_string_free(kept, FALSE);
}

pid_t process_of_thread(pid_t thread)
{
    g_autofree char *status = process_file(thread, "status");
    pid_t pid = (pid_t)status_number(status, "Tgid");
    return pid ? pid : thread;
}

char **process_stat_fields(pid_t pid)
{
    g_autofree char *stat = process_file(pid, "stat");
    /* The name can hold anything, parentheses too. */
    const char *name_end = stat ? strrchr(stat, ')') : NULL;
    return g_strsplit(name_end && name_end[1] == ' ' ? name_end + 2 : "", " ", -1);
}

uint64_t process_start_time(const char *field)
{
    return g_ascii_strtoull(field, NULL, 10) * (SECONDS(1) / (uint64_t)sysconf(_SC_CLK_TCK));
}

bool process_status(pid_t pid, struct process_status *status)
{
    enum {
        STATE,
        PARENT,
        START_TIME = 19,
        EXIT_SIGNAL = 35
    };
    g_auto(GStrv) fields = process_stat_fields(pid);
    if (g_strv_length(fields) <= START_TIME)
        return false;
    status->is_copy = g_strv_length(fields) > EXIT_SIGNAL && g_str_equal(fields[EXIT_SIGNAL], "0");
    status->state = fields[STATE][0];
    status->parent = (pid_t)g_ascii_strtoll(fields[PARENT], NULL, 10);
    status->started = process_start_time(fields[START_TIME]);
    return status->state != 'Z' && status->state != 'X';
}

bool process_exists(pid_t pid, uint64_t started)
{
    struct process_status status;
    return process_status(pid, &status) && status.started == started;
}
