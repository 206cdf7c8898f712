#include "process/hold.h"

#include <errno.h>
#include <pthread.h>

#include "base/log.h"
#include "base/signals.h"
#include "process/obstacles/freezer.h"
#include "process/obstacles/kernel.h"
#include "process/stopping.h"

#define WORK_TIMEOUT SECONDS(1)
#define RETRY_TIMEOUT SECONDS(5)
#define SIGNAL_GIVE_UP SIGRTMIN

struct attempt {
    struct stopping stopping;
    hold_work_fn *work;
    void *context;
    uint64_t pause;
    struct error *error;
};

static void *attempt_run(void *argument)
{
    struct attempt *attempt = argument;
    sigset_t give_up = signals_only(SIGNAL_GIVE_UP);
    pthread_sigmask(SIG_UNBLOCK, &give_up, NULL);

    attempt->error = stop_all_threads(&attempt->stopping);
    if (!attempt->error) {
        attempt->stopping.hold.deadline = clock_monotonic() + WORK_TIMEOUT;
        attempt->error = attempt->work(&attempt->stopping.hold, attempt->context);
    }
    release_threads(&attempt->stopping.hold);
    attempt->pause = attempt->stopping.began ? clock_monotonic() - attempt->stopping.began : 0;
    release_late_threads(&attempt->stopping.hold);
    return NULL;
}

/* A thread that never stopped cannot be detached, but the kernel frees it when its tracer exits. */
static void attempt_run_on_own_thread(struct attempt *attempt)
{
    pthread_t tracer;
    errno = pthread_create(&tracer, NULL, attempt_run, attempt);
    if (errno) {
        attempt->error = error_from_errno("cannot start a thread");
        return;
    }
    for (;;) {
        struct timespec until = clock_timespec(clock_unix() + 2 * STOP_TIMEOUT);
        if (pthread_timedjoin_np(tracer, NULL, &until) != ETIMEDOUT)
            return;
        pthread_kill(tracer, SIGNAL_GIVE_UP);
    }
}

static struct error *hold_once(struct attempt *attempt)
{
    /* Ctrl-Z would leave the process frozen, so it takes effect only afterwards. */
    sigset_t before = signals_block_all();
    log_defer();
    struct sigaction old_action;
    sigaction(SIGNAL_GIVE_UP,
              &(struct sigaction){.sa_handler = give_up_seizing, .sa_flags = SA_RESTART},
              &old_action);

    attempt->stopping.hold.threads = g_array_new(FALSE, FALSE, sizeof(struct held_thread));
    if (attempt->stopping.hold.process->stopped_by_caller)
        attempt_run(attempt);
    else
        attempt_run_on_own_thread(attempt);
    g_array_unref(attempt->stopping.hold.threads);
    if (attempt->stopping.hold.signal_frames)
        g_array_unref(attempt->stopping.hold.signal_frames);

    sigaction(SIGNAL_GIVE_UP, &old_action, NULL);
    signals_restore(&before);
    log_resume();
    return attempt->error;
}

static struct error *hold_until(uint64_t deadline, struct process *process, pid_t thread,
                                hold_work_fn *work, void *context, uint64_t *longest_pause)
{
    struct process_status status;
    bool was_stopped = process_status(process->pid, &status) && status.state == 'T';
    pid_t slow_thread = 0;
    for (int number = 0;; number++) {
        /* A frozen thread would not stop or run its calls. hold_try() has no time to check. */
        if (deadline)
            TRY(freezer_check(process));
        struct attempt attempt = {.stopping = {.hold = {.process = process,
                                                        .only_thread = thread,
                                                        .attempt = number,
                                                        .was_stopped = was_stopped},
                                               .slow_thread = slow_thread},
                                  .work = work,
                                  .context = context};
        struct error *error = hold_once(&attempt);
        slow_thread = attempt.stopping.slow_thread;
        *longest_pause = MAX(*longest_pause, attempt.pause);
        log_debug("hold %d of process %d paused %s for %.2f ms: %s", number + 1, process->pid,
                  thread ? "one thread" : "it", (double)attempt.pause / MILLISECONDS(1),
                  error ? error->message : "done");
        /* Any step can fail in its own way when the process dies under it. */
        if (error && !process_is_same_program(process)) {
            error_destroy(error);
            return process_gone_error(process);
        }
        if (!error || error->kind != ERROR_AGAIN || clock_monotonic() >= deadline)
            return error;
        error_destroy(error);
        /* Back off by four times the pause, so that the target runs for most of the time. */
        clock_sleep(MILLISECONDS(1U << MIN(number, 7)) + 4 * attempt.pause);
    }
}

struct error *hold_run(struct process *process, hold_work_fn *work, void *context,
                       uint64_t *longest_pause)
{
    return hold_run_thread(process, 0, work, context, longest_pause);
}

struct error *hold_try(struct process *process, hold_work_fn *work, void *context,
                       uint64_t *longest_pause)
{
    return hold_until(0, process, 0, work, context, longest_pause);
}

struct error *hold_run_thread(struct process *process, pid_t thread, hold_work_fn *work,
                              void *context, uint64_t *longest_pause)
{
    TRY(kernel_check());
    return hold_until(clock_monotonic() + RETRY_TIMEOUT, process, thread, work, context,
                      longest_pause);
}
