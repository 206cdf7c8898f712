#include "recording/keeper_control.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "base/fault.h"
#include "base/file.h"
#include "base/log.h"
#include "base/signals.h"

#define END_TIMEOUT SECONDS(10)

/* Runs after a raw clone, so it may make system calls and nothing else. */
static void become_keeper(char *const *arguments, int shared_fd, int failure_fd)
{
    /* The keeper receives signals only through sigtimedwait(). */
    signals_block_all();
    setsid();
    failure_fd = fcntl(failure_fd, F_DUPFD_CLOEXEC, KEEPER_SHARED_FD + 1);
    shared_fd = fcntl(shared_fd, F_DUPFD_CLOEXEC, KEEPER_SHARED_FD + 1);
    /* Whoever reads our output would otherwise wait for the keeper to end as well. */
    if (standard_streams_to_null() && dup2(shared_fd, KEEPER_SHARED_FD) >= 0)
        execv("/proc/self/exe", arguments);
    int reason = errno;
    (void)!write(failure_fd, &reason, sizeof(reason));
    _exit(EXIT_FAILURE);
}

bool keeper_would_be_adopted_by(pid_t pid)
{
    return pid == 1 && getppid() != 0;
}

/* Returns an errno. */
static int spawn_detached(char *const *arguments, int shared_fd, pid_t *pid)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return errno;
    SCOPED_FD failures = ends[0];
    /*
     * An orphan goes to pid 1, which in a container is often the target. Under `docker exec` our
     * own parent is outside the container, and a child of that one never does.
     */
    long as_sibling = getppid() == 0 && getpid() != 1 ? CLONE_PARENT : 0;
    *pid = (pid_t)syscall(SYS_clone, as_sibling | SIGCHLD, 0, 0, 0, 0);
    if (*pid == 0)
        become_keeper(arguments, shared_fd, ends[1]);
    int reason = *pid < 0 ? errno : 0;
    close(ends[1]);
    (void)!read(failures, &reason, sizeof(reason));
    return reason;
}

struct error *keeper_start(struct recording *recording, int shared_fd)
{
    char program[] = "memprof";
    char command[] = KEEPER_COMMAND;
    g_autofree char *id = g_strdup_printf("%" PRIx64, recording->id);
    fault_freeze("freeze-around-keeper");
    errno = spawn_detached((char *[]){program, command, id, NULL}, shared_fd, &recording->keeper);
    if (errno)
        return error_from_errno("cannot start the keeper");
    fault_freeze("freeze-around-keeper");
    struct process_status status;
    if (!process_status(recording->keeper, &status))
        return error_create("the keeper exited as soon as it was started");
    recording->keeper_started = status.started;
    g_autofree char *log = store_log_path(recording->id);
    log_debug("started the keeper as process %d, which logs to %s", recording->keeper, log);
    return store_save(recording);
}

/* A watch outlasts its recordings, and takes its name off each that it is done with. */
static bool is_still_kept(const struct recording *recording)
{
    if (!id_is_of_watch(recording->id))
        return recording_keeper_exists(recording);
    SCOPED(recording) latest = store_load(recording->id);
    return latest && recording_keeper_exists(latest);
}

void keeper_await_end(const struct recording *recording)
{
    if (recording_keeper_exists(recording))
        kill(recording->keeper, KEEPER_SIGNAL_POLL);
    uint64_t deadline = clock_monotonic() + END_TIMEOUT;
    while (is_still_kept(recording) && clock_monotonic() < deadline)
        clock_sleep(MILLISECONDS(2));
    if (is_still_kept(recording))
        log_debug("timed out waiting for keeper %d to end", recording->keeper);
}

int keeper_open_tables(uint64_t id)
{
    SCOPED(recording) recording = store_load(id);
    if (!recording || !recording_keeper_exists(recording))
        return -1;
    g_autofree char *path =
        g_strdup_printf("/proc/%d/fd/%d", recording->keeper,
                        id_is_of_watch(id) ? recording->watch_fd : KEEPER_SHARED_FD);
    return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}
