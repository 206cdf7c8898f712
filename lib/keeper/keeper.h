/*
 * A keeper stays beside one recording. It holds the shared memory, which so outlives the target,
 * counts retained objects and saves a checkpoint from time to time, watches for peaks, and finds
 * out how the target ended. The target does not depend on it. These are its steps, which a loop
 * calls: that of keeper_process.h for one recording, or that of `memprof watch` for many.
 */
#pragma once

#include "keeper/peak_watch.h"
#include "process/room.h"
#include "recording/ending.h"

struct keeper_pace {
    uint64_t checkpoint_duty;     /* checkpoints use at most one part in this many of a CPU */
    uint64_t checkpoint_interval; /* the usual one, if they are cheap */
    uint64_t fitting_interval;
    uint64_t glance_interval;
};

struct keeper {
    struct recording *recording;
    struct live *live;              /* its process is NULL if that had gone at the start */
    struct process_profile *latest; /* only its outline; or NULL */
    struct peak_watch *peaks;       /* NULL if `live` has no process */
    struct end_watch *end;
    struct keeper_pace pace; /* may be changed at any time */
    struct room room;        /* the target's, as last read */
    struct ending ending;    /* after keeper_note_end() */
    uint64_t next_checkpoint;
    uint64_t checkpoint_cost;

    struct process *process; /* these two are as they were given */
    int shared_fd;

    /* Private. */
    struct room_meter *meter;
    struct site_history *site_history;
    uint64_t duration; /* of the recording, once it has ended */
    uint64_t next_glance;
    uint64_t room_when_saved; /* by a checkpoint that a steep rise brought forward, or 0 */
    uint64_t bytes_when_fitted;
    uint64_t next_fitting;
    uint64_t logged_limit;
    const char *failing_step; /* where the latest checkpoint failed, or NULL */
    unsigned missed_checkpoints;
};

/*
 * Takes all three. `process` is NULL if the target has gone. With a `shared_fd` of -1 the tables
 * are read from the target, and its death leaves only the last checkpoint.
 */
struct keeper *keeper_create(struct recording *recording, struct process *process, int shared_fd);
void keeper_destroy(struct keeper *keeper);
DEFINE_SCOPED(keeper)

/* When it is due: fits the tables to the room, and notes what a dead target could not tell. */
void keeper_look(struct keeper *keeper);
/* Returns how long to wait until the next call, or 0 if the recording has ended. */
uint64_t keeper_poll_peak(struct keeper *keeper);
/* Counts the retained objects, saves, and sets `next_checkpoint`. Returns whether it saved. */
bool keeper_checkpoint(struct keeper *keeper);

/* Once the recording has ended: first this, which may wait for the target's death to complete. */
void keeper_note_end(struct keeper *keeper);
/* Then this, again if it fails. It does nothing if a detach has saved the recording already. */
MUST_CHECK struct error *keeper_save_end(struct keeper *keeper);
