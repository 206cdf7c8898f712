#include "recording/children.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "process/tree.h"
#include "recording/attach.h"
#include "recording/detach.h"
#include "recording/live.h"

/* A start time is rounded down to a clock tick. */
#define START_TIME_TICK MILLISECONDS(10)
/* A new child that has not checked in is probably about to exec, so it is left for this long. */
#define TIME_TO_CHECK_IN MILLISECONDS(500)

static uint64_t master_of(const struct recording *parent)
{
    return parent->master ? parent->master : parent->id;
}

static struct recording *recording_failure(const struct process *child, uint64_t master,
                                           const struct error *error)
{
    struct recording *recording = recording_create(child, store_new_id(), NULL);
    recording->master = master;
    recording->failure = g_strdup(error->message);
    return recording;
}

/* Leaves `check_in` alone if the child has not checked in, or is gone. */
static void read_check_in(struct process *child, struct check_in *check_in)
{
    g_autoptr(GArray) areas = NULL;
    if (!log_if_error(areas_read(child, &areas), "finding the check-in of child %d", child->pid))
        return;
    for (guint i = 0; i < areas->len; i++) {
        const struct area *area = &g_array_index(areas, struct area, i);
        if (area->undo_log.layout == layout_hash() && area->control.check_in.recording_id)
            *check_in = area->control.check_in;
    }
}

static bool is_being_detached(struct process *process, const struct recording *recording)
{
    SCOPED(live) live = NULL;
    return log_if_error(live_find(process, &live), "finding the parent's recording") &&
           process_is_same_program(process) &&
           (!live || live->source.id != recording->id || live_state(live) == LIVE_CLOSED);
}

static void release(struct process *child, const struct recording *recording)
{
    process_unlock(child);
    log_if_error(recording_detach_by_id(child->pid, recording->id),
                 "releasing child %d, whose parent is being detached", child->pid);
}

static bool is_of_same_child(const struct recording *recording, const struct recording *like)
{
    return recording->master == like->master && recording->pid == like->pid &&
           recording->started == like->started;
}

/* Returns false if the child should be looked at again later. */
static bool adopt(struct process *child, struct process *process, const struct recording *parent,
                  GHashTable *handled)
{
    struct attach_request request = {.options = parent->options, .master = master_of(parent)};
    struct recording like = {
        .master = request.master, .pid = child->pid, .started = child->started};
    /* The command and the keeper can both have found the child. Attach reports a failed lock. */
    log_if_error(process_lock(child, LOCK_TIMEOUT), "locking child %d", child->pid);
    SCOPED(recording) earlier = store_find(is_of_same_child, &like);
    /* A vfork child is in its parent's memory, and about to exec. */
    SCOPED(live) live = NULL;
    if (earlier || (succeeded(live_find(child, &live)) && live && live->source.id == parent->id))
        return true;

    uint64_t recording_began = clock_since_boot() - (clock_unix() - parent->created_at);
    /* A child older than the recording is adopted before attach returns, so it misses nothing. */
    request.unobserved_since =
        child->started + START_TIME_TICK > recording_began ? child->started : 0;
    read_check_in(child, &request.check_in);
    if (request.unobserved_since && !request.check_in.recording_id &&
        clock_since_boot() < child->started + TIME_TO_CHECK_IN)
        return false;
    SCOPED(recording) recording = NULL;
    SCOPED(error) error = recording_attach(child, &request, &recording);
    log_debug("child %d: %s", child->pid, error ? error->message : "recording");
    if (error && !process_is_same_program(child))
        return true;
    if (error)
        recording = recording_failure(child, request.master, error);
    /* It may have checked in during the attach. */
    read_check_in(child, &request.check_in);
    recording->check_in_id = request.check_in.recording_id;
    recording->check_in_number = request.check_in.number;
    log_if_error(store_save(recording), "saving the recording of child %d", child->pid);
    if (error)
        return true;
    /* A detach closes the gate and then lists the children, so it sees this one or is seen here. */
    if (is_being_detached(process, parent))
        release(child, recording);
    else
        recording_adopt_children(child, recording, handled);
    return true;
}

/* For a child that memprof may not open, as under Yama. Only its pid and start time are known. */
static void note_refusal(const struct process *child, const struct recording *parent,
                         const struct error *error)
{
    log_debug("child %d: %s", child->pid, error->message);
    SCOPED(recording) recording = recording_failure(child, master_of(parent), error);
    SCOPED(recording) earlier = store_find(is_of_same_child, recording);
    if (!earlier)
        log_if_error(store_save(recording), "saving the recording of child %d", child->pid);
}

uint64_t children_missed(const struct agent_shared *header)
{
    uint64_t before = header->window.forks_before;
    uint64_t missed = rise(header->window.execs, rise(before, header->forks));
    g_autoptr(GPtrArray) recordings = missed ? store_list() : g_ptr_array_new();
    for (guint i = 0; missed && i < recordings->len; i++) {
        const struct recording *child = recordings->pdata[i];
        missed -= child->check_in_id == header->session.id && child->check_in_number > before &&
                  child->check_in_number <= header->forks;
    }
    return missed;
}

void recording_adopt_children(struct process *process, const struct recording *recording,
                              GHashTable *handled)
{
    g_autoptr(GArray) children = process_forked_children(process);
    for (guint i = 0; i < children->len; i++) {
        pid_t pid = g_array_index(children, pid_t, i);
        struct process_status status;
        if (!process_status(pid, &status))
            continue;
        /* The key is the start time and the pid, which has 22 bits. Together they are unique. */
        void *key = (void *)(status.started / MILLISECONDS(1) << 22 | (uint64_t)pid);
        if (!g_hash_table_add(handled, key))
            continue;
        SCOPED(process) child = NULL;
        SCOPED(error) error = process_open(pid, &child);
        bool is_fork = child && g_bytes_equal(child->auxv, process->auxv);
        if (is_fork && !adopt(child, process, recording, handled))
            g_hash_table_remove(handled, key);
        else if (error && error->kind == ERROR_FAILED && process_has_fork(process, pid))
            note_refusal(&(struct process){.pid = pid, .started = status.started}, recording,
                         error);
    }
}
