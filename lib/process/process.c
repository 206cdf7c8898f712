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
    process->memory_fd = openat(process->proc_fd, "mem", O_RDWR | O_CLOEXEC);
    if (process->memory_fd < 0) {
        if (errno == EACCES || errno == EPERM)
            return process_exists(pid, status.started) ? permission_error(pid, false)
                                                       : no_such_process(pid);
        if (errno == ENOENT || (errno == ESRCH && !process_exists(pid, status.started)))
            return no_such_process(pid);
        if (errno != ESRCH)
            return error_from_errno("cannot open %s/mem", path);
    }
    TRY(check_word_size(process));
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
