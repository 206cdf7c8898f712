#include "snapshot/spare_memory.h"

#define MEBIBYTE (1ULL << 20)
#define LEAST_RESERVE (16 * MEBIBYTE)

uint64_t process_private_bytes(const struct process *process)
{
    g_autofree char *status = process_file(process->pid, "status");
    return (status_number(status, "RssAnon") + status_number(status, "VmSwap")) * 1024;
}

struct error *spare_memory_check(const struct process *process)
{
    struct room spare = process_room(process);
    /*
     * The walk's tables, and the pages that either side writes to while the copy lives. That can be
     * all of them, which must be allowed for where the copy's death would not be the only one.
     */
    uint64_t needed =
        process_private_bytes(process) / (spare.dies_as_group ? 1 : 2) + 2 * LEAST_RESERVE;
    if (overcommit_is_strict()) {
        g_autofree char *status = process_file(process->pid, "status");
        needed += status_number(status, "VmData") * 1024;
    }
    if (spare.bytes >= needed)
        return NULL;
    return error_create("too little memory for a snapshot of process %d: its copy may need %llu "
                        "MiB, and %llu MiB is free %s. Free some memory or raise the limit; "
                        "`memprof attach` and `memprof report` need no copy",
                        process->pid, needed / MEBIBYTE, spare.bytes / MEBIBYTE, spare.where);
}

struct error *spare_memory_watch(const struct process *process)
{
    struct room spare = process_room(process);
    if (spare.bytes >= LEAST_RESERVE + process_private_bytes(process) / 10)
        return NULL;
    return error_create(
        "gave up the snapshot of process %d, since only %llu MiB of memory was left "
        "%s. Free some memory or raise the limit",
        process->pid, spare.bytes / MEBIBYTE, spare.where);
}

struct error *spare_memory_check_own(uint64_t bytes)
{
    struct room spare = process_room(NULL);
    if (spare.bytes >= bytes + LEAST_RESERVE)
        return NULL;
    return error_create("too little memory to analyse the heap: memprof needs %llu MiB more, and "
                        "%llu MiB is free %s. Free some memory or raise the limit",
                        (bytes + LEAST_RESERVE) / MEBIBYTE, spare.bytes / MEBIBYTE, spare.where);
}
