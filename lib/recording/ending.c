#include "recording/ending.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/fault.h"
#include "base/file.h"
#include "base/log.h"
#include "process/cgroup.h"

/* Freeing the memory of a very large process takes seconds. */
#define DEATH_TIMEOUT SECONDS(5)
#define NO_STATUS (-1)
#define NO_COUNT UINT64_MAX
#define MAX_NOTE_SIZE 8192

/* linux/sched.h */
#define PF_EXITING 4

/* The first version of struct pidfd_info, and its constants, from linux/pidfd.h of 6.15. */
struct exit_info {
    uint64_t mask;
    uint64_t cgroupid;
    uint32_t ids[11];
    int32_t exit_code;
};
#define EXIT_INFO_REQUEST _IOWR(0xFF, 11, struct exit_info) /* PIDFD_GET_INFO */
#define EXIT_INFO_MASK (1U << 3)                            /* PIDFD_INFO_EXIT */

/* The kill is counted before the process dies, so the reading before the last one is compared. */
struct oom_counter {
    int fd;
    uint64_t last;
    uint64_t before_last;
};

struct end_watch {
    uint64_t id;
    pid_t pid;
    uint64_t started;
    bool was_open;
    int pidfd;
    struct oom_counter group;
    struct oom_counter machine;
    char *group_path; /* of the counter, if it can be opened without the target */
    bool has_note;
};

/* memory.events, memory.oom_control and /proc/vmstat all have such a line. */
static uint64_t read_oom_kills(int fd)
{
    g_autofree char *text = NULL;
    if (fd < 0 || lseek(fd, 0, SEEK_SET) != 0 || !succeeded(file_read_fd(fd, &text, NULL)))
        return NO_COUNT;
    const char *line = strstr(text, "\noom_kill ");
    return line ? g_ascii_strtoull(line + strlen("\noom_kill "), NULL, 10) : NO_COUNT;
}

static struct oom_counter oom_counter_of(int fd)
{
    uint64_t kills = read_oom_kills(fd);
    return (struct oom_counter){fd, kills, kills};
}

static void open_group_counter(struct end_watch *watch, const struct process *process)
{
    g_autoptr(GArray) groups = cgroups_find(process, "memory");
    for (guint i = 0; i < groups->len && watch->group.fd < 0; i++) {
        const struct cgroup *group = &g_array_index(groups, struct cgroup, i);
        const char *name = group->is_v2 ? "memory.events" : "memory.oom_control";
        watch->group = oom_counter_of(cgroup_open(group, name));
        if (watch->group.fd >= 0 && !group->seen_by)
            watch->group_path = g_build_filename(group->folder, name, NULL);
    }
}

struct end_watch *end_watch_create(const struct recording *recording, const struct process *process)
{
    struct end_watch *watch = g_new(struct end_watch, 1);
    *watch = (struct end_watch){.id = recording->id,
                                .pid = recording->pid,
                                .started = recording->started,
                                .was_open = process != NULL,
                                .pidfd = -1,
                                .group = oom_counter_of(-1),
                                .machine = oom_counter_of(-1)};
    if (!process)
        return watch;
    /* The process has outlived any earlier watch, so what that one noted is out of date. */
    g_autofree char *note = store_path(watch->id, STORE_OOM);
    unlink(note);
    SCOPED_FD pidfd =
        fault_is_set("no-exit-status") ? -1 : (int)syscall(SYS_pidfd_open, watch->pid, 0);
    /* The pid may have been reused, but then the handle's folder in /proc is empty. */
    if (faccessat(process->proc_fd, "stat", F_OK, 0) == 0)
        watch->pidfd = fd_steal(&pidfd);
    open_group_counter(watch, process);
    watch->machine = oom_counter_of(open("/proc/vmstat", O_RDONLY | O_CLOEXEC));
    return watch;
}

void end_watch_destroy(struct end_watch *watch)
{
    fd_close(&watch->pidfd);
    fd_close(&watch->group.fd);
    fd_close(&watch->machine.fd);
    g_free(watch->group_path);
    g_free(watch);
}

int end_watch_fd(const struct end_watch *watch)
{
    return watch->pidfd;
}

static void poll_counter(struct oom_counter *counter)
{
    counter->before_last = counter->last;
    counter->last = read_oom_kills(counter->fd);
}

void end_watch_poll(struct end_watch *watch)
{
    poll_counter(&watch->group);
    poll_counter(&watch->machine);
}

static bool has_risen(const struct oom_counter *counter)
{
    uint64_t kills = read_oom_kills(counter->fd);
    return kills != NO_COUNT && kills > counter->before_last;
}

/* Sets `*status` if /proc shows one. It shows 0, and no `wchan`, to whoever may not know. */
static bool still_runs(const struct end_watch *watch, int *status)
{
    enum {
        FLAGS = 6,
        START_TIME = 19,
        PENDING_SIGNALS = 28,
        WCHAN = 32,
        EXIT_CODE = 49
    };
    g_auto(GStrv) fields = process_stat_fields(watch->pid);
    guint count = g_strv_length(fields);
    if (count <= START_TIME || process_start_time(fields[START_TIME]) != watch->started)
        return false;
    /* The OOM reaper can unmap a killed process's memory before it has begun to exit. */
    bool is_killed = count > PENDING_SIGNALS &&
                     g_ascii_strtoull(fields[PENDING_SIGNALS], NULL, 10) >> (SIGKILL - 1) & 1;
    if (!(g_ascii_strtoull(fields[FLAGS], NULL, 10) & PF_EXITING) && !strchr("ZX", fields[0][0]))
        return !is_killed;
    if (count <= EXIT_CODE || fault_is_set("no-exit-status"))
        return false;
    int code = (int)g_ascii_strtoll(fields[EXIT_CODE], NULL, 10);
    if (code > 0 || (fields[0][0] == 'Z' && !g_str_equal(fields[WCHAN], "0")))
        *status = code;
    return false;
}

