/* One watched process, from its attach until its end has been reported. */
#pragma once

#include "leaks/saved.h"
#include "serve/server.h"
#include "watch/growth.h"
#include "watch/spike.h"
#include "watch/state.h"

/* An incident that is still to be written. */
struct due_incident {
    struct incident facts; /* with no profile and no analysis yet */
    GPtrArray *keys;       /* char *; NULL if none is due */
    unsigned failures;
    uint64_t retry_at;
};

/* When the next analysis for growth may begin. Forks of one program share it. */
struct back_off {
    uint64_t until;
    unsigned doublings;
};

/* A counter that goes on rising when a reset starts the recording's own figure from zero. */
struct running_total {
    uint64_t sum;
    uint64_t window;    /* when the window of the last reading began */
    uint64_t in_window; /* that reading */
};

struct target {
    struct keeper *keeper;
    pid_t pid;
    bool is_named;
    char *title;
    char *container; /* a short id, or NULL */
    uint32_t family; /* the same in a program and its forks */
    uint64_t rss_bytes;
    uint64_t first_rss_bytes;
    struct growth growth;
    struct spike spike;
    bool has_ended;
    bool was_detached; /* by somebody else */
    struct due_incident due[INCIDENT_REASON_COUNT];

    /* For analysis.c. */
    struct saved_leaks *analysis; /* the latest, or NULL */
    bool is_being_analysed;
    struct back_off back_off;
    GPtrArray *suspects;       /* char *: keys that a second analysis must confirm; or NULL */
    uint64_t confirm_at;       /* when that is due, or 0 */
    uint64_t leak_rate;        /* of the RSS, in bytes a second, when the latest began */
    uint64_t unexplained_from; /* the RSS when analyses began to find nothing, or 0 */
    uint64_t passed_at;        /* when it passed the threshold; 0 once it is well below again */

    /* For metrics.c. */
    struct {
        struct running_total objects, bytes;
        uint64_t table_bytes;
        uint64_t next_reading;
    } totals;
    struct dismissed dismissed;
    uint64_t dismissed_from; /* the time of that analysis */

    /* Private. */
    uint64_t next_poll;
    uint64_t next_look;
    uint64_t next_prune;
    uint64_t pruned_size;
    uint64_t rss_when_saved;
    uint64_t seen_when_saved;
    uint64_t highest_spike; /* in its family */
};

/* Takes the keeper, and names this watch in its recording. */
struct target *target_create(const struct watch *watch, struct keeper *keeper, bool is_named);
void target_destroy(struct target *target);

/* Does what is due, and returns when to call it again, by the monotonic clock. */
uint64_t target_step(struct watch *watch, struct target *target, bool may_have_ended);
/* Whether it has ended, and nothing is left to do for it. */
bool target_is_finished(const struct target *target);
/* For when the watch ends. It leaves nothing in the process or in the state folder. */
MUST_CHECK struct error *target_detach(struct target *target);

/* How much lasting growth is worth an analysis. */
uint64_t target_significant_gain(const struct target *target);
/* The target that has this pid and has not ended, or NULL. */
struct target *targets_find(const struct watch *watch, pid_t pid);
