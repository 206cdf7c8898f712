#include "process/room.h"

#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <string.h>

#include "base/file.h"
#include "base/log.h"
#include "base/numbers.h"
#include "process/cgroup.h"

#define NO_LIMIT UINT64_MAX
/* Cgroup v1 writes "no limit" as a number near INT64_MAX. */
#define MAX_REAL_LIMIT (INT64_MAX / 2)
#define MAX_TEXT 8192
/* With so many tasks to spare, counting a user's tasks exactly is not worth a scan of /proc. */
#define AMPLE_TASKS 256

enum group_file {
    LIMIT,
    USAGE,
    STAT,
    HIGH,
    OOM_GROUP,
    SWAP_LIMIT, /* of memory and swap together */
    SWAP_USAGE,
    GROUP_FILES
};

static const char *const v1_files[GROUP_FILES] = {[LIMIT] = "memory.limit_in_bytes",
                                                  [USAGE] = "memory.usage_in_bytes",
                                                  [STAT] = "memory.stat",
                                                  [SWAP_LIMIT] = "memory.memsw.limit_in_bytes",
                                                  [SWAP_USAGE] = "memory.memsw.usage_in_bytes"};
static const char *const v2_files[GROUP_FILES] = {[LIMIT] = "memory.max",
                                                  [USAGE] = "memory.current",
                                                  [STAT] = "memory.stat",
                                                  [HIGH] = "memory.high",
                                                  [OOM_GROUP] = "memory.oom.group"};
static const char *const pids_files[GROUP_FILES] = {[LIMIT] = "pids.max", [USAGE] = "pids.current"};

struct group {
    int fds[GROUP_FILES];
    bool is_v2;
    bool has_hidden_parent;
};

struct room_meter {
    int meminfo;
    bool strict_overcommit;
    uint64_t user_tasks; /* left under RLIMIT_NPROC */
    GArray *memory;      /* struct group */
    GArray *pids;
};

/* Puts a newline first, so that a search for "\nKEY" finds the first line too. */
static void read_text(int fd, char *text, size_t size)
{
    ssize_t length = fd < 0 ? 0 : pread(fd, text + 1, size - 2, 0);
    text[0] = '\n';
    text[1 + MAX(length, 0)] = '\0';
}

static uint64_t number_after(const char *text, const char *key, uint64_t otherwise)
{
    const char *found = text ? strstr(text, key) : NULL;
    if (!found)
        return otherwise;
    found += strlen(key);
    found += strspn(found, " \t");
    return g_ascii_isdigit(*found) ? g_ascii_strtoull(found, NULL, 10) : otherwise;
}

static uint64_t read_number(int fd, uint64_t otherwise)
{
    char text[32];
    read_text(fd, text, sizeof(text));
    return number_after(text, "\n", otherwise);
}

static const char under_group[] = "under its control group's limit";

static void narrow(struct room *room, uint64_t limit, uint64_t used, const char *where)
{
    if (limit > MAX_REAL_LIMIT || rise(used, limit) >= room->bytes)
        return;
    room->bytes = rise(used, limit);
    room->limit = limit;
    room->where = where;
    room->is_group_limit = where == under_group;
}

static void narrow_to_machine(struct room *room, const struct room_meter *meter)
{
    char text[MAX_TEXT];
    read_text(meter->meminfo, text, sizeof(text));
    uint64_t available = number_after(text, "\nMemAvailable:", NO_LIMIT);
    if (available != NO_LIMIT) {
        uint64_t total = MAX(available, number_after(text, "\nMemTotal:", 0));
        narrow(room, total * 1024, (total - available) * 1024, "on the machine");
    }
    if (meter->strict_overcommit)
        narrow(room, number_after(text, "\nCommitLimit:", 0) * 1024,
               number_after(text, "\nCommitted_AS:", 0) * 1024, "under the machine's commit limit");
}

/*
 * The kernel drops clean cached files before it kills anything. Pages of tmpfs and shared memory
 * are not on these lists, and cgroup v1 may kill before dirty pages are written.
 */