static int status_by_pidfd(int pidfd)
{
    struct exit_info info = {.mask = EXIT_INFO_MASK};
    bool is_known = ioctl(pidfd, EXIT_INFO_REQUEST, &info) == 0 && info.mask & EXIT_INFO_MASK;
    return is_known ? info.exit_code : NO_STATUS;
}

/* A pidfd has the status only once the parent has collected it, which most do at once. */
static int await_status(const struct end_watch *watch)
{
    const int reaping_timeout_ms = 100;
    struct pollfd death = {.fd = watch->pidfd, .events = POLLIN}, reaping = {.fd = watch->pidfd};
    int status = NO_STATUS;
    if (watch->pidfd < 0)
        return NO_STATUS;
    poll(&death, 1, (int)(DEATH_TIMEOUT / MILLISECONDS(1)));
    still_runs(watch, &status);
    if (status != NO_STATUS)
        return status;
    poll(&reaping, 1, reaping_timeout_ms);
    return status_by_pidfd(watch->pidfd);
}

static bool was_killed_for_memory(const struct end_watch *watch, int status)
{
    /* The machine's counter also rises for other groups, and the group's may have been removed. */
    if (status != NO_STATUS && read_oom_kills(watch->group.fd) == NO_COUNT)
        return has_risen(&watch->machine);
    return has_risen(&watch->group);
}

struct ending end_watch_verdict(const struct end_watch *watch, bool vm_exited)
{
    int status = NO_STATUS;
    if (still_runs(watch, &status))
        return (struct ending){.by = watch->was_open ? ENDED_BY_EXEC : ENDED_BY_UNKNOWN};
    if (status == NO_STATUS)
        status = await_status(watch);
    log_debug("the process's wait status is %d, and Ruby %s shut down", status,
              vm_exited ? "had" : "had not");

    if (status == NO_STATUS && vm_exited)
        return (struct ending){.by = ENDED_BY_EXIT};
    uint32_t signal = status != NO_STATUS && WIFSIGNALED(status) ? (uint32_t)WTERMSIG(status) : 0;
    if ((status == NO_STATUS || signal == SIGKILL) && was_killed_for_memory(watch, status))
        return (struct ending){.by = ENDED_BY_OOM_KILL, .signal = SIGKILL};
    if (status == NO_STATUS)
        return (struct ending){.by = ENDED_BY_UNKNOWN};
    return (struct ending){signal ? ENDED_BY_SIGNAL : ENDED_BY_EXIT, signal,
                           signal ? 0 : (uint32_t)WEXITSTATUS(status)};
}

static uint64_t count_keepers(void)
{
    g_autoptr(GPtrArray) recordings = store_list();
    uint64_t count = 0;
    for (guint i = 0; i < recordings->len; i++) {
        const struct recording *recording = recordings->pdata[i];
        count += !id_is_of_watch(recording->id) && recording_keeper_exists(recording);
    }
    return MAX(count, 1);
}

/* The note has the oom_kill counter's path, and its value once all keepers are killed. */
void end_watch_expect_oom(struct end_watch *watch, bool is_expected)
{
    bool is_of_watch = id_is_of_watch(watch->id);
    /* A watch's note can outlast the kill of another process in the group. */
    bool is_stale = is_of_watch && watch->has_note && watch->group.last != watch->group.before_last;
    if ((is_expected == watch->has_note && !is_stale) || !watch->group_path)
        return;
    watch->has_note = is_expected;
    g_autofree char *path = store_path(watch->id, STORE_OOM);
    uint64_t kills = is_expected ? read_oom_kills(watch->group.fd) : NO_COUNT;
    if (kills == NO_COUNT) {
        unlink(path);
        return;
    }
    g_autofree char *note = g_strdup_printf(
        "%" PRIu64 " %s", kills + (is_of_watch ? 0 : count_keepers()), watch->group_path);
    log_if_error(file_replace(path, note, strlen(note)), "noting that memory is running out");
}

struct ending ending_without_keeper(const struct recording *recording)
{
    size_t size;
    g_autofree char *note =
        recording->this_boot ? store_read(recording->id, STORE_OOM, MAX_NOTE_SIZE, &size) : NULL;
    char *path = NULL;
    uint64_t after_keepers = note ? g_ascii_strtoull(note, &path, 10) : 0;
    SCOPED_FD fd = path && *path ? open(path + 1, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
    if (has_risen(&(struct oom_counter){.fd = fd, .before_last = after_keepers}))
        return (struct ending){.by = ENDED_BY_OOM_KILL, .signal = SIGKILL};
    return (struct ending){.by = ENDED_BY_UNKNOWN};
}
