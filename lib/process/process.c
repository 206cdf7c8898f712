#include "process/process.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>

#include "arch.h"
#include "base/clock.h"
#include "base/cursor.h"
#include "base/file.h"
#include "process/permission.h"

/* Under Yama, a new process needs a moment to allow tracing. A snapshot's copy is sure to. */
#define CONSENT_TIMEOUT SECONDS(1)
#define COPY_CONSENT_TIMEOUT SECONDS(5)

static GBytes *read_auxv(const struct process *process)
{
    char *data;
    size_t size;
    if (!succeeded(file_read(process->proc_fd, "auxv", &data, &size)))
        return g_bytes_new(NULL, 0);
    return g_bytes_new_take(data, size);
}

uint64_t process_auxv(const struct process *process, uint64_t type)
{
    size_t size;
    const void *data = g_bytes_get_data(process->auxv, &size);
    for (struct cursor cursor = cursor_over(data, size); cursor.left && !cursor.overrun;) {
        uint64_t key = cursor_u64(&cursor);
        uint64_t value = cursor_u64(&cursor);
        if (key == type)
            return value;
    }
    return 0;
}

static struct error *no_such_process(pid_t pid)
{
    return error_of_kind(ERROR_GONE, "no such process: %d. `memprof list` shows the Ruby processes",
                         pid);
}

static struct error *check_word_size(const struct process *process)
{
    if (process_auxv(process, AT_PHENT) == sizeof(Elf64_Phdr))
        return NULL;
    SCOPED_FD program = openat(process->proc_fd, "exe", O_RDONLY | O_CLOEXEC);
    unsigned char identity[EI_NIDENT];
    if (file_pread(program, 0, identity, sizeof(identity)) && identity[EI_CLASS] == ELFCLASS32)
        return error_create("process %d is a 32-bit program; memprof works on " CPU_NAME " only",
                            process->pid);
    return error_of_kind(ERROR_STARTING, "process %d is a kernel thread, or is starting or exiting",
                         process->pid);
}

static bool may_yet_consent(const struct process *process, const struct process_status *status)
{
    uint64_t timeout = status->is_copy ? COPY_CONSENT_TIMEOUT : CONSENT_TIMEOUT;
    if (clock_since_boot() - status->started >= timeout || !yama_needs_consent())
        return false;
    g_autoptr(GBytes) auxv = read_auxv(process);
    return g_bytes_get_size(auxv) && g_bytes_equal(auxv, process->auxv);
}

/* Returns an errno. */
static int open_memory(struct process *process, const struct process_status *status)
{
    for (;;) {
        process->memory_fd = openat(process->proc_fd, "mem", O_RDWR | O_CLOEXEC);
        int reason = process->memory_fd < 0 ? errno : 0;
        if (reason != EACCES || !may_yet_consent(process, status))
            return reason;
        clock_sleep(MILLISECONDS(1));
    }
}

struct error *process_open(pid_t pid, struct process **result)
{
    pid = process_of_thread(pid);
    SCOPED(process) process = g_new0(struct process, 1);
    g_autofree char *path = g_strdup_printf("/proc/%d", pid);
    process->pid = pid;
    process->patches = g_array_new(FALSE, FALSE, sizeof(struct patch));
    process->memory_fd = -1;
    process->proc_fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct process_status status;
    if (process->proc_fd < 0 || !process_status(pid, &status))
        return no_such_process(pid);
    process->started = status.started;

    /* This order lets process_is_same_program() notice an exec between the two. */
    process->auxv = read_auxv(process);
    int reason = open_memory(process, &status);
    if (reason && !process_exists(pid, status.started))
        return no_such_process(pid);
    if (reason == EACCES || reason == EPERM)
        return permission_error(pid, false);
    errno = reason;
    if (reason && reason != ESRCH)
        return reason == ENOENT ? no_such_process(pid)
                                : error_from_errno("cannot open %s/mem", path);
    TRY(check_word_size(process));
    *result = g_steal_pointer(&process);
    return NULL;
}

struct error *process_reopen(pid_t pid, uint64_t started, struct process **result)
{
    SCOPED(process) process = NULL;
    TRY(process_open(pid, &process));
    if (process->started != started)
        return process_gone_error(process);
    *result = g_steal_pointer(&process);
    return NULL;
}

void process_destroy(struct process *process)
{
    process_unlock(process);
    fd_close(&process->memory_fd);
    fd_close(&process->proc_fd);
    if (process->auxv)
        g_bytes_unref(process->auxv);
    g_array_unref(process->patches);
    g_free(process);
}

struct error *process_gone_error(const struct process *process)
{
    return error_of_kind(ERROR_GONE, "process %d has exited or started another program",
                         process->pid);
}

bool process_shares_namespace(const struct process *process, const char *kind)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/ns/%s", process->pid, kind);
    g_autofree char *own_path = g_strdup_printf("/proc/self/ns/%s", kind);
    g_autofree char *namespace = g_file_read_link(path, NULL);
    g_autofree char *own_namespace = g_file_read_link(own_path, NULL);
    return namespace && g_strcmp0(namespace, own_namespace) == 0;
}

bool process_is_same_program(const struct process *process)
{
    /* The memory alone is not enough: after a vfork child's exec, it lives on in the parent. */
    g_autoptr(GBytes) auxv = read_auxv(process);
    char byte;
    return g_bytes_equal(auxv, process->auxv) &&
           file_pread(process->memory_fd, process_auxv(process, AT_PHDR), &byte, sizeof(byte));
}

struct error *process_read_own_file(const struct process *process, const char *name, char **text)
{
    g_autofree char *contents = NULL;
    SCOPED(error) error = file_read(process->proc_fd, name, &contents, NULL);
    if (!process_is_same_program(process))
        return process_gone_error(process);
    if (error)
        return error_wrap(g_steal_pointer(&error), "process %d", process->pid);
    *text = g_steal_pointer(&contents);
    return NULL;
}

struct error *process_lock(struct process *process, uint64_t timeout)
{
    /* Only those who may trace it can open this file, and it needs no state folder in common. */
    uint64_t deadline = clock_monotonic() + timeout;
    while (flock(process->memory_fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK)
            return error_from_errno("cannot lock process %d", process->pid);
        if (clock_monotonic() >= deadline)
            return error_of_kind(ERROR_AGAIN,
                                 "another memprof is working on process %d; if it is suspended, "
                                 "resume or end it",
                                 process->pid);
        clock_sleep(MILLISECONDS(2));
    }
    return NULL;
}

void process_unlock(struct process *process)
{
    if (process->memory_fd >= 0)
        flock(process->memory_fd, LOCK_UN);
}
