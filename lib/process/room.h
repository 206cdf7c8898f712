/*
 * How much more memory, and how many more tasks, a process could have: on its machine, in its
 * control groups and their parents, and under RLIMIT_NPROC.
 */
#pragma once

#include "process/process.h"

#define MEBIBYTES(n) ((uint64_t)(n) << 20)

struct room {
    uint64_t bytes;    /* free under the tightest limit, with clean cached files counted as free */
    uint64_t limit;    /* that limit; both are UINT64_MAX if none can be read */
    const char *where; /* follows "N MiB is free", as in "on the machine" */
    bool is_group_limit;    /* rather than the machine's */
    bool dies_as_group;     /* memory.oom.group: one OOM kill ends every process in the group */
    uint64_t tasks;         /* more threads or processes; UINT64_MAX with no limit */
    const char *task_limit; /* the setting that bounds `tasks`, as in "`ulimit -u`" */
};

/* A NULL process is memprof itself. */
struct room process_room(const struct process *process);
/* For --verbose. `purpose` is such as "a snapshot". */
void room_log(const struct room *room, const char *purpose);

/* What memprof leaves free for the target to grow into while memprof gives up. */
uint64_t room_reserve(const struct room *room);

/* The tasks that memprof leaves for the target's own threads and children. */
#define SPARE_TASKS 4
/* Fails unless `needed` more tasks would leave `spare`. `purpose` is such as "a snapshot". */
MUST_CHECK struct error *room_check_tasks(const struct process *process, unsigned needed,
                                          unsigned spare, const char *purpose);

/*
 * process_room() for polling. It keeps the files open and does not need the process afterwards. A
 * reading allocates nothing and sees changed limits, but counts tasks for RLIMIT_NPROC as at the
 * start.
 */
struct room_meter;
struct room_meter *room_meter_create(const struct process *process);
struct room room_meter_read(const struct room_meter *meter);
void room_meter_destroy(struct room_meter *meter);
DEFINE_SCOPED(room_meter)

/* Whether the kernel refuses to promise more memory than it has (vm.overcommit_memory is 2). */
bool overcommit_is_strict(void);
/* Should memory run out, the kernel kills this process first. Takes PID_SELF too. */
void process_offer_to_oom_killer(pid_t pid);