static uint64_t reclaimable(const char *stat, bool is_v2)
{
    static const char *const keys[][4] = {
        {"\ntotal_inactive_file ", "\ntotal_active_file ", "\ntotal_dirty ", "\ntotal_writeback "},
        {"\ninactive_file ", "\nactive_file ", "\nfile_dirty ", "\nfile_writeback "}};
    const char *const *key = keys[is_v2];
    return rise(number_after(stat, key[2], 0) + number_after(stat, key[3], 0),
                number_after(stat, key[0], 0) + number_after(stat, key[1], 0));
}

static void narrow_to_group(struct room *room, const struct group *group)
{
    const int *fds = group->fds;
    room->dies_as_group |= read_number(fds[OOM_GROUP], 0) == 1;
    uint64_t high = read_number(fds[HIGH], NO_LIMIT);
    uint64_t limit = read_number(fds[LIMIT], NO_LIMIT);
    limit = MIN(limit, high);
    if (limit > MAX_REAL_LIMIT && !group->has_hidden_parent)
        return;

    char stat[MAX_TEXT];
    read_text(fds[STAT], stat, sizeof(stat));
    uint64_t cached = reclaimable(stat, group->is_v2);
    uint64_t used = rise(cached, read_number(fds[USAGE], 0));
    narrow(room, limit, used, under_group);
    narrow(room, number_after(stat, "\nhierarchical_memory_limit ", NO_LIMIT), used, under_group);
    uint64_t with_swap = rise(cached, read_number(fds[SWAP_USAGE], 0));
    narrow(room, read_number(fds[SWAP_LIMIT], NO_LIMIT), with_swap, under_group);
    narrow(room, number_after(stat, "\nhierarchical_memsw_limit ", NO_LIMIT), with_swap,
           under_group);
}

static void narrow_tasks(struct room *room, const struct group *group)
{
    uint64_t limit = read_number(group->fds[LIMIT], NO_LIMIT);
    uint64_t left = limit == NO_LIMIT ? NO_LIMIT : rise(read_number(group->fds[USAGE], 0), limit);
    if (left < room->tasks) {
        room->tasks = left;
        room->task_limit = "its control group's pids.max";
    }
}

struct room room_meter_read(const struct room_meter *meter)
{
    struct room room = {.bytes = NO_LIMIT,
                        .limit = NO_LIMIT,
                        .where = "on the machine",
                        .tasks = meter->user_tasks,
                        .task_limit = "its `ulimit -u`"};
    narrow_to_machine(&room, meter);
    for (guint i = 0; i < meter->memory->len; i++)
        narrow_to_group(&room, &g_array_index(meter->memory, struct group, i));
    for (guint i = 0; i < meter->pids->len; i++)
        narrow_tasks(&room, &g_array_index(meter->pids, struct group, i));
    return room;
}

static uint64_t tasks_of_user(uint64_t user)
{
    uint64_t tasks = 0;
    g_autoptr(GDir) folder = g_dir_open("/proc", 0, NULL);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        pid_t pid = (pid_t)g_ascii_strtoll(name, NULL, 10);
        g_autofree char *status = pid > 0 ? process_file(pid, "status") : NULL;
        if (status && status_number(status, "Uid") == user)
            tasks += status_number(status, "Threads");
    }
    return tasks;
}

static bool is_exempt_from_nproc(pid_t pid, const char *status)
{
    /* Root and its capabilities count only in the first user namespace, which maps every id. */
    g_autofree char *map = process_file(pid, "uid_map");
    uint64_t exempting = 1ULL << CAP_SYS_RESOURCE | 1ULL << CAP_SYS_ADMIN;
    return (!map || strstr(map, " 4294967295")) &&
           (!status_number(status, "Uid") || status_capabilities(status, "CapEff") & exempting);
}

static uint64_t user_tasks_left(pid_t pid)
{
    g_autofree char *limits = process_file(pid, "limits");
    g_autofree char *status = process_file(pid, "status");
    uint64_t limit = number_after(limits, "\nMax processes", NO_LIMIT);
    if (limit == NO_LIMIT || !status || is_exempt_from_nproc(pid, status))
        return NO_LIMIT;
    g_autofree char *load = NULL;
    error_destroy(file_read(AT_FDCWD, "/proc/loadavg", &load, NULL));
    uint64_t at_least = rise(number_after(load, "/", NO_LIMIT), limit);
    return at_least >= AMPLE_TASKS ? at_least
                                   : rise(tasks_of_user(status_number(status, "Uid")), limit);
}

