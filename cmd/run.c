#include <errno.h>
#include <inttypes.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"
#include "cli/attach_options.h"
#include "cli/messages.h"
#include "cli/verbose.h"
#include "process/hold.h"
#include "process/room_guard.h"
#include "process/startup.h"
#include "recording/keeper_control.h"
#include "recording/reading.h"

/* The memory needed to find the allocators. DWARF is read by a child, which has its own limit. */
#define ANALYSIS_BYTES MEBIBYTES(8)

enum {
    EXIT_CANNOT_RUN = 126,
    EXIT_NOT_FOUND = 127,
    EXIT_SIGNAL_BASE = 128
};

struct run {
    struct attach_request request;
    struct startup startup;
    struct recording *recording; /* of the latest Ruby */
    bool failed;
};

/* The last Ruby gets the output file, so an earlier one's profile moves to the state folder. */
static void end_previous_recording(struct run *run)
{
    SCOPED(recording) previous = g_steal_pointer(&run->recording);
    if (!previous)
        return;
    keeper_await_end(previous);
    SCOPED(process_profile) saved = run->request.output ? recording_saved_if_any(previous) : NULL;
    if (!saved)
        return;
    recording_set_output(previous, NULL);
    if (log_if_error(recording_save_checkpoint(previous, saved), "moving the earlier profile"))
        log_if_error(store_save(previous), "noting where the earlier profile is");
}

/*
 * `run` cannot give up as other commands do, nor offer itself to the OOM killer: whoever started it
 * would take that for the end of the program. So it looks before it starts on the analysis.
 */
static struct error *check_room(void)
{
    struct room room = process_room(NULL);
    if (room.bytes < ANALYSIS_BYTES + room_reserve(&room))
        return error_create("only %" PRIu64 " MiB of memory is free %s; raise the limit",
                            room.bytes >> 20, room.where);
    return room_check_tasks(NULL, 1, SPARE_TASKS, "a recording");
}

static struct error *record_if_ruby(struct run *run)
{
    SCOPED(process) process = NULL;
    SCOPED(plan) plan = NULL;
    TRY(process_open(run->startup.pid, &process));
    process->stopped_by_caller = true;
    TRY(plan_create(process, &plan));
    end_previous_recording(run);
    TRY(check_room());
    TRY(recording_attach_planned(plan, &run->request, &run->recording));
    run->request.options.deadline = run->recording->options.deadline;
    return NULL;
}

static void on_loaded(struct run *run)
{
    /* A child that is forked meanwhile must not take the lock of the log's queue. */
    log_defer();
    SCOPED(error) error = record_if_ruby(run);
    startup_resume(&run->startup);
    log_resume();
    if (error)
        log_debug("not recording the program that was just loaded: %s", error->message);
    if (error && error->kind != ERROR_NOT_RUBY && error->kind != ERROR_GONE) {
        say("memprof: warning: the program goes on unrecorded: %s", error->message);
        run->failed = true;
    }
}

static void pass_on(struct run *run, const siginfo_t *info)
{
    /* What the terminal sends goes to the whole process group, so the program has it already. */
    bool from_a_process = info->si_code == SI_USER || info->si_code == SI_QUEUE;
    if (info->si_signo == SIGNAL_LET_GO)
        startup_let_go(&run->startup);
    else if (info->si_signo != SIGCHLD && from_a_process && info->si_pid != getpid() &&
             info->si_pid != run->startup.pid)
        kill(run->startup.pid, info->si_signo);
    if (info->si_signo == SIGCONT)
        startup_trace_again(&run->startup);
}

static int supervise(struct run *run)
{
    sigset_t all;
    sigfillset(&all);
    for (;;) {
        int status;
        siginfo_t info;
        switch (startup_poll(&run->startup, &status)) {
        case STARTUP_LOADED:
            on_loaded(run);
            break;
        case STARTUP_SUSPENDED:
            raise(SIGSTOP);
            break;
        case STARTUP_ENDED:
            return status;
        default:
            if (sigwaitinfo(&all, &info) > 0)
                pass_on(run, &info);
        }
    }
}

static void say_outcome(const struct run *run, const char *program)
{
    if (run->recording) {
        keeper_await_end(run->recording);
        SCOPED(recording) latest = store_load(run->recording->id);
        say("memprof: the profile is saved in %s", (latest ? latest : run->recording)->output);
        say("memprof: next: `memprof report %d`", run->recording->pid);
    } else if (!run->failed) {
        say("memprof: warning: nothing was recorded, since %s never became Ruby. If it starts Ruby "
            "as a child, make it use `exec`, or attach to that child",
            program);
    }
}

static int die_like_program(int signal)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, signal);
    raise(signal);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    return EXIT_SIGNAL_BASE + signal;
}

static struct error *run_program(struct invocation *invocation)
{
    struct run run = {0};
    TRY(attach_options_parse(invocation, &run.request));
    TRY(store_create_folder());
    if (run.request.output)
        TRY(file_check_replaceable(run.request.output));

    /* Every signal is the program's, even the one that other commands keep for their timer. */
    sigset_t all;
    sigset_t inherited;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &inherited);
    /* The program stops at each signal and exec until we resume it, so the log must never block. */
    log_defer();
    struct error *error = startup_begin(invocation->operands, &inherited, &run.startup);
    if (!error)
        verbose_begin_background();
    log_resume();
    if (error) {
        if (error->errnum)
            invocation->exit_status = error->errnum == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
        return error;
    }

    /* Only now, so that the program inherits no limit and no OOM score. */
    room_bound_children();
    log_debug("started %s as process %d", invocation->operands[0], run.startup.pid);
    int status = supervise(&run);
    log_debug("the program ended with wait status 0x%x", (unsigned)status);
    verbose_end_background();
    say_outcome(&run, invocation->operands[0]);
    if (run.recording)
        recording_destroy(run.recording);
    invocation->exit_status =
        WIFSIGNALED(status) ? die_like_program(WTERMSIG(status)) : WEXITSTATUS(status);
    return NULL;
}

const struct command run_command = {
    .name = "run",
    .summary = "start a program and record it from Ruby's start to its exit",
    .usage = "[OPTIONS] -- COMMAND...",
    .description = "Starts the command and records it, following exec through shims and `bundle "
                   "exec`. Signals are passed on, and memprof exits as the program did.",
    .options = attach_options,
    .min_operands = 1,
    .max_operands = -1,
    .operands = {COMPLETE_COMMAND},
    .run = run_program,
};
