#include "process/startup.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "arch.h"
#include "base/log.h"
#include "process/mappings.h"
#include "process/modules.h"
#include "process/permission.h"

#define MAX_LOADER_STOPS 20000

static bool seize(pid_t pid)
{
    long options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC;
    return ptrace(PTRACE_SEIZE, pid, NULL, options) == 0;
}

static void become_program(char *const *command, const sigset_t *blocked,
                           const struct sigaction *on_child, int channel)
{
    /* Under Yama, this lets the keeper, which is not the program's ancestor, trace it too. */
    prctl(PR_SET_PTRACER, getppid());
    char go;
    if (read(channel, &go, sizeof(go)) == sizeof(go)) {
        sigaction(SIGCHLD, on_child, NULL);
        sigprocmask(SIG_SETMASK, blocked, NULL);
        execvp(command[0], command);
        int reason = errno;
        send(channel, &reason, sizeof(reason), MSG_NOSIGNAL);
    }
    _exit(127);
}

struct error *startup_begin(char *const *command, const sigset_t *blocked, struct startup *startup)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return error_from_errno("cannot make a socket");
    SCOPED_FD channel = ends[0];
    /* If SIGCHLD were ignored, the kernel would discard the program's exit status. */
    struct sigaction on_child;
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &on_child);
    pid_t pid = fork();
    if (pid == 0) {
        close(channel);
        become_program(command, blocked, &on_child, ends[1]);
    }
    close(ends[1]);
    if (pid < 0)
        return error_from_errno("cannot start %s", command[0]);

    struct error *error = NULL;
    int reason = 0;
    if (!seize(pid)) {
        error = permission_error(pid, true);
    } else if (send(channel, "", 1, MSG_NOSIGNAL) == 1 &&
               read(channel, &reason, sizeof(reason)) == sizeof(reason)) {
        errno = reason;
        error = error_from_errno("cannot run %s", command[0]);
    }
    if (error) {
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
    }
    *startup = (struct startup){.pid = pid, .traced = true};
    return error;
}

static bool is_libc(struct process *process, const char *path)
{
    SCOPED(elf_image) image = NULL;
    struct elf_symbol symbol;
    int fd = process_open_path(process, path);
    return fd >= 0 && log_if_error(elf_image_open(fd, &image), "the loader %s", path) &&
           elf_image_find_symbol(image, "__libc_start_main", &symbol);
}

static void begin_loading(struct startup *startup)
{
    startup->loader_calls_left = MAX_LOADER_STOPS;
    startup->loader_start = startup->loader_end = 0;
    SCOPED(process) process = NULL;
    g_autoptr(GArray) maps = NULL;
    if (!log_if_error(process_open(startup->pid, &process), "after an exec") ||
        !log_if_error(maps_read(process, &maps), "after an exec"))
        return;
    const struct mapping *loader = maps_find(maps, process_auxv(process, AT_BASE));
    startup->loader_is_libc = loader && is_libc(process, loader->path);
    log_debug("process %d started a program whose loader is %s", startup->pid,
              loader ? loader->path : "built in");
    for (guint i = 0; loader && i < maps->len; i++) {
        const struct mapping *mapping = &g_array_index(maps, struct mapping, i);
        if (mapping->inode == loader->inode && mapping->executable) {
            startup->loader_start = mapping->start;
            startup->loader_end = mapping->end;
        }
    }
}

/* musl's loader makes the program's system calls too. Its last step is to publish the link_map. */
static bool libc_has_finished_loading(const struct startup *startup)
{
    SCOPED(process) process = NULL;
    return startup->loader_is_libc && succeeded(process_open(startup->pid, &process)) &&
           modules_are_listed(process);
}

/* No library's code makes a system call until all are relocated. */
static void note_system_call(struct startup *startup)
{
    struct registers registers;
    if (!registers_get(startup->pid, &registers))
        return;
    uint64_t pc = registers_pc(&registers);
    bool in_loader = pc >= startup->loader_start && pc < startup->loader_end;
    if (in_loader && !libc_has_finished_loading(startup) && --startup->loader_calls_left > 0)
        return;
    startup->loader_calls_left = 0;
    startup->stopping_when_loaded = true;
}

static void resume_with(struct startup *startup, int signal)
{
    if (startup->letting_go) {
        startup->traced = ptrace(PTRACE_DETACH, startup->pid, NULL, (long)signal) != 0;
        return;
    }
    if (startup->stopping_when_loaded)
        ptrace(PTRACE_INTERRUPT, startup->pid, NULL, NULL);
    ptrace(startup->loader_calls_left ? PTRACE_SYSCALL : PTRACE_CONT, startup->pid, NULL,
           (long)signal);
}

void startup_resume(struct startup *startup)
{
    resume_with(startup, 0);
}

void startup_let_go(struct startup *startup)
{
    startup->letting_go = true;
    if (startup->traced)
        ptrace(PTRACE_INTERRUPT, startup->pid, NULL, NULL);
}

void startup_trace_again(struct startup *startup)
{
    if (!startup->traced && !startup->letting_go)
        startup->traced = seize(startup->pid);
}

static bool is_job_control(int signal)
{
    return signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

static enum startup_event handle_event_stop(struct startup *startup, int signal)
{
    /* The caller will stop too, and a stopped tracer would keep the program from everyone else. */
    if (is_job_control(signal) && !startup->loader_calls_left && !startup->stopping_when_loaded) {
        startup->traced = ptrace(PTRACE_DETACH, startup->pid, NULL, NULL) != 0;
        return STARTUP_NOTHING;
    }
    if (signal != SIGTRAP && !startup->letting_go) {
        ptrace(PTRACE_LISTEN, startup->pid, NULL, NULL);
        return is_job_control(signal) ? STARTUP_SUSPENDED : STARTUP_NOTHING;
    }
    if (startup->stopping_when_loaded && !startup->letting_go) {
        startup->stopping_when_loaded = false;
        return STARTUP_LOADED;
    }
    struct registers registers;
    if (registers_get(startup->pid, &registers) && registers_resume_endless_wait(&registers) &&
        !registers_set(startup->pid, &registers))
        return STARTUP_NOTHING;
    resume_with(startup, 0);
    return STARTUP_NOTHING;
}

static enum startup_event handle_trap(struct startup *startup, int code)
{
    if (code >> 8 == PTRACE_EVENT_STOP)
        return handle_event_stop(startup, code & 0xff);
    int signal = 0;
    log_defer();
    if (code >> 8 == PTRACE_EVENT_EXEC)
        begin_loading(startup);
    else if (code == (SIGTRAP | 0x80))
        note_system_call(startup);
    else
        signal = code;
    resume_with(startup, signal);
    log_resume();
    return STARTUP_NOTHING;
}

enum startup_event startup_poll(struct startup *startup, int *status)
{
    for (;;) {
        /* WNOWAIT leaves a signal with the program, which gets it even if memprof is killed. */
        siginfo_t info = {0};
        int options = WEXITED | WSTOPPED | WNOHANG | WNOWAIT;
        if (waitid(P_PID, (id_t)startup->pid, &info, options) != 0 || !info.si_pid)
            return STARTUP_NOTHING;
        if (info.si_code == CLD_TRAPPED) {
            enum startup_event event = handle_trap(startup, info.si_status);
            if (event != STARTUP_NOTHING)
                return event;
        } else if (waitpid(startup->pid, status, WNOHANG | WUNTRACED) == startup->pid) {
            if (!WIFSTOPPED(*status))
                return STARTUP_ENDED;
            if (is_job_control(WSTOPSIG(*status)))
                return STARTUP_SUSPENDED;
        }
    }
}
