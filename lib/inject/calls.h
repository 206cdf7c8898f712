/* Every system call that memprof makes a target run, listed for the check of its seccomp filter. */
#pragma once

#include "abi/geometry.h"
#include "inject/area.h"
#include "process/remote_call.h"

#define MAX_CALLS 24

struct call_list {
    struct remote_call calls[MAX_CALLS];
    size_t count;
};

enum {
    CALL_RESERVES_TABLES = 3, /* the index in calls_prepare_area() */
    CALL_CREATES_MEMFD = 1,   /* the index in calls_share_tables() */
};

void calls_map_area(struct call_list *list, uint64_t area);
void calls_prepare_area(struct call_list *list, uint64_t area, uint64_t tables_size);
void calls_share_tables(struct call_list *list, uint64_t area, const struct tables_plan *plan);
void calls_release_tables(struct call_list *list, uint64_t tables, uint64_t size);
void calls_wipe_tables(struct call_list *list, const struct table_group *group);
/* What a routine that is left alone and the agent's probe need. */
void calls_always_needed(struct call_list *list);
/* What the agent calls in a forked child. */
void calls_of_children(struct call_list *list, const struct agent_session *session);
/* As yama_allow_own_user() does. */
void calls_allow_tracing(struct call_list *list);
/* What the agent itself calls for these tracers, on any thread. */
void calls_of_tracers(struct call_list *list, uint32_t tracers, uint64_t somewhere);

/* Runs them from a place in the area where no thread is. `callback`, if any, gives `on_result`. */
MUST_CHECK struct error *calls_run_in_area(struct hold *hold, uint64_t area,
                                           const struct call_list *list,
                                           const struct routine *callback);
/* ERROR_AGAIN while a routine of an earlier memprof could still replace the area's tables. */
MUST_CHECK struct error *calls_check_finished(struct hold *hold, uint64_t area);
