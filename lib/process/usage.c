#include "process/usage.h"

#include <string.h>

#define MAX_KILOBYTES (1ULL << 47)

void memory_sizes_add(struct memory_sizes *sum, struct memory_sizes sizes)
{
    sum->reserved += sizes.reserved;
    sum->resident += sizes.resident;
    sum->proportional += sizes.proportional;
    sum->private += sizes.private;
    sum->swapped += sizes.swapped;
}

static void read_field(const char *line, struct memory_sizes *sizes)
{
    const struct {
        const char *name;
        uint64_t *size;
    } fields[] = {{"Rss:", &sizes->resident},
                  {"Pss:", &sizes->proportional},
                  {"Private_Clean:", &sizes->private},
                  {"Private_Dirty:", &sizes->private},
                  {"Swap:", &sizes->swapped}};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++) {
        if (!g_str_has_prefix(line, fields[i].name))
            continue;
        uint64_t kilobytes = g_ascii_strtoull(line + strlen(fields[i].name), NULL, 10);
        *fields[i].size += MIN(kilobytes, MAX_KILOBYTES) * 1024;
    }
}

/* Gives NULL for a line that is no mapping's, or repeats one: the file is read as it changes. */
static struct mapping_usage *begin_mapping(GArray *usage, const char *line)
{
    g_autoptr(GArray) parsed = maps_parse(line);
    const struct mapping *mapping = parsed->len ? &g_array_index(parsed, struct mapping, 0) : NULL;
    /* The kernel lists this page, but does not count it as the process's. */
    if (!mapping || g_str_equal(mapping->path, "[vsyscall]"))
        return NULL;
    while (usage->len &&
           g_array_index(usage, struct mapping_usage, usage->len - 1).end > mapping->start)
        g_array_set_size(usage, usage->len - 1);
    struct mapping_usage entry = {.start = mapping->start,
                                  .end = mapping->end,
                                  .inode = mapping->inode,
                                  .path = g_intern_string(mapping->path),
                                  .sizes.reserved = mapping->end - mapping->start};
    g_strlcpy(entry.protection, strchr(line, ' ') + 1, sizeof(entry.protection));
    g_array_append_val(usage, entry);
    return &g_array_index(usage, struct mapping_usage, usage->len - 1);
}

GArray *usage_parse(const char *smaps)
{
    GArray *usage = g_array_new(FALSE, FALSE, sizeof(struct mapping_usage));
    struct mapping_usage *current = NULL;
    while (*smaps) {
        const char *end = strchrnul(smaps, '\n');
        g_autofree char *line = g_strndup(smaps, (size_t)(end - smaps));
        smaps = *end ? end + 1 : end;
        if (!g_ascii_isupper(line[0]))
            current = begin_mapping(usage, line);
        else if (current)
            read_field(line, &current->sizes);
    }
    return usage;
}

struct error *usage_read(const struct process *process, GArray **usage)
{
    g_autofree char *text = NULL;
    TRY(process_read_own_file(process, "smaps", &text));
    *usage = usage_parse(text);
    return NULL;
}
