#include "recording/borrowed.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/channel.h"
#include "base/file.h"
#include "base/log.h"
#include "base/signals.h"
#include "inject/store_hooks.h"
#include "process/room_guard.h"
#include "recording/attach_when_ready.h"
#include "recording/children.h"
#include "recording/detach.h"
#include "recording/keeper_control.h"
#include "recording/live.h"
#include "recording/reading.h"

/* Unreaped keepers would go to pid 1, which in a container is often the target. */
static void reap_keepers(const struct recording *recording, const GPtrArray *children)
{
    keeper_await_end(recording);
    for (guint i = 0; i <= children->len; i++) {
        const struct recording *one = i < children->len ? children->pdata[i] : recording;
        keeper_await_end(one);
        if (one->keeper > 0)
            waitpid(one->keeper, NULL, WNOHANG);
    }
}

/* The keepers end first, since each would write its profile again if it found it missing. */
static void clear_up(struct borrowed *borrowed, const struct recording *recording, bool dispose)
{
    g_autoptr(GPtrArray) children = store_children(recording);
    reap_keepers(recording, children);
    for (guint i = 0; dispose && i < children->len; i++)
        store_remove_with_profile(children->pdata[i]);
    if (dispose)
        store_remove_with_profile(recording);
    else if (borrowed->keep)
        borrowed->saved = g_strdup(recording->output);
}

/* A profile that `memprof detach` saved is kept, since its user was told where it is. */
static bool is_disposable(const struct borrowed *borrowed)
{
    SCOPED(recording) recording = store_load(borrowed->id);
    SCOPED(process_profile) saved = recording_saved_outline(recording);
    return !borrowed->keep && (!saved || saved->state != STATE_DETACHED);
}

static struct error *unhook_stores(const struct borrowed *borrowed)
{
    SCOPED(process) process = NULL;
    SCOPED(error) error = process_open(borrowed->pid, &process);
    if (!error)
        error = process_lock(process, LOCK_TIMEOUT);
    if (!error)
        error = store_hooks_remove(process, borrowed->id);
    return error && error->kind != ERROR_GONE ? g_steal_pointer(&error) : NULL;
}

static struct error *end_recording(struct borrowed *borrowed, bool dispose, GPtrArray *notices)
{
    if (borrowed->is_shared)
        return unhook_stores(borrowed);
    struct detach_result result;
    struct detach_request request = {.only_id = borrowed->id};
    SCOPED(error) error = recording_detach(borrowed->pid, &request, &result);
    if (notices)
        g_ptr_array_extend_and_steal(notices, g_steal_pointer(&result.notices));
    detach_result_clear(&result);

    SCOPED(recording) recording = store_load(borrowed->id);
    if (error && error->kind != ERROR_GONE && (!recording || recording_target_exists(recording)))
        return g_steal_pointer(&error);
    if (recording)
        clear_up(borrowed, recording, dispose);
    return NULL;
}

/* The watchdog is short of memory. `memprof detach` can still end the recording. */
static void give_up(G_GNUC_UNUSED const struct room *room, G_GNUC_UNUSED uint64_t held)
{
    _exit(EXIT_FAILURE);
}

/* A byte on the channel means that the command is discarding the recording; EOF, that it died. */
static void run_watchdog(struct borrowed *borrowed)
{
    prctl(PR_SET_NAME, "memprof-watch");
    /* It must hold no terminal, and no pipe that somebody reads to its end. */
    if (!standard_streams_to_null())
        return;
    bool dispose = false;
    for (char byte; read(CHANNEL_FD, &byte, 1) > 0;)
        dispose = true;
    error_destroy(room_guard_start(GUARD_ALWAYS, give_up));
    error_destroy(end_recording(borrowed, dispose || is_disposable(borrowed), NULL));
}

