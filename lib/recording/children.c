#include "recording/children.h"

#include "base/clock.h"
#include "process/tree.h"
#include "recording/attach.h"
#include "recording/live.h"

static void keep_failure(const struct process *child, const struct attach_request *request,
                         const struct error *error)
{
    SCOPED(record) record = record_create(child, store_new_id(), NULL);
    record->master = request->master;
    record->failure = g_strdup(error->message);
    error_destroy(store_save(record));
}

static bool is_of_same_child(const struct record *record, const struct record *like)
{
    return record->master == like->master && record->pid == like->pid &&
           record->started == like->started;
}

static void adopt(struct process *child, const struct record *parent, GHashTable *handled)
{
    struct attach_request request = {.options = parent->options,
                                     .master = parent->master ? parent->master : parent->id};
    struct record like = {.master = request.master, .pid = child->pid, .started = child->started};
    SCOPED(record) earlier = store_find(is_of_same_child, &like);
    /* A vfork child is in its parent's memory, and about to exec. */
    SCOPED(live) live = NULL;
    if (earlier || (succeeded(live_find(child, &live)) && live && live->source.id == parent->id))
        return;

    uint64_t recording_began = clock_since_boot() - (clock_unix() - parent->created_at);
    request.unobserved_since = MAX(child->started, recording_began);
    SCOPED(record) record = NULL;
    SCOPED(error) error = recording_attach(child, &request, &record);
    if (error && process_is_same_program(child))
        keep_failure(child, &request, error);
    if (record)
        recording_adopt_children(child, record, handled);
}

void recording_adopt_children(const struct process *process, const struct record *record,
                              GHashTable *handled)
{
    g_autoptr(GArray) children = process_forked_children(process);
    for (guint i = 0; i < children->len; i++) {
        pid_t pid = g_array_index(children, pid_t, i);
        struct process_status status;
        /* A pid has 22 bits, and with its start time it never recurs. */
        if (!process_status(pid, &status) ||
            !g_hash_table_add(handled,
                              (void *)(status.started / MILLISECONDS(1) << 22 | (uint64_t)pid)))
            continue;
        SCOPED(process) child = NULL;
        error_destroy(process_open(pid, &child));
        if (child && g_bytes_equal(child->auxv, process->auxv))
            adopt(child, record, handled);
    }
}
