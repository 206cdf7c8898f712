#include "keeper/keeper_process.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/signals.h"
#include "keeper/keeper.h"
#include "keeper/keeper_log.h"
#include "recording/children.h"
#include "recording/detach.h"
#include "recording/keeper_control.h"

#define POLL_INTERVAL MILLISECONDS(100)
#define POLL_INTERVAL_WITH_CHILDREN MILLISECONDS(40)
#define SHUTDOWN_GRACE SECONDS(2)
#define FULL_DISK_RETRY SECONDS(2)
#define FULL_DISK_TIMEOUT SECONDS(3600)

struct loop {
    struct keeper *keeper;
    uint64_t quit_at; /* 0 until SIGTERM or SIGINT arrives */
};

/* A request to quit takes effect after a moment, since at shutdown the target exits too. */
static void rest(struct loop *loop, uint64_t duration)
{
    sigset_t awaited = signals_only(KEEPER_SIGNAL_POLL);
    sigaddset(&awaited, SIGTERM);
    sigaddset(&awaited, SIGINT);
    struct timespec timeout = clock_timespec(duration);
    int signal = sigtimedwait(&awaited, NULL, &timeout);
    if ((signal == SIGTERM || signal == SIGINT) && !loop->quit_at) {
        log_debug("asked to quit by signal %d", signal);
        loop->quit_at = clock_monotonic() + SHUTDOWN_GRACE;
    }
    while (waitpid(-1, NULL, WNOHANG) > 0)
        continue;
}

/* The peak is watched more often than anything else. Returns early if the recording ends. */
static void watch_for(struct loop *loop, uint64_t duration)
{
    uint64_t end = clock_monotonic() + duration;
    for (uint64_t now = clock_monotonic(); now < end; now = clock_monotonic()) {
        uint64_t interval = keeper_poll_peak(loop->keeper);
        if (!interval)
            return;
        rest(loop, MIN(interval, end - now));
    }
}

static void detach_at_deadline(const struct recording *recording)
{
    log_debug("--duration is over");
    log_if_error(recording_detach_by_id(recording->pid, recording->id), "detaching");
}

static void tend(struct loop *loop)
{
    struct keeper *keeper = loop->keeper;
    const struct recording_options *options = &keeper->recording->options;
    g_autoptr(GHashTable) children_handled = g_hash_table_new(NULL, NULL);
    while (live_state(keeper->live) == LIVE_RECORDING) {
        uint64_t now = clock_since_boot();
        keeper_look(keeper);
        if (options->deadline && now >= options->deadline) {
            detach_at_deadline(keeper->recording);
        } else if (loop->quit_at && clock_monotonic() >= loop->quit_at) {
            keeper_checkpoint(keeper);
            return;
        } else if (clock_monotonic() >= keeper->next_checkpoint) {
            keeper_checkpoint(keeper);
        }
        if (options->children)
            recording_adopt_children(keeper->live->process, keeper->recording, children_handled);
        uint64_t interval = options->children ? POLL_INTERVAL_WITH_CHILDREN : POLL_INTERVAL;
        watch_for(loop,
                  options->deadline > now ? MIN(interval, options->deadline - now) : interval);
    }
}

static struct error *finish(struct loop *loop)
{
    uint64_t deadline = clock_monotonic() + FULL_DISK_TIMEOUT;
    keeper_note_end(loop->keeper);
    for (;;) {
        SCOPED(error) error = keeper_save_end(loop->keeper);
        if (!error || (error->errnum != ENOSPC && error->errnum != EDQUOT) || loop->quit_at ||
            clock_monotonic() >= deadline)
            return g_steal_pointer(&error);
        log_debug("will try again to save: %s", error->message);
        rest(loop, FULL_DISK_RETRY);
    }
}

struct error *keeper_run(uint64_t id, int shared_fd)
{
    keeper_log_start(id);
    struct recording *recording = store_load(id);
    if (!recording) {
        g_autofree char *log = store_log_path(id);
        unlink(log);
        return error_create("there is no such recording");
    }
    log_debug("keeping recording %" PRIx64 " of process %d in %s", id, recording->pid,
              recording->output);
    struct process *process = NULL;
    if (log_if_error(process_open(recording->pid, &process), "opening the process") &&
        process->started != recording->started)
        g_clear_pointer(&process, process_destroy);
    SCOPED(keeper) keeper = keeper_create(recording, process, shared_fd);
    struct loop loop = {.keeper = keeper};
    tend(&loop);
    static const char *const endings[] = {
        [LIVE_RECORDING] = "the recording goes on without a keeper",
        [LIVE_CLOSED] = "the process was detached",
        [LIVE_GONE] = "the process has exited or become another program"};
    enum live_state state = live_state(keeper->live);
    log_debug("%s", endings[state]);
    struct error *error = state == LIVE_RECORDING ? NULL : finish(&loop);
    log_debug("the keeper ended%s%s", error ? " without saving: " : "",
              error ? error->message : "");
    return error;
}
