#include "snapshot/spare_memory.h"

#include <fcntl.h>
#include <string.h>

#include "base/file.h"
#include "process/modules.h"

#define MEBIBYTE (1ULL << 20)
#define LEAST_RESERVE (16 * MEBIBYTE)
#define STRICT_OVERCOMMIT 2
#define LONGEST_FILE 65536

struct spare {
    uint64_t bytes;
    const char *where;
    bool dies_as_group; /* one OOM kill ends all of its control group */
};

/* With a process, the path is as that sees it, and so may lead to anything. */
struct folder {
    const struct process *process;
    const char *path;
};

static const struct folder kernel_settings = {NULL, "/proc/sys/vm"};

static char *read_text(struct folder folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder.path, name, NULL);
    SCOPED_FD fd = folder.process ? process_open_path((void *)folder.process, path)
                                  : open(path, O_RDONLY | O_CLOEXEC);
    g_autoptr(GString) text = g_string_new(NULL);
    bool is_read = fd >= 0 && succeeded(file_read_up_to(fd, LONGEST_FILE, text));
    return is_read ? g_string_free(g_steal_pointer(&text), FALSE) : NULL;
}

static uint64_t read_number(struct folder folder, const char *name, uint64_t otherwise)
{
    g_autofree char *text = read_text(folder, name);
    return text && g_ascii_isdigit(*text) ? g_ascii_strtoull(text, NULL, 10) : otherwise;
}

static uint64_t stat_number(const char *stat, const char *prefix, const char *name)
{
    g_autofree char *label = g_strconcat("\n", prefix, name, " ", NULL);
    const char *line = stat ? strstr(stat, label) : NULL;
    return line ? g_ascii_strtoull(line + strlen(label), NULL, 10) : 0;
}

static void narrow(struct spare *spare, uint64_t limit, uint64_t used, const char *where)
{
    uint64_t left = limit > used ? limit - used : 0;
    if (left < spare->bytes) {
        spare->bytes = left;
        spare->where = where;
    }
}

static void narrow_to_group(struct spare *spare, struct folder folder)
{
    spare->dies_as_group |= read_number(folder, "memory.oom.group", 0) == 1;
    uint64_t old_limit = read_number(folder, "memory.limit_in_bytes", UINT64_MAX);
    bool is_old = old_limit != UINT64_MAX;
    uint64_t limit = is_old ? old_limit
                            : MIN(read_number(folder, "memory.max", UINT64_MAX),
                                  read_number(folder, "memory.high", UINT64_MAX));
    if (limit > INT64_MAX / 2)
        return;
    uint64_t used = read_number(folder, is_old ? "memory.usage_in_bytes" : "memory.current", 0);
    g_autofree char *stat = read_text(folder, "memory.stat");
    /* The kernel gives cached files back before it kills anything. */
    uint64_t cached = stat_number(stat, is_old ? "total_" : "", "inactive_file") +
                      stat_number(stat, is_old ? "total_" : "", "active_file");
    narrow(spare, limit, used - MIN(used, cached), "under its control group's limit");
}

static void narrow_to_groups(struct spare *spare, const struct process *process, const char *mount,
                             const char *group)
{
    /* From another container its path means nothing, but its own root shows its group. */
    narrow_to_group(spare, (struct folder){process, mount});
    if (strstr(group, ".."))
        return;
    g_autofree char *folder = g_strconcat(mount, group, NULL);
    for (char *end = folder + strlen(folder); end && end >= folder + strlen(mount);
         end = strrchr(folder, '/')) {
        *end = '\0';
        narrow_to_group(spare, (struct folder){NULL, folder});
    }
}

/* Of memprof itself if `process` is NULL. */
static struct spare spare_memory(const struct process *process)
{
    struct spare spare = {.bytes = UINT64_MAX};
    g_autofree char *machine = read_text((struct folder){NULL, "/proc"}, "meminfo");
    if (*status_field(machine, "MemAvailable"))
        narrow(&spare, status_number(machine, "MemAvailable") * 1024, 0, "on the machine");
    if (read_number(kernel_settings, "overcommit_memory", 0) == STRICT_OVERCOMMIT)
        narrow(&spare, status_number(machine, "CommitLimit") * 1024,
               status_number(machine, "Committed_AS") * 1024, "under the machine's commit limit");

    g_autofree char *groups = process_file(process ? process->pid : getpid(), "cgroup");
    g_auto(GStrv) lines = g_strsplit(groups ? groups : "", "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) == 3 && (!*fields[1] || strstr(fields[1], "memory")))
            narrow_to_groups(&spare, process,
                             *fields[1] ? "/sys/fs/cgroup/memory" : "/sys/fs/cgroup", fields[2]);
    }
    return spare;
}

uint64_t process_private_bytes(const struct process *process)
{
    g_autofree char *status = process_file(process->pid, "status");
    return (status_number(status, "RssAnon") + status_number(status, "VmSwap")) * 1024;
}

struct error *spare_memory_check(const struct process *process)
{
    struct spare spare = spare_memory(process);
    /*
     * The walk's tables, and the pages that either side writes to while the copy lives. That can be
     * all of them, which must be allowed for where the copy's death would not be the only one.
     */
    uint64_t needed =
        process_private_bytes(process) / (spare.dies_as_group ? 1 : 2) + 2 * LEAST_RESERVE;
    if (read_number(kernel_settings, "overcommit_memory", 0) == STRICT_OVERCOMMIT) {
        g_autofree char *status = process_file(process->pid, "status");
        needed += status_number(status, "VmData") * 1024;
    }
    if (spare.bytes >= needed)
        return NULL;
    return error_create("too little memory for a snapshot of process %d: its copy may need %llu "
                        "MiB, and %llu MiB is free %s. Free some memory or raise the limit; "
                        "`memprof attach` and `memprof report` need no copy",
                        process->pid, needed / MEBIBYTE, spare.bytes / MEBIBYTE, spare.where);
}

struct error *spare_memory_watch(const struct process *process)
{
    struct spare spare = spare_memory(process);
    if (spare.bytes >= LEAST_RESERVE + process_private_bytes(process) / 10)
        return NULL;
    return error_create(
        "gave up the snapshot of process %d, since only %llu MiB of memory was left "
        "%s. Free some memory or raise the limit",
        process->pid, spare.bytes / MEBIBYTE, spare.where);
}

struct error *spare_memory_check_own(uint64_t bytes)
{
    struct spare spare = spare_memory(NULL);
    if (spare.bytes >= bytes + LEAST_RESERVE)
        return NULL;
    return error_create("too little memory to analyse the heap: memprof needs %llu MiB more, and "
                        "%llu MiB is free %s. Free some memory or raise the limit",
                        (bytes + LEAST_RESERVE) / MEBIBYTE, spare.bytes / MEBIBYTE, spare.where);
}

void process_offer_to_oom_killer(pid_t pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/oom_score_adj", pid);
    SCOPED_FD fd = open(path, O_WRONLY | O_CLOEXEC);
    (void)!write(fd, "1000", 4);
}
