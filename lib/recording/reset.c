#include "recording/reset.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/sentences.h"
#include "inject/install.h"
#include "inject/wipe.h"
#include "process/memory.h"
#include "recording/live.h"
#include "recording/reading.h"

/* Freeing the tables stops the process, so it is done only above 1/256 of --max-memory. */
#define WORTH_FREEING 256

struct error *recording_start_window(const struct live *live, bool is_for_prune)
{
    struct agent_shared header;
    TRY(tables_read_header(&live->source, &header));
    /* The agent's caches are tied to the epoch, so this one write also sends it to new rows. */
    struct agent_window window = window_starting_now(header.window.epoch + 1);
    window.is_for_prune = is_for_prune;
    window.seen_before = tables_seen(&header);
    window.forks_before = header.forks;
    window.before = header.totals;
    header.window = window;
    header.session.unobserved = 0;
    return process_write(live->process, live->area.undo_log.tables, &header,
                         offsetof(struct agent_shared, totals));
}

static struct error *start_new_window(void *live)
{
    TRY(recording_start_window(live, false));
    return live_reset_tracers(live);
}

static struct error *forget(struct live *live, bool ignore_seccomp, GPtrArray *notices)
{
    const struct table_source *source = &live->source;
    struct agent_shared header;
    struct trace_header traces;
    TRY(tables_read_header(source, &header));
    TRY(tables_read(source, tables_geometry(source).traces.header, &traces, sizeof(traces)));
    uint64_t worth = source->max_memory / WORTH_FREEING;
    /* The tracers' tables also say which statements are prepared, so they stay while small. */
    struct wipe wipe = {.traces_too =
                            traces.crowded ||
                            traces.tallies_used * sizeof(struct tally) + traces.labels_used > worth,
                        .ignore_seccomp = ignore_seccomp,
                        .begin = start_new_window,
                        .context = live};
    bool frees = wipe.traces_too || header.budget.refused_at || header.budget.used > worth;
    log_debug("the tables of process %d use %" PRIu64 " KiB, which the reset %s",
              live->process->pid, header.budget.used >> 10, frees ? "frees" : "leaves");
    if (!frees)
        return start_new_window(live);

    SCOPED(error) error = inject_wipe(live->process, &live->area, &wipe);
    if (!error || error->kind == ERROR_GONE)
        return g_steal_pointer(&error);
    sentences_add(notices,
                  "the old counts of process %d still take up room in "
                  "memprof's tables, which a detach frees, because %s",
                  live->process->pid, error->message);
    return start_new_window(live);
}

/* With `only_id`, any other recording counts as none. */
static struct error *reset_one(pid_t pid, uint64_t only_id, struct recording **recording,
                               GPtrArray *notices)
{
    SCOPED(process) process = NULL;
    SCOPED(live) live = NULL;
    TRY(process_open(pid, &process));
    TRY(process_lock(process, LOCK_TIMEOUT));
    TRY(live_find(process, &live));
    if (!live || live_state(live) != LIVE_RECORDING || (only_id && only_id != live->source.id))
        return error_of_kind(ERROR_GONE,
                             "process %d is not attached; start recording with `memprof attach %d`",
                             pid, pid);
    *recording = store_load_for(process, live->source.id);
    TRY(forget(live, *recording && (*recording)->options.ignore_seccomp, notices));

    /* Should everything die now, the last checkpoint must not bring the old counts back. */
    SCOPED(process_profile) fresh = NULL;
    if (*recording &&
        log_if_error(recording_profile(live, NULL, &fresh), "reading the tables after the reset"))
        log_if_error(recording_save_checkpoint(*recording, fresh), "replacing the checkpoint");
    return NULL;
}

struct error *recording_reset(pid_t pid, GPtrArray *notices)
{
    SCOPED(recording) recording = NULL;
    TRY(reset_one(pid, 0, &recording, notices));
    if (!recording)
        return NULL;
    g_autoptr(GPtrArray) children = store_children(recording);
    for (guint i = 0; i < children->len; i++) {
        struct recording *child = children->pdata[i];
        bool lives = recording_target_exists(child);
        if (lives && child->failure)
            continue;
        SCOPED(recording) own = NULL;
        SCOPED(error) error = lives ? reset_one(child->pid, child->id, &own, notices) : NULL;
        if (error && error->kind != ERROR_GONE)
            return error_wrap(g_steal_pointer(&error), "cannot reset child %d", child->pid);
        /* An ended child is no part of the new window, so it gets a master that does not exist. */
        if (!own) {
            child->master = ~recording->id;
            TRY(store_save(child));
        }
    }
    return NULL;
}
