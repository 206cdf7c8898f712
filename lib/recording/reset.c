#include "recording/reset.h"

#include "inject/install.h"
#include "process/memory.h"
#include "recording/live.h"
#include "recording/reading.h"

static struct error *start_new_window(const struct live *live)
{
    struct agent_shared header;
    TRY(tables_read_header(&live->source, &header));
    /* The agent's caches are tied to the epoch, so this one write also sends it to new rows. */
    struct agent_window window = window_starting_now(header.window.epoch + 1);
    window.seen_before = tables_seen(&header);
    window.before = header.totals;
    header.window = window;
    header.session.unobserved = 0;
    return process_write(live->process, live->area.ledger.tables, &header,
                         offsetof(struct agent_shared, totals));
}

/* With `only_id`, any other recording counts as none. */
static struct error *reset_one(pid_t pid, uint64_t only_id, struct record **record)
{
    SCOPED(process) process = NULL;
    SCOPED(live) live = NULL;
    TRY(process_open(pid, &process));
    TRY(process_lock(process, LOCK_PATIENCE));
    TRY(live_find(process, &live));
    if (!live || live_state(live) != LIVE_RECORDING || (only_id && only_id != live->source.id))
        return error_of_kind(ERROR_GONE,
                             "process %d is not attached; start recording with `memprof attach %d`",
                             pid, pid);
    TRY(start_new_window(live));
    TRY(live_reset_tracers(live));

    /* Should everything die now, the last checkpoint must not bring the old counts back. */
    *record = store_load_for(process, live->source.id);
    SCOPED(process_profile) fresh = NULL;
    if (*record && succeeded(live_profile(live, NULL, &fresh)))
        error_destroy(record_save_checkpoint(*record, fresh));
    return NULL;
}

struct error *recording_reset(pid_t pid)
{
    SCOPED(record) record = NULL;
    TRY(reset_one(pid, 0, &record));
    if (!record)
        return NULL;
    g_autoptr(GPtrArray) children = store_children(record);
    for (guint i = 0; i < children->len; i++) {
        struct record *child = children->pdata[i];
        bool lives = record_target_exists(child);
        if (lives && child->failure)
            continue;
        SCOPED(record) own = NULL;
        SCOPED(error) error = lives ? reset_one(child->pid, child->id, &own) : NULL;
        if (error && error->kind != ERROR_GONE)
            return error_wrap(g_steal_pointer(&error), "cannot reset child %d", child->pid);
        /* What a child did before it ended is no part of the new window. */
        if (!own) {
            child->master = ~record->id;
            TRY(store_save(child));
        }
    }
    return NULL;
}