static void group_close(void *group)
{
    for (size_t i = 0; i < GROUP_FILES; i++)
        fd_close(&((struct group *)group)->fds[i]);
}

/* In cgroup v1, only the root of a hierarchy has this file. It takes no limits. */
static bool is_v1_root(const struct cgroup *cgroup)
{
    SCOPED_FD fd = cgroup_open(cgroup, "release_agent");
    return fd >= 0;
}

static GArray *open_groups(const struct process *process, const char *controller,
                           const char *const *v1_names, const char *const *v2_names)
{
    GArray *groups = g_array_new(FALSE, FALSE, sizeof(struct group));
    g_array_set_clear_func(groups, group_close);
    g_autoptr(GArray) cgroups = cgroups_find(process, controller);
    for (guint i = 0; i < cgroups->len; i++) {
        const struct cgroup *cgroup = &g_array_index(cgroups, struct cgroup, i);
        const char *const *names = cgroup->is_v2 ? v2_names : v1_names;
        struct group group = {.is_v2 = cgroup->is_v2,
                              .has_hidden_parent = cgroup->is_outermost && !cgroup->is_v2};
        if (group.has_hidden_parent && is_v1_root(cgroup))
            continue;
        for (size_t file = 0; file < GROUP_FILES; file++)
            group.fds[file] = names[file] ? cgroup_open(cgroup, names[file]) : -1;
        g_array_append_val(groups, group);
    }
    return groups;
}

struct room_meter *room_meter_create(const struct process *process)
{
    struct room_meter *meter = g_new0(struct room_meter, 1);
    meter->meminfo = open("/proc/meminfo", O_RDONLY | O_CLOEXEC);
    meter->strict_overcommit = overcommit_is_strict();
    meter->user_tasks = user_tasks_left(process ? process->pid : PID_SELF);
    meter->memory = open_groups(process, "memory", v1_files, v2_files);
    meter->pids = open_groups(process, "pids", pids_files, pids_files);
    return meter;
}

void room_meter_destroy(struct room_meter *meter)
{
    fd_close(&meter->meminfo);
    g_array_unref(meter->memory);
    g_array_unref(meter->pids);
    g_free(meter);
}

struct room process_room(const struct process *process)
{
    SCOPED(room_meter) meter = room_meter_create(process);
    return room_meter_read(meter);
}

void room_log(const struct room *room, const char *purpose)
{
    log_debug("room for %s: %" PRIu64 " of %" PRIu64 " MiB is free %s%s", purpose,
              room->bytes / MEBIBYTES(1), room->limit / MEBIBYTES(1), room->where,
              room->dies_as_group ? ", with memory.oom.group set" : "");
    if (room->tasks != NO_LIMIT)
        log_debug("room for %s: %" PRIu64 " tasks under %s", purpose, room->tasks,
                  room->task_limit);
}

uint64_t room_reserve(const struct room *room)
{
    return CLAMP(room->limit / 32, MEBIBYTES(8), MEBIBYTES(64));
}

struct error *room_check_tasks(const struct process *process, unsigned needed, unsigned spare,
                               const char *purpose)
{
    struct room room = process_room(process);
    room_log(&room, purpose);
    if (room.tasks >= (uint64_t)needed + spare)
        return NULL;
    g_autofree char *whose =
        process ? g_strdup_printf("process %d", process->pid) : g_strdup("memprof");
    return error_create("too few tasks for %s: %s can start %" PRIu64 " more under %s, and "
                        "memprof needs %u and leaves %u for the application. Raise that limit",
                        purpose, whose, room.tasks, room.task_limit, needed, spare);
}

bool overcommit_is_strict(void)
{
    SCOPED_FD fd = open("/proc/sys/vm/overcommit_memory", O_RDONLY | O_CLOEXEC);
    return read_number(fd, 0) == 2;
}

void process_offer_to_oom_killer(pid_t pid)
{
    g_autofree char *path = process_path(pid, "oom_score_adj");
    SCOPED_FD fd = open(path, O_WRONLY | O_CLOEXEC);
    (void)!write(fd, "1000", 4);
}
