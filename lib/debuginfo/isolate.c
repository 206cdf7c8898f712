#include "debuginfo/isolate.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/scope.h"

enum outcome {
    ANSWERED,
    DIED,
    TIMED_OUT,
};

static void lower_limit(int resource, rlim_t value)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_cur, value);
        setrlimit(resource, &limit);
    }
}

static uint64_t address_space_in_use(void)
{
    g_autofree char *pages = NULL;
    if (!succeeded(file_read(AT_FDCWD, "/proc/self/statm", &pages, NULL)))
        return 0;
    return strtoull(pages, NULL, 10) * (uint64_t)getpagesize();
}

/* Libraries print on their way down, and the user is to see only our error. */
static void silence_output(int result_fd)
{
    int null_fd = open("/dev/null", O_WRONLY);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fd != result_fd && dup2(null_fd, fd) < 0)
            close(fd);
    }
}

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

static _Noreturn void run_child(const struct isolated_job *job, pid_t parent, int result_fd,
                                void *result)
{
    /* Only the parent enforces the time limit, so the child must not outlive it. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    /* A crash is expected here, and is not to leave a core file or a crash report. */
    prctl(PR_SET_DUMPABLE, 0);
    if (ISOLATE_LIMITS_MEMORY)
        lower_limit(RLIMIT_AS, address_space_in_use() + job->memory_limit);
    silence_output(result_fd);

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
    pid_t parent = getpid();
    pid_t child = fork();
    if (child < 0)
        return error_from_errno("could not start");
    if (child == 0)
        run_child(job, parent, writing, result);
    fd_close(&writing);

    enum outcome outcome = receive_result(job, reading, result);
    kill(child, SIGKILL);
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    if (outcome == TIMED_OUT)
        return error_create("took too long");
    if (outcome == DIED && WIFSIGNALED(status))
        return error_create("crashed (%s)", strsignal(WTERMSIG(status)));
    return outcome == DIED ? error_create("crashed") : NULL;
}
