#include "watch/job.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/channel.h"
#include "base/signals.h"
#include "process/room_guard.h"

#define MAX_TEXT_LENGTH 4095

struct message {
    int32_t has_failed;
    int32_t error_kind;
    char text[MAX_TEXT_LENGTH + 1];
};

void job_result_clear(struct job_result *result)
{
    g_clear_pointer(&result->text, g_free);
    fd_close(&result->fd);
}

/* Safe in a signal handler. */
G_GNUC_NORETURN static void reply_and_exit(const struct message *message, int fd)
{
    _exit(channel_send(CHANNEL_FD, message, sizeof(*message), fd) ? EXIT_SUCCESS : EXIT_FAILURE);
}

static void give_up(G_GNUC_UNUSED const struct room *room, G_GNUC_UNUSED uint64_t held)
{
    static const struct message message = {
        true, ERROR_NO_ROOM, "memprof's own memory limit left too little room for it"};
    reply_and_exit(&message, -1);
}

static struct error *become_job(void)
{
    SCOPED_FD nothing = open("/dev/null", O_WRONLY | O_CLOEXEC);
    if (dup2(nothing, STDOUT_FILENO) < 0)
        return error_from_errno("cannot open /dev/null");
    /* Otherwise each job would draw the same numbers as the watch and the other jobs. */
    g_random_set_seed(g_random_int() ^ (uint32_t)getpid());
    return room_guard_start(GUARD_ALWAYS, give_up);
}

G_GNUC_NORETURN static void run(job_fn *work, const void *context)
{
    struct job_result result = {.fd = -1};
    struct error *error = become_job();
    sigset_t none;
    sigemptyset(&none);
    signals_restore(&none);
    if (!error)
        error = work(context, &result);
    static struct message message;
    message.has_failed = error != NULL;
    message.error_kind = error ? (int32_t)error->kind : 0;
    g_strlcpy(message.text,
              error         ? error->message
              : result.text ? result.text
                            : "",
              sizeof(message.text));
    reply_and_exit(&message, result.fd);
}

struct error *job_start(struct job *job, job_fn *work, const void *context)
{
    TRY(room_check_tasks(NULL, 2, SPARE_TASKS, "memprof's work"));
    int channel = -1;
    pid_t pid = channel_fork(&channel);
    if (pid == 0)
        run(work, context);
    if (pid < 0)
        return error_from_errno("cannot start a child process");
    *job = (struct job){pid, channel};
    return NULL;
}

bool job_is_done(const struct job *job)
{
    return job->pid && poll(&(struct pollfd){.fd = job->fd, .events = POLLIN}, 1, 0) > 0;
}

static int reap(struct job *job, uint64_t *cpu_time)
{
    int status = 0;
    struct rusage usage = {0};
    TEMP_FAILURE_RETRY(wait4(job->pid, &status, 0, &usage));
    *cpu_time = clock_cpu_in(&usage);
    fd_close(&job->fd);
    job->pid = 0;
    return status;
}

struct error *job_finish(struct job *job, struct job_result *result)
{
    struct message message;
    ssize_t size = channel_receive(job->fd, &message, sizeof(message), &result->fd);
    int status = reap(job, &result->cpu_time);
    if (size != sizeof(message))
        return error_create("memprof's child process ended with no result: %s",
                            WIFSIGNALED(status) ? g_strsignal(WTERMSIG(status)) : "it exited");
    if (message.has_failed)
        return error_of_kind((enum error_kind)message.error_kind, "%s", message.text);
    result->text = g_strdup(message.text);
    return NULL;
}

void job_kill(struct job *job)
{
    uint64_t cpu_time;
    if (!job->pid)
        return;
    kill(job->pid, SIGKILL);
    reap(job, &cpu_time);
}
