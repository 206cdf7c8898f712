#include "snapshot/spare_memory.h"

#define MEBIBYTE (1ULL << 20)
#define MIN_RESERVE (16 * MEBIBYTE)
#define MAX_OOM_SCORE_ADJ 1000
/* The helper thread, the copy, and a thread of memprof's, which may be in the same group. */
#define SNAPSHOT_TASKS 3
/* How fast a process can copy pages by writing to them, and how fast it can grow. */
#define COPIED_PER_MILLISECOND (3 * MEBIBYTE)
#define GROWN_PER_MILLISECOND MEBIBYTE
#define MIN_LEASE_MILLISECONDS 10
#define MAX_LEASE_MILLISECONDS 5000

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

struct error *spare_memory_check(const struct process *process)
{
    TRY(room_check_tasks(process, SNAPSHOT_TASKS, SPARE_TASKS, "a snapshot"));
    struct room spare = process_room(process);
    /*
     * The walk's tables, and the pages that either side writes to while the copy lives. That can be
     * all of them, which must be allowed for unless the copy's death would be the only one.
     */
    uint64_t needed =
        process_private_bytes(process) / (would_die_instead_of_copy(process, &spare) ? 1 : 2) +
        2 * MIN_RESERVE;
    if (overcommit_is_strict()) {
        g_autofree char *status = process_file(process->pid, "status");
        needed += status_number(status, "VmData") * 1024;
    }
    if (spare.bytes >= needed)
        return NULL;
    return error_of_kind(ERROR_NO_ROOM,
                         "too little memory for a snapshot of process %d: its copy may need %llu "
                         "MiB, and %llu MiB is free %s. Free some memory or raise the limit; "
                         "`memprof attach` and `memprof report` need no copy",
                         process->pid, needed / MEBIBYTE, spare.bytes / MEBIBYTE, spare.where);
}

struct error *spare_memory_recheck(pid_t pid, const struct room *room, uint64_t private_bytes)
{
    if (room->bytes >= MIN_RESERVE + private_bytes / 10)
        return NULL;
    return error_of_kind(ERROR_NO_ROOM,
                         "gave up the snapshot of process %d, since only %llu MiB of memory was "
                         "left %s. Free some memory or raise the limit",
                         pid, room->bytes / MEBIBYTE, room->where);
}

uint64_t spare_memory_lease(const struct room *room, uint64_t private_bytes)
{
    uint64_t copied = MIN(room->bytes, private_bytes);
    uint64_t lease =
        copied / COPIED_PER_MILLISECOND + (room->bytes - copied) / GROWN_PER_MILLISECOND;
    return MILLISECONDS(CLAMP(lease, MIN_LEASE_MILLISECONDS, MAX_LEASE_MILLISECONDS));
}
