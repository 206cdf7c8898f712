#include "snapshot/spare_memory.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/numbers.h"
#include "ruby/heap_pages.h"
#include "ruby/versions.h"

#define MAX_OOM_SCORE_ADJ 1000
/* The helper thread and the copy; and two threads of memprof's, which may be in the same group. */
#define SNAPSHOT_TASKS 4
/* How fast a process can copy pages by writing to them, and how fast it can grow. */
#define COPIED_PER_MILLISECOND MEBIBYTES(3)
#define GROWN_PER_MILLISECOND MEBIBYTES(1)
/* What a process can copy in the two or three time slices before the guard has stopped it. */
#define REACTION_BYTES MEBIBYTES(24)
/* A killed copy unmaps pages about this many times as fast as the process can copy them. */
#define TEARDOWN_SPEEDUP 32
#define MIN_LEASE_MILLISECONDS 10
#define MAX_LEASE_MILLISECONDS 5000
/* The walker's buffers, the pages that Ruby writes in the copy, and memprof's unwritten files. */
#define FIXED_BYTES MEBIBYTES(12)
/* In a Rails application, marking writes to a tenth of the pages, and a whole GC to a fifth. */
#define MARKING_SHARE 10
#define MAX_MARKING_BYTES MEBIBYTES(64)
#define GC_SHARE 5
#define MIN_SETTLING_BYTES MEBIBYTES(2)
#define USUAL_QUEUE_BITS_PER_OBJECT 12
#define PAGE_TABLE_SHARE 512
#define WALK_NANOSECONDS_PER_SLOT 500
#define MIN_EXPECTED_PAUSE MILLISECONDS(100)
/* For a heap whose pages cannot be found. */
#define USUAL_PRIVATE_BYTES_PER_SLOT 200

uint64_t process_private_bytes(const struct process *process)
{
    g_autofree char *status = process_file(process->pid, "status");
    return (status_number(status, "RssAnon") + status_number(status, "VmSwap")) * 1024;
}

/* The OOM killer takes the largest process, counting each point as a thousandth of the limit. */
static bool would_die_instead_of_copy(const struct process *process, const struct room *room)
{
    g_autofree char *text = process_file(process->pid, "oom_score_adj");
    int64_t adjustment = text ? g_ascii_strtoll(text, NULL, 10) : 0;
    uint64_t lead = (uint64_t)(MAX_OOM_SCORE_ADJ - MIN(adjustment, MAX_OOM_SCORE_ADJ));
    return room->dies_as_group ||
           (adjustment > 0 && room->limit / MAX_OOM_SCORE_ADJ * lead < room->bytes);
}

static struct snapshot_budget measure(const struct ruby_vm *vm, const struct room *room)
{
    struct snapshot_budget budget = {.private_bytes = process_private_bytes(vm->process),
                                     .is_fragile = would_die_instead_of_copy(vm->process, room)};
    struct heap_extent heap;
    if (!heap_extent_estimate(vm, &heap)) {
        heap.slots = budget.private_bytes / USUAL_PRIVATE_BYTES_PER_SLOT;
        heap.bytes = heap.slots * USUAL_SLOT_SIZE;
    }
    budget.slots = MAX(heap.slots, 1);
    /* The walker has a number for each place where an object could be, and a queue. */
    uint64_t places = heap.bytes / version_object_traits(vm->series).slots.smallest;
    budget.table_bytes = places * sizeof(uint32_t) + heap.slots * USUAL_QUEUE_BITS_PER_OBJECT / 8;
    return budget;
}

/* What the process can still copy on write between the killing of its copy and the copy's end. */
static uint64_t copied_during_teardown(const struct snapshot_budget *budget)
{
    return budget->private_bytes / TEARDOWN_SPEEDUP;
}

uint64_t spare_memory_reserve(const struct snapshot_budget *budget, const struct room *room,
                              bool is_paused)
{
    uint64_t reaction = MIN(budget->private_bytes, REACTION_BYTES);
    uint64_t margin = is_paused ? (budget->is_fragile ? reaction / 6 : 0)
                                : (budget->is_fragile ? 2 * reaction : reaction);
    return MAX(room_reserve(room), copied_during_teardown(budget)) + margin;
}

