#include "profile/combine.h"

#include <string.h>

/* Pids repeat across hosts and containers, but not with the same start time in nanoseconds. */
bool is_same_recording(const struct process_profile *a, const struct process_profile *b)
{
    return a->pid == b->pid && a->started_at == b->started_at;
}

static gboolean matches(const void *a, const void *b)
{
    return is_same_recording(a, b);
}

void profile_merge(struct profile *total, struct profile *more, GArray *repeated)
{
    gsize count;
    g_autofree void **processes = g_ptr_array_steal(more->processes, &count);
    for (gsize i = 0; i < count; i++) {
        struct process_profile *process = processes[i];
        guint index;
        if (!g_ptr_array_find_with_equal_func(total->processes, process, matches, &index)) {
            g_ptr_array_add(total->processes, process);
            continue;
        }
        g_array_append_val(repeated, process->pid);
        struct process_profile *known = total->processes->pdata[index];
        bool is_later = process->duration > known->duration;
        total->processes->pdata[index] = is_later ? process : known;
        process_profile_destroy(is_later ? known : process);
    }
}

static size_t length_without_slashes(const char *folder)
{
    size_t length = strlen(folder);
    while (length > 0 && folder[length - 1] == '/')
        length--;
    return length;
}

bool profile_move_folder(struct profile *profile, const char *from, const char *to)
{
    size_t length = length_without_slashes(from);
    bool any = false;
    for (guint i = 0; i < profile->processes->len; i++) {
        struct process_profile *process = profile->processes->pdata[i];
        for (guint j = 1; j < process->names->len; j++) {
            const char *name = process->names->pdata[j];
            if (strncmp(name, from, length) != 0 || (name[length] != '/' && name[length]))
                continue;
            g_autofree char *moved =
                g_strdup_printf("%.*s%s", (int)length_without_slashes(to), to, name + length);
            process_profile_rename(process, j, moved);
            any = true;
        }
    }
    return any;
}
