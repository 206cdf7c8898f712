#include "process/headroom.h"

#include <inttypes.h>
#include <string.h>
#include <sys/resource.h>

#include "base/numbers.h"
#include "process/room.h"

/* For the keeper, and for the tables' first pages. */
#define MIN_ROOM MEBIBYTES(12)

#define SHARED_HEADER_ROOM 8192

static uint64_t soft_limit(const char *limits, const char *name)
{
    const char *line = limits ? strstr(limits, name) : NULL;
    if (!line)
        return UINT64_MAX;
    char *end;
    uint64_t limit = g_ascii_strtoull(line + strlen(name), &end, 10);
    return g_ascii_isdigit(end[-1]) ? limit : UINT64_MAX;
}

uint64_t headroom_free_descriptors(pid_t pid, uint64_t *limit)
{
    g_autofree char *limits = process_file(pid, "limits");
    *limit = soft_limit(limits, "Max open files");
    g_autofree char *path = process_path(pid, "fd");
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    uint64_t left = *limit;
    for (const char *name; folder && (name = g_dir_read_name(folder));)
        left -= g_ascii_strtoull(name, NULL, 10) < *limit;
    return left;
}

static struct error *check_descriptors(const struct process *process)
{
    uint64_t limit;
    if (headroom_free_descriptors(process->pid, &limit))
        return NULL;
    return error_create("process %d has a full descriptor table (%" PRIu64 " open files), and "
                        "attaching needs one for a moment; raise its limit with "
                        "`prlimit --pid %d --nofile=N`",
                        process->pid, limit, process->pid);
}

/* Whatever memprof reserves, the application can no longer have, so it takes half at most. */
static struct error *check_memory(const struct process *process, const char *name, uint64_t limit,
                                  uint64_t used, uint64_t bytes)
{
    uint64_t left = rise(used, limit);
    if (bytes <= left / 2)
        return NULL;
    return error_create("process %d has only %" PRIu64 " MiB left under its %s limit, and memprof "
                        "reserves at most half of that; lower --max-memory or raise the limit",
                        process->pid, left >> 20, name);
}

/* The shared memory is a file that memprof sizes, and at most a quarter of `bytes`. */
static struct error *check_own_file_size(uint64_t bytes)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= bytes / 4 + SHARED_HEADER_ROOM)
        return NULL;
    return error_create("memprof's own file size limit is too low for the memory that it shares "
                        "with the process; raise it with `ulimit -f`, or lower --max-memory");
}

static struct error *check_room(const struct process *process)
{
    struct room room = process_room(process);
    room_log(&room, "the target's tables");
    if (room.bytes >= MIN_ROOM)
        return NULL;
    return error_create("only %" PRIu64 " MiB is free for process %d %s, and a recording needs "
                        "%" PRIu64 " MiB; raise the limit. `memprof maps %d` needs no recording",
                        room.bytes >> 20, process->pid, room.where, MIN_ROOM >> 20, process->pid);
}

static bool locks_its_memory(const char *status)
{
    return status_number(status, "VmLck") > status_number(status, "VmRSS") / 2;
}

bool headroom_reserving_is_free(const struct process *process)
{
    g_autofree char *limits = process_file(process->pid, "limits");
    g_autofree char *status = process_file(process->pid, "status");
    struct rlimit own;
    return soft_limit(limits, "Max address space") == UINT64_MAX &&
           soft_limit(limits, "Max data size") == UINT64_MAX && !locks_its_memory(status) &&
           !overcommit_is_strict() && getrlimit(RLIMIT_FSIZE, &own) == 0 &&
           own.rlim_cur == RLIM_INFINITY;
}

struct error *headroom_check(const struct process *process, uint64_t bytes)
{
    g_autofree char *limits = process_file(process->pid, "limits");
    g_autofree char *status = process_file(process->pid, "status");
    TRY(check_room(process));
    if (bytes)
        TRY(check_own_file_size(bytes));
    TRY(check_descriptors(process));
    TRY(check_memory(process, "address space", soft_limit(limits, "Max address space"),
                     status_number(status, "VmSize") * 1024, bytes));
    TRY(check_memory(process, "data size", soft_limit(limits, "Max data size"),
                     status_number(status, "VmData") * 1024, bytes));
    if (bytes >> 20 > 32 && locks_its_memory(status))
        return error_create("process %d locks its memory, so it would pay at once for all that "
                            "memprof reserves; use --max-memory 32M or less",
                            process->pid);
    return NULL;
}