bool spare_memory_needs_pause(const struct snapshot_budget *budget, const struct room *room,
                              uint64_t objects_found)
{
    double share_left = 1 - (double)MIN(objects_found, budget->slots) / (double)budget->slots;
    uint64_t marked = MIN(budget->private_bytes / MARKING_SHARE, MAX_MARKING_BYTES);
    uint64_t to_finish = spare_memory_reserve(budget, room, true) + FIXED_BYTES +
                         (uint64_t)(share_left * (double)(budget->table_bytes + marked));
    return room->bytes < MAX(to_finish, spare_memory_reserve(budget, room, false));
}

bool spare_memory_allows_gc(const struct snapshot_budget *budget, const struct room *room)
{
    return room->bytes >=
           spare_memory_reserve(budget, room, false) + budget->private_bytes / GC_SHARE;
}

static uint64_t bytes_needed(const struct process *process, const struct snapshot_budget *budget,
                             const struct room *room, bool may_pause)
{
    uint64_t needed =
        spare_memory_reserve(budget, room, may_pause) + FIXED_BYTES + budget->table_bytes;
    if (overcommit_is_strict()) {
        g_autofree char *status = process_file(process->pid, "status");
        needed += status_number(status, "VmData") * 1024;
    }
    return needed + budget->private_bytes / PAGE_TABLE_SHARE;
}

struct error *spare_memory_check(const struct ruby_vm *vm, bool may_pause,
                                 struct snapshot_budget *budget)
{
    const struct process *process = vm->process;
    struct room room = process_room(process);
    *budget = measure(vm, &room);
    TRY(room_check_tasks(process, SNAPSHOT_TASKS, SPARE_TASKS, "a snapshot"));
    uint64_t needed = bytes_needed(process, budget, &room, may_pause);
    log_debug("snapshot: needs %" PRIu64 " MiB, of which %" PRIu64 " to walk about %" PRIu64
              " slots%s",
              needed >> 20, budget->table_bytes >> 20, budget->slots,
              budget->is_fragile ? "; the OOM killer might take the process" : "");
    budget->needs_pause = spare_memory_needs_pause(budget, &room, 0);
    budget->settling_bytes = MIN_SETTLING_BYTES + rise(needed, room.bytes) / 4;
    if (room.bytes >= needed)
        return NULL;
    return error_of_kind(ERROR_NO_ROOM,
                         "too little memory for a snapshot of process %d: it needs %" PRIu64
                         " MiB, and %" PRIu64 " MiB is free %s",
                         process->pid, (needed >> 20) + 1, room.bytes >> 20, room.where);
}

uint64_t spare_memory_lease(const struct snapshot_budget *budget, const struct room *room)
{
    uint64_t usable = rise(copied_during_teardown(budget), room->bytes);
    uint64_t copied = MIN(usable, budget->private_bytes);
    uint64_t lease = copied / COPIED_PER_MILLISECOND + (usable - copied) / GROWN_PER_MILLISECOND;
    return MILLISECONDS(CLAMP(lease, MIN_LEASE_MILLISECONDS, MAX_LEASE_MILLISECONDS));
}

uint64_t spare_memory_expected_pause(const struct snapshot_budget *budget)
{
    return MAX(budget->slots * WALK_NANOSECONDS_PER_SLOT, MIN_EXPECTED_PAUSE);
}

struct error *spare_memory_advise(struct error *cause, const struct process *process,
                                  const struct snapshot_budget *budget, bool may_pause)
{
    if (!cause || cause->kind != ERROR_NO_ROOM)
        return cause;
    SCOPED(error) error = cause;
    if (may_pause)
        return error_of_kind(ERROR_NO_ROOM,
                             "%s, even with --pause. Free some memory or raise the limit; `memprof "
                             "attach` and `memprof report` need no snapshot",
                             error->message);
    struct room room = process_room(process);
    uint64_t needed = bytes_needed(process, budget, &room, true);
    double seconds = (double)spare_memory_expected_pause(budget) / SECONDS(1);
    if (room.bytes >= needed)
        return error_of_kind(ERROR_NO_ROOM,
                             "%s. Add --pause, which stops the process for about %.1f s while its "
                             "heap is read, or raise the limit",
                             error->message, seconds);
    return error_of_kind(ERROR_NO_ROOM,
                         "%s. With --pause, which stops the process for about %.1f s, it would "
                         "still need %" PRIu64 " MiB. Free some memory or raise the limit; "
                         "`memprof attach` and `memprof report` need no snapshot",
                         error->message, seconds, (needed >> 20) + 1);
}
