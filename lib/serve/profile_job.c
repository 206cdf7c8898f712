#include "serve/profile_job.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/signals.h"
#include "debuginfo/confine.h"
#include "process/room_guard.h"
#include "serve/scraped_profile.h"

#define MAX_MEMORY MEBIBYTES(1024)
#define NICENESS 10

char *refusal_body(const struct error *error)
{
    g_autofree char *text = text_for_terminal(error->message);
    return g_strconcat(text, "\n", NULL);
}

static void give_up(G_GNUC_UNUSED const struct room *room, G_GNUC_UNUSED uint64_t held)
{
    _exit(EXIT_FAILURE);
}

static struct error *limit_self(const struct request *request)
{
    sigset_t mask;
    sigfillset(&mask);
    sigdelset(&mask, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    signals_restore(&mask);
    alarm(request->seconds + PROFILE_TIMEOUT_SECONDS);
    setpriority(PRIO_PROCESS, 0, NICENESS);
    confine_memory(MAX_MEMORY);
    return room_guard_start(GUARD_WHILE_WORKING, give_up);
}

static struct error *write_profile(const struct profile_job *job, const GArray *processes,
                                   int history_fd)
{
    TRY(limit_self(&job->request));
    SCOPED(alloc_history) history = NULL;
    TRY(alloc_history_load(history_fd, &history));
    FILE *out = fdopen(dup(job->body_fd), "w");
    if (!out)
        return error_from_errno("cannot write the profile");
    SCOPED(error) error = scraped_profile_write(&job->request, processes, history, out);
    bool failed = ferror(out);
    if ((fclose(out) != 0 || failed) && !error)
        return error_from_errno("cannot write the profile");
    if (!error && !job->request.seconds)
        return alloc_history_save(history, job->history_fd);
    return g_steal_pointer(&error);
}

static _Noreturn void run_child(const struct profile_job *job, const GArray *processes,
                                int history_fd, int done_fd, pid_t parent)
{
    prctl(PR_SET_NAME, "memprof-pprof");
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EXIT_FAILURE);
    /* The parent's descriptors of targets may carry locks. */
    int kept[] = {STDIN_FILENO, STDOUT_FILENO,   STDERR_FILENO,
                  job->body_fd, job->history_fd, history_fd};
    confine_descriptors(kept, G_N_ELEMENTS(kept), done_fd);

    struct error *error = write_profile(job, processes, history_fd);
    enum reply_status status = error ? REPLY_UNAVAILABLE : REPLY_OK;
    if (error) {
        g_autofree char *line = refusal_body(error);
        if (ftruncate(job->body_fd, 0) != 0 || !file_pwrite(job->body_fd, 0, line, strlen(line)))
            _exit(EXIT_FAILURE);
    }
    _exit(write(done_fd, &status, sizeof(status)) > 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

struct error *profile_job_start(const struct request *request, const GArray *processes,
                                int history_fd, struct profile_job **result)
{
    TRY(room_check_tasks(NULL, 1, SPARE_TASKS, "a profile"));
    SCOPED(profile_job) job = g_new(struct profile_job, 1);
    *job = (struct profile_job){.request = *request,
                                .done_fd = -1,
                                .body_fd = body_create(),
                                .history_fd = memfd_create("memprof-served", MFD_CLOEXEC)};
    int ends[2];
    if (job->body_fd < 0 || job->history_fd < 0 || pipe2(ends, O_CLOEXEC) != 0)
        return error_from_errno("cannot start on the profile");
    job->done_fd = ends[0];
    SCOPED_FD writing = ends[1];
    pid_t parent = getpid();
    job->pid = fork();
    if (job->pid < 0)
        return error_from_errno("cannot start on the profile");
    if (job->pid == 0)
        run_child(job, processes, history_fd, writing, parent);
    *result = g_steal_pointer(&job);
    return NULL;
}

struct error *profile_job_finish(struct profile_job *job, enum reply_status *status,
                                 uint64_t *cpu_time)
{
    bool answered = TEMP_FAILURE_RETRY(read(job->done_fd, status, sizeof(*status))) > 0;
    int ending = 0;
    struct rusage usage = {0};
    TEMP_FAILURE_RETRY(wait4(job->pid, &ending, 0, &usage));
    job->pid = 0;
    *cpu_time = clock_cpu_in(&usage);
    if (answered)
        return NULL;
    if (WIFSIGNALED(ending) && WTERMSIG(ending) == SIGALRM)
        return error_create("the profile took over %d s; ask for one process, with ?pid=",
                            PROFILE_TIMEOUT_SECONDS);
    return error_create("the profile was given up (%s), most likely for want of memory; ask for "
                        "one process, with ?pid=, or raise memprof's limit",
                        WIFSIGNALED(ending) ? strsignal(WTERMSIG(ending)) : "it stopped itself");
}

void profile_job_destroy(struct profile_job *job)
{
    if (job->pid > 0 && kill(job->pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(job->pid, NULL, 0));
    fd_close(&job->done_fd);
    fd_close(&job->body_fd);
    fd_close(&job->history_fd);
    g_free(job);
}