static struct error *start_watchdog(struct borrowed *borrowed)
{
    sigset_t before = signals_block_all();
    pid_t pid = channel_fork(&borrowed->watchdog_fd);
    if (pid == 0) {
        run_watchdog(borrowed);
        _exit(EXIT_SUCCESS);
    }
    struct error *error = pid < 0 ? error_from_errno("cannot start the watchdog") : NULL;
    signals_restore(&before);
    if (!error)
        borrowed->watchdog = pid;
    return error;
}

static void stop_watchdog(struct borrowed *borrowed)
{
    kill(borrowed->watchdog, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(borrowed->watchdog, NULL, 0));
    borrowed->watchdog = 0;
    fd_close(&borrowed->watchdog_fd);
}

/* Leaves `borrowed->process` NULL if there is none. */
static struct error *share_recording(struct borrowed *borrowed)
{
    SCOPED(process) process = NULL;
    SCOPED(live) live = NULL;
    TRY(process_open(borrowed->pid, &process));
    TRY(live_find(process, &live));
    if (live) {
        log_debug("using the existing recording %" PRIx64, live->source.id);
        borrowed->id = live->source.id;
        borrowed->is_shared = true;
        borrowed->process = g_steal_pointer(&process);
    }
    return NULL;
}

static struct error *start_recording(struct borrowed *borrowed, struct attach_request request)
{
    request.id = borrowed->id = store_new_id();
    borrowed->keep = request.output != NULL;
    /* The keeper starts the keepers of later children and may end first, so we adopt those. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    TRY(start_watchdog(borrowed));
    log_debug("recording for this command only; watchdog %d detaches if it dies",
              borrowed->watchdog);
    SCOPED(recording) recording = NULL;
    struct error *error =
        attach_when_ready(borrowed->pid, &request, &borrowed->process, &recording);
    if (error) {
        stop_watchdog(borrowed);
        return error;
    }
    g_autoptr(GHashTable) handled = g_hash_table_new(NULL, NULL);
    if (request.options.children)
        recording_adopt_children(borrowed->process, recording, handled);
    process_unlock(borrowed->process);
    borrowed->started_here = true;
    return NULL;
}

struct error *recording_borrow(pid_t pid, const struct attach_request *request,
                               struct borrowed **result)
{
    SCOPED(borrowed) borrowed = g_new0(struct borrowed, 1);
    borrowed->pid = process_of_thread(pid);
    SCOPED(error) error = share_recording(borrowed);
    /* It may be in the middle of an exec, which attach waits for. */
    if (error && error->kind != ERROR_GONE)
        return g_steal_pointer(&error);
    if (!borrowed->process)
        TRY(start_recording(borrowed, *request));
    *result = g_steal_pointer(&borrowed);
    return NULL;
}

struct error *borrowed_hook_stores(struct borrowed *borrowed)
{
    if (borrowed->is_shared)
        TRY(start_watchdog(borrowed));
    bool added = false;
    struct error *error = process_lock(borrowed->process, LOCK_TIMEOUT);
    if (!error)
        error = store_hooks_add(borrowed->process, borrowed->id, &added);
    process_unlock(borrowed->process);
    /* Those of another `memprof leaks` are its own to take out. */
    if (borrowed->is_shared && !added)
        stop_watchdog(borrowed);
    return error;
}

struct error *borrowed_end(struct borrowed *borrowed, GPtrArray *notices)
{
    if (!borrowed->watchdog)
        return NULL;
    bool dispose = is_disposable(borrowed);
    if (dispose)
        channel_send(borrowed->watchdog_fd, "", 1, -1);
    struct error *error = end_recording(borrowed, dispose, notices);
    stop_watchdog(borrowed);
    return error;
}

void borrowed_destroy(struct borrowed *borrowed)
{
    if (borrowed->process)
        process_destroy(borrowed->process);
    log_if_error(borrowed_end(borrowed, NULL), "ending the borrowed recording");
    g_free(borrowed->saved);
    g_free(borrowed);
}
