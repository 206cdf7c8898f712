#include "process/startup.h"

#include <errno.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "process/obstacles/kernel.h"
#include "process/permission.h"
#include "process/startup/tracee.h"
#include "process/tree.h"

/* Most forks exec at once, which would go unseen while they were lent. */
#define MIN_AGE_TO_LEND MILLISECONDS(30)

static long trace_options(bool follows_children)
{
    long children = PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
    return PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEEXEC | (follows_children ? children : 0);
}

static bool seize(pid_t thread, bool follows_children)
{
    return ptrace(PTRACE_SEIZE, thread, NULL, trace_options(follows_children)) == 0;
}

static void tracee_destroy(void *tracee)
{
    g_bytes_unref(((struct tracee *)tracee)->lent_auxv);
    g_free(tracee);
}

static struct tracee *find_tracee(const struct startup *startup, pid_t pid)
{
    return g_hash_table_lookup(startup->tracees, GINT_TO_POINTER(pid));
}

static void forget(struct startup *startup, pid_t pid)
{
    g_ptr_array_remove(startup->lent, find_tracee(startup, pid));
    g_hash_table_remove(startup->tracees, GINT_TO_POINTER(pid));
}

/* A new process or thread is traced from its birth, and is known here from its first stop. */
static struct tracee *tracee_of(struct startup *startup, pid_t thread)
{
    struct tracee *tracee = find_tracee(startup, thread);
    /* One that was let go ends unnoticed, and its pid may have been reused. */
    if (tracee && (!tracee->letting_go || tracee->is_program))
        return tracee;
    pid_t pid = process_of_thread(thread);
    tracee = find_tracee(startup, pid);
    struct process_status status = {0};
    if (tracee &&
        (!tracee->letting_go || !process_status(pid, &status) || status.started == tracee->started))
        return tracee;
    forget(startup, pid);
    process_status(pid, &status);
    tracee = g_new(struct tracee, 1);
    *tracee = (struct tracee){.pid = pid,
                              .started = status.started,
                              .first_seen = clock_monotonic(),
                              .is_program = pid == startup->pid};
    g_hash_table_insert(startup->tracees, GINT_TO_POINTER(pid), tracee);
    return tracee;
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

struct error *startup_begin(char *const *command, const sigset_t *blocked, bool follows_children,
                            struct startup *startup)
{
    TRY(kernel_check());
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
    if (!seize(pid, follows_children)) {
        error = permission_error(pid, true);
    } else if (send(channel, "", 1, MSG_NOSIGNAL) == 1 &&
               read(channel, &reason, sizeof(reason)) == sizeof(reason)) {
        errno = reason;
        error = error_from_errno("cannot run %s", command[0]);
    }
    if (error) {
        kill(pid, SIGKILL);
        waitpid(pid, NULL, 0);
        return error;
    }
    *startup = (struct startup){pid, follows_children,
                                g_hash_table_new_full(NULL, NULL, NULL, tracee_destroy),
                                g_ptr_array_new()};
    tracee_of(startup, pid);
    return NULL;
}

void startup_clear(struct startup *startup)
{
    g_ptr_array_unref(startup->lent);
    g_hash_table_unref(startup->tracees);
}

static void seize_threads(const struct process *process)
{
    /* Traced threads' new threads are traced too, so a listing with nothing new is complete. */
    for (bool found = true; found;) {
        found = false;
        g_autoptr(GArray) threads = process_threads(process->proc_fd);
        for (guint i = 0; i < threads->len; i++)
            found |= seize(g_array_index(threads, pid_t, i), true);
    }
}

/*
 * Traces a process again, and the descendants that it has gained meanwhile. One whose auxiliary
 * vector is no longer `known_auxv` has started another program, and gets a late STARTUP_LOADED.
 */
static void catch_up(struct startup *startup, const struct process *process, GBytes *known_auxv)
{
    if (!g_bytes_equal(process->auxv, known_auxv)) {
        /* Its other threads must be free for the caller to hold, until startup_resume(). */
        if (!seize(process->pid, false))
            return;
        struct tracee *tracee = tracee_of(startup, process->pid);
        tracee->is_late = true;
        tracee_await_loading(tracee);
        ptrace(PTRACE_INTERRUPT, process->pid, NULL, NULL);
        return;
    }
    seize_threads(process);
    tracee_of(startup, process->pid);
    g_autoptr(GArray) children = process_children(process);
    for (guint i = 0; i < children->len; i++) {
        pid_t pid = g_array_index(children, pid_t, i);
        struct process_status status;
        SCOPED(process) child = NULL;
        if (!find_tracee(startup, pid) && process_status(pid, &status) && !status.is_copy &&
            !process_tracer(pid) && succeeded(process_open(pid, &child)))
            catch_up(startup, child, process->auxv);
    }
}

void startup_resume(struct startup *startup, pid_t pid)
{
    struct tracee *tracee = tracee_of(startup, pid);
    SCOPED(process) process = NULL;
    if (tracee->is_late && ptrace(PTRACE_SETOPTIONS, pid, NULL, trace_options(true)) == 0 &&
        succeeded(process_open(pid, &process)))
        catch_up(startup, process, process->auxv);
    tracee->is_late = false;
    tracee_resume(tracee, pid, 0);
}

static void let_go(struct tracee *tracee)
{
    tracee->letting_go = true;
    SCOPED(process) process = NULL;
    g_autoptr(GArray) threads =
        succeeded(process_open(tracee->pid, &process)) ? process_threads(process->proc_fd) : NULL;
    ptrace(PTRACE_INTERRUPT, tracee->pid, NULL, NULL);
    for (guint i = 0; threads && i < threads->len; i++)
        ptrace(PTRACE_INTERRUPT, g_array_index(threads, pid_t, i), NULL, NULL);
}

void startup_let_go(struct startup *startup, pid_t pid)
{
    struct tracee *wanted = find_tracee(startup, pid);
    g_autoptr(GList) all = g_hash_table_get_values(startup->tracees);
    for (const GList *next = all; next; next = next->next) {
        if (!wanted || wanted == next->data) {
            g_ptr_array_remove(startup->lent, next->data);
            let_go(next->data);
        }
    }
}

void startup_lend(struct startup *startup, pid_t pid)
{
    struct tracee *tracee = find_tracee(startup, pid);
    SCOPED(process) process = NULL;
    if (!tracee || tracee->letting_go || tracee_is_loading(tracee) ||
        clock_monotonic() - tracee->first_seen < MIN_AGE_TO_LEND ||
        !succeeded(process_open(pid, &process)))
        return;
    g_bytes_unref(tracee->lent_auxv);
    tracee->lent_auxv = g_bytes_ref(process->auxv);
    g_ptr_array_add(startup->lent, tracee);
    let_go(tracee);
}

bool startup_has_lent(const struct startup *startup)
{
    return startup->lent->len > 0;
}

/* Returns the pid of one that is traced again, or 0. */
static pid_t take_one_back(struct startup *startup)
{
    for (guint i = startup->lent->len; i-- > 0;) {
        struct tracee *tracee = startup->lent->pdata[i];
        SCOPED(process) process = NULL;
        if (!process_exists(tracee->pid, tracee->started) && !tracee->is_program) {
            forget(startup, tracee->pid);
        } else if (succeeded(process_open(tracee->pid, &process)) &&
                   succeeded(process_lock(process, 0))) {
            g_ptr_array_remove_index(startup->lent, i);
            tracee->letting_go = false;
            catch_up(startup, process, tracee->lent_auxv);
            return tracee->pid;
        }
    }
    return 0;
}

void startup_trace_again(struct startup *startup)
{
    struct tracee *program = find_tracee(startup, startup->pid);
    if (program->is_suspended && !program->letting_go)
        program->is_suspended = !seize(startup->pid, startup->follows_children);
}

static struct startup_event handle_trap(struct startup *startup, pid_t thread, int code)
{
    /* After an exec by a thread other than the main one, ptrace fails until this is consumed. */
    if (code >> 8 == PTRACE_EVENT_EXEC)
        waitid(P_PID, (id_t)thread, &(siginfo_t){0}, WSTOPPED | WNOHANG | __WALL);
    struct tracee *tracee = tracee_of(startup, thread);
    enum startup_event_kind kind = tracee_handle_trap(tracee, thread, code);
    return (struct startup_event){.kind = kind, .pid = tracee->pid, .is_late = tracee->is_late};
}

/* For an end, and for a stop of a child that is not traced. */
static struct startup_event reap(struct startup *startup, pid_t pid)
{
    struct startup_event event = {.pid = pid};
    if (waitpid(pid, &event.status, WNOHANG | WUNTRACED | __WALL) != pid)
        return event;
    bool is_program = pid == startup->pid;
    if (!WIFSTOPPED(event.status))
        event.kind = is_program ? STARTUP_ENDED : STARTUP_OTHER_ENDED;
    else if (is_program && is_job_control(WSTOPSIG(event.status)))
        event.kind = STARTUP_SUSPENDED;
    if (event.kind == STARTUP_OTHER_ENDED)
        forget(startup, pid);
    return event;
}

struct startup_event startup_poll(struct startup *startup)
{
    for (;;) {
        /* WNOWAIT leaves a signal with its thread, which gets it even if memprof is killed. */
        siginfo_t info = {0};
        int options = WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL;
        if (waitid(P_ALL, 0, &info, options) != 0 || !info.si_pid) {
            pid_t pid = take_one_back(startup);
            return (struct startup_event){.kind = pid ? STARTUP_TAKEN_BACK : STARTUP_NOTHING,
                                          .pid = pid};
        }
        struct startup_event event = info.si_code == CLD_TRAPPED
                                         ? handle_trap(startup, info.si_pid, info.si_status)
                                         : reap(startup, info.si_pid);
        if (event.kind != STARTUP_NOTHING)
            return event;
    }
}
