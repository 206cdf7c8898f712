#include <errno.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/log.h"
#include "base/signals.h"
#include "cli/attach_options.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "cli/verbose.h"
#include "process/hold.h"
#include "process/room_guard.h"
#include "process/startup.h"
#include "recording/keeper_control.h"
#include "run/exit_snapshots.h"
#include "run/recordings.h"

/* For the two things that send no signal: a lock's release, and a process that waits at exit. */
#define LENT_POLL_INTERVAL MILLISECONDS(2)
#define EXIT_POLL_INTERVAL MILLISECONDS(25)

#define EXIT_SIGNAL_BASE 128

struct run {
    struct run_recordings recordings;
    struct startup startup;
    struct exit_snapshots *snapshots; /* only with --gc */
    pid_t last_let_go;
};

static bool is_past_deadline(const struct run *run)
{
    uint64_t deadline = run->recordings.request.options.deadline;
    return deadline && clock_since_boot() >= deadline;
}

static void on_loaded(struct run *run, const struct startup_event *event)
{
    /* A child that is forked meanwhile must not take the lock of the log's queue. */
    log_defer();
    SCOPED(error)
    error = is_past_deadline(run) ? NULL : run_record(&run->recordings, event->pid, event->is_late);
    if (!error && run->snapshots)
        exit_snapshots_add(run->snapshots, event->pid);
    startup_resume(&run->startup, event->pid);
    log_resume();
    if (error)
        log_debug("not recording the program that process %d has loaded: %s", event->pid,
                  error->message);
    if (!error || error->kind == ERROR_NOT_RUBY || error->kind == ERROR_GONE)
        return;
    if (event->pid == run->startup.pid)
        say("memprof: warning: the program goes on unrecorded: %s", error->message);
    else
        say("memprof: warning: child %d goes on unrecorded: %s", event->pid, error->message);
    run->recordings.failed = true;
}

static bool is_keeper(pid_t pid)
{
    g_auto(GStrv) arguments = process_arguments(pid);
    return arguments && arguments[0] && g_strcmp0(arguments[1], KEEPER_COMMAND) == 0;
}

/* A keeper needs a forked child only to attach to it. Any other memprof may need it for long. */
static void on_asked_to_let_go(struct run *run, const siginfo_t *info)
{
    pid_t pid = info->si_code == SI_QUEUE ? info->si_value.sival_int : run->startup.pid;
    bool has_children = run->startup.follows_children && !is_past_deadline(run);
    if (has_children && is_keeper(info->si_pid)) {
        startup_lend(&run->startup, pid);
        return;
    }
    startup_let_go(&run->startup, pid);
    bool is_exiting = run->snapshots && exit_snapshots_is_helper(run->snapshots, info->si_pid);
    if (has_children && !is_exiting && pid != run->last_let_go)
        say("memprof: warning: another memprof needs process %d, so the Rubies that it starts from "
            "now on are not recorded",
            pid);
    run->last_let_go = pid;
}

static void pass_on(struct run *run, const siginfo_t *info)
{
    /* What the terminal sends goes to the whole process group, so the program has it already. */
    bool from_a_process = info->si_code == SI_USER || info->si_code == SI_QUEUE;
    if (info->si_signo == SIGNAL_LET_GO)
        on_asked_to_let_go(run, info);
    else if (info->si_signo != SIGCHLD && from_a_process && info->si_pid != getpid() &&
             info->si_pid != run->startup.pid)
        kill(run->startup.pid, info->si_signo);
    if (info->si_signo == SIGCONT)
        startup_trace_again(&run->startup);
}

static void await_signal(struct run *run)
{
    sigset_t all;
    sigfillset(&all);
    struct timespec timeout = {.tv_nsec = startup_has_lent(&run->startup) ? LENT_POLL_INTERVAL
                                                                          : EXIT_POLL_INTERVAL};
    bool must_poll = startup_has_lent(&run->startup) || run->snapshots;
    siginfo_t info;
    if (sigtimedwait(&all, &info, must_poll ? &timeout : NULL) > 0)
        pass_on(run, &info);
}

static int supervise(struct run *run)
{
    for (;;) {
        struct startup_event event = startup_poll(&run->startup);
        switch (event.kind) {
        case STARTUP_LOADED:
            on_loaded(run, &event);
            break;
        case STARTUP_TAKEN_BACK:
            if (run->snapshots)
                exit_snapshots_add(run->snapshots, event.pid);
            break;
        case STARTUP_SUSPENDED:
            raise(SIGSTOP);
            break;
        case STARTUP_ENDED:
            return event.status;
        case STARTUP_OTHER_ENDED:
            if (run->snapshots)
                exit_snapshots_note_end(run->snapshots, event.pid);
            break;
        case STARTUP_NOTHING:
            await_signal(run);
        }
        if (run->snapshots)
            exit_snapshots_poll(run->snapshots);
    }
}

static int die_like_program(int signal)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0});
    sigaction(signal, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    sigset_t only = signals_only(signal);
    raise(signal);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    return EXIT_SIGNAL_BASE + signal;
}

static struct error *run_program(struct invocation *invocation)
{
    struct run run = {0};
    TRY(attach_options_parse(invocation, &run.recordings.request));
    TRY(store_create_folder());
    if (run.recordings.request.output)
        TRY(file_check_replaceable(run.recordings.request.output));

    /* Every signal is the program's, even the one that other commands keep for their timer. */
    sigset_t all;
    sigset_t inherited;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &inherited);
    /* The program stops at each signal and exec until we resume it, so the log must never block. */
    log_defer();
    struct error *error = startup_begin(invocation->operands, &inherited,
                                        run.recordings.request.options.children, &run.startup);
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
    bool wants_gc = option_text(invocation, "gc");
    run.recordings.program = run.startup.pid;
    run.snapshots = wants_gc ? exit_snapshots_create(invocation) : NULL;
    int status = supervise(&run);
    g_clear_pointer(&run.snapshots, exit_snapshots_destroy);
    log_debug("the program ended with wait status 0x%x", (unsigned)status);
    verbose_end_background();
    run_recordings_finish(&run.recordings, invocation->operands[0], wants_gc);
    startup_clear(&run.startup);
    invocation->exit_status =
        WIFSIGNALED(status) ? die_like_program(WTERMSIG(status)) : WEXITSTATUS(status);
    return NULL;
}

static const struct command_option run_options[] = {
    {.group = attach_options},
    {.name = "gc", .help = "at exit, count as retained only what a full GC would keep"},
    {0},
};

const struct command run_command = {
    .name = "run",
    .summary = "start a program and record it from Ruby's start to its exit",
    .usage = "[OPTIONS] -- COMMAND...",
    .description = "Starts the command and records it, following exec through shims and `bundle "
                   "exec`. With --children it also records each Ruby that the command starts. "
                   "Signals are passed on, and memprof exits as the program did.",
    .options = run_options,
    .min_operands = 1,
    .max_operands = -1,
    .operands = {COMPLETE_COMMAND},
    .run = run_program,
};
