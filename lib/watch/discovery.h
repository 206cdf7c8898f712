/* Finds the Rubies to watch, and remembers every process so that each is examined only rarely. */
#pragma once

#include "watch/state.h"

/* Why a Ruby is not being watched. */
enum refusal {
    REFUSAL_NONE,
    REFUSAL_FAILED,
    REFUSAL_RECORDED, /* by somebody else */
    REFUSAL_WATCHED,  /* by another watch */
    REFUSAL_DETACHED, /* by somebody, who has not recorded it since */
    REFUSAL_COUNT,
};

struct candidate {
    pid_t pid;
    uint64_t started;
    bool is_named;
    bool is_ready; /* to be attached */
    enum refusal refusal;
    unsigned failures;
    uint64_t next_look; /* since boot */

    /* Private. */
    bool is_ruby;
    bool is_in_scope;
    uint64_t program; /* a hash of its executable's path when `is_ruby` was decided */
    uint64_t scan;    /* that last listed it */
};

struct discovery {
    GHashTable *candidates; /* struct candidate *, by pid */
    uint64_t next_scan;     /* by the monotonic clock */
    uint64_t scans;
    bool may_have_ready;
};

struct discovery *discovery_create(void);
void discovery_destroy(struct discovery *discovery);
DEFINE_SCOPED(discovery)

/* Adds a process that the user has named. */
MUST_CHECK struct error *discovery_name(struct discovery *discovery, pid_t pid);
/* Lists the processes, if that is due. */
void discovery_step(struct discovery *discovery, const struct watch *watch);
/* For when a process has ended, and its successor may be starting. */
void discovery_hasten(struct discovery *discovery);
/* The oldest that is ready, which then no longer is; or NULL. */
struct candidate *discovery_take(struct discovery *discovery);
/* NULL once it has gone. */
struct candidate *discovery_find(const struct discovery *discovery, pid_t pid, uint64_t started);
