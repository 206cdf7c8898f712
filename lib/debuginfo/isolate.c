#include "debuginfo/isolate.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/scope.h"
#include "debuginfo/confine.h"

#define EXIT_NOT_CONFINED 125
#define KILL_DELAY SECONDS(1) /* so that the parent sees a timeout, and not a crash */

enum outcome {
    ANSWERED,
    DIED,
    TIMED_OUT,
};

static bool send_result(int fd, const char *result, size_t size)
{
    for (size_t sent = 0; sent < size;) {
        ssize_t length = write(fd, result + sent, size - sent);
        if (length > 0)
            sent += (size_t)length;
        else if (errno != EINTR)
            return false;
    }
    return true;
}

/* A parent without CAP_KILL cannot signal a child that has become another user. */
static bool schedule_own_death(uint64_t delay)
{
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL};
    struct itimerspec when = {.it_value = clock_timespec(delay)};
    timer_t timer;
    return timer_create(CLOCK_MONOTONIC, &event, &timer) == 0 &&
           timer_settime(timer, 0, &when, NULL) == 0;
}

static _Noreturn void run_child(const struct isolated_job *job, pid_t parent, int result_fd,
                                void *result)
{
    confine_memory(job->memory_limit);
    confine_descriptors(job->files, job->file_count, result_fd);
    if (!confine_privileges())
        _exit(EXIT_NOT_CONFINED);
    /* Only now, since a change of user clears this setting. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    if (!schedule_own_death(job->time_limit + KILL_DELAY) || !confine_system_calls(result_fd))
        _exit(EXIT_NOT_CONFINED);

    job->run(job->context, result);
    _exit(send_result(result_fd, result, job->result_size) ? EXIT_SUCCESS : EXIT_FAILURE);
}

static enum outcome receive_result(const struct isolated_job *job, int fd, char *result)
{
    uint64_t deadline = clock_monotonic() + job->time_limit;
    for (size_t received = 0; received < job->result_size;) {
        uint64_t now = clock_monotonic();
        if (now >= deadline)
            return TIMED_OUT;
        struct pollfd readable = {.fd = fd, .events = POLLIN};
        if (poll(&readable, 1, (int)((deadline - now) / MILLISECONDS(1)) + 1) <= 0)
            continue;
        ssize_t length = read(fd, result + received, job->result_size - received);
        if (length > 0)
            received += (size_t)length;
        else if (length == 0 || errno != EINTR)
            return DIED;
    }
    return ANSWERED;
}

struct error *isolate_run(const struct isolated_job *job, void *result)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return error_from_errno("could not start");
    SCOPED_FD reading = ends[0];
    SCOPED_FD writing = ends[1];
    uint64_t began = clock_monotonic();
    pid_t parent = getpid();
    pid_t child = fork();
    if (child < 0)
        return error_from_errno("could not start");
    if (child == 0) {
        log_set_writer(NULL);
        run_child(job, parent, writing, result);
    }
    fd_close(&writing);

    enum outcome outcome = receive_result(job, reading, result);
    kill(child, SIGKILL);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    static const char *const outcomes[] = {
        [ANSWERED] = "answered", [DIED] = "died", [TIMED_OUT] = "timed out"};
    log_debug("the sandboxed reader %s after %" PRIu64 " ms", outcomes[outcome],
              (uint64_t)((clock_monotonic() - began) / MILLISECONDS(1)));
    if (outcome == TIMED_OUT)
        return error_create("took too long");
    if (outcome == DIED && WIFSIGNALED(status))
        return error_create("crashed (%s)", strsignal(WTERMSIG(status)));
    if (outcome == DIED && WEXITSTATUS(status) == EXIT_NOT_CONFINED)
        return error_create("could not be sandboxed; allow memprof the seccomp, prctl, capset and "
                            "timer_create system calls");
    return outcome == DIED ? error_create("crashed") : NULL;
}
