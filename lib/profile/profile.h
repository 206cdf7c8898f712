/*
 * What was recorded, apart from any live process. Counts are raw: a report multiplies them by the
 * weights that `sample` and `stacks` give. Times are nanoseconds.
 *
 * Names, frames and stack nodes are referred to by index. Index 0 of each table means "none": the
 * empty name, no frame, no stack.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/scope.h"
#include "profile/native.h"
#include "profile/traces.h"

/* No stack has more frames. A deeper one is cut, and its outermost frame has this method. */
#define PROFILE_MAX_STACK_DEPTH 16384
#define PROFILE_TRUNCATED_METHOD "(truncated)"

/* Names for a place, and for the only frame of a stack, that had no room or does not exist. */
#define UNATTRIBUTED "(unattributed)"
#define NO_RUBY_FRAME "(no Ruby frame)"

enum recording_state {
    STATE_ATTACHED,
    STATE_DETACHED,
    STATE_EXITED,
};

/* Where the VM's struct offsets came from. */
enum layout_source {
    LAYOUT_DWARF,
    LAYOUT_BUILTIN,
    LAYOUT_API,    /* there were none: each position was asked for */
    LAYOUT_PROBED, /* found in the live process and proved by the API, so also shown as "api" */
};

/* Why the counts were not compared with the VM's own. A newer writer may know more reasons. */
enum unchecked_reason {
    UNCHECKED_UNKNOWN,
    UNCHECKED_TOO_EARLY,   /* the agent had made no comparison yet */
    UNCHECKED_RACTORS,     /* several ran, and the VM's count then loses updates */
    UNCHECKED_NO_COUNT,    /* this Ruby has no count, or no function that reads it */
    UNCHECKED_IMPLAUSIBLE, /* the VM's count went backwards, or leapt */
};

enum ended_by {
    ENDED_NOT_RECORDED, /* it still ran, or the profile is older than this field */
    ENDED_BY_EXIT,
    ENDED_BY_SIGNAL,
    ENDED_BY_OOM_KILL,
    ENDED_BY_EXEC,
    ENDED_BY_UNKNOWN,
};

/* How a row's figures are scaled; see row_site_weight() and row_stack_weight(). */
enum row_weighting {
    WEIGHTING_SAMPLED,     /* by `sample` for its site, and by `stacks` if it has a stack */
    WEIGHTING_EXACT,       /* not at all, for its site and for its stack if it has one */
    WEIGHTING_STACKS_ONLY, /* already scaled; other rows have the same bytes for its site */
    WEIGHTING_THINNED,     /* like the first, but THINNED_WEIGHT times as much for its stack */
};

#define THINNED_WEIGHT 4

struct profile_frame {
    uint32_t method; /* "Cache#store" */
    uint32_t file;
    int32_t line;
    uint32_t module;  /* 0 in a Ruby frame */
    uint64_t address; /* as in the module's file; one past a byte of the call */
};

/* Stacks form a prefix tree. A node's parent is its caller, and has a lower index. */
struct profile_node {
    uint32_t parent;
    uint32_t frame;
};

/* Each recorded object is in exactly one row. Several rows may have the same site and class. */
struct profile_row {
    uint32_t file;
    int32_t line;
    uint32_t class_name;
    uint32_t stack; /* the innermost node, or 0 if these objects' stacks were not taken */
    uint64_t allocated;
    uint64_t retained;
    uint64_t survivors;       /* the retained objects that have outlived collections */
    uint64_t allocated_bytes; /* slots and buffers; a row of buffers alone has no objects */
    uint64_t retained_bytes;
    uint64_t survivor_bytes;
    uint64_t peak_bytes;
    uint8_t weighting; /* enum row_weighting */
};

struct timeline_site {
    uint32_t file;
    int32_t line;
    uint32_t class_name;
    uint64_t retained;
    uint64_t survivors;
    uint64_t retained_bytes; /* unlike the counts, bytes in the timeline are already scaled */
    uint64_t survivor_bytes;
};

struct timeline_point {
    uint64_t at; /* since the recording started */
    uint64_t rss_bytes;
    uint64_t live_objects; /* in the whole heap, recorded or not */
    uint64_t allocated;
    uint64_t retained;
    uint64_t survivors;
    uint64_t allocated_bytes;
    uint64_t retained_bytes;
    uint64_t survivor_bytes;
    GArray *sites; /* struct timeline_site: those that retain most */
};

/* These cost nothing to take, so they are much closer together than the timeline's points. */
struct rss_point {
    uint64_t at;
    uint64_t rss_bytes;
};

/* Objects in free slots do not raise the RSS. The keeper counts them once they are this part of it.
 */
#define PEAK_PART_IN_FREE_SLOTS 6

/* The moment at which the recorded code held the most bytes. */
struct profile_peak {
    bool known;
    bool is_estimate; /* no count was made near that moment */
    uint64_t at;      /* since the recording started */
    uint64_t rss_bytes;
    uint64_t garbage_bytes; /* of the rows' `peak_bytes`, those that the next GC would have freed */
};

struct process_profile {
    int32_t pid;
    char *command;
    char *ruby_version;
    char *title; /* as `list` shows it, such as "puma: cluster worker 0"; or NULL */
    enum recording_state state;
    enum ended_by ended_by;
    uint32_t signal;    /* that ended it, or 0 */
    uint64_t identity;  /* tells the process from all others with its pid, on any host; or 0 */
    bool untested_ruby; /* newer than any that the memprof which recorded it was tested on */
    bool is_child;      /* --children recorded it */
    uint64_t missed_children; /* its forked children that ended before they could be recorded */

    uint64_t started_at; /* since the Unix epoch */
    uint64_t duration;
    uint32_t sample; /* one allocation in this many is in `rows`; at least 1 */
    uint32_t stacks; /* one allocation in this many has a stack; 0 if none has */
    enum layout_source layout;
    uint64_t agent_bytes;
    uint64_t pause;      /* the longest time that the target was held */
    uint64_t unobserved; /* how long a child ran, or a program after exec, before recording began */
    bool incomplete;     /* the keeper died first, so this is the last checkpoint */

    uint64_t seen; /* every allocation that passed a hook, sampled or not */
    bool vm_checked;
    uint64_t vm_allocated;                  /* the VM's own count, to compare with `seen` */
    enum unchecked_reason unchecked_reason; /* unless `vm_checked` */

    uint64_t table_limit; /* the bytes at which the tables stop growing; 0 if not known */
    bool limited_by_room; /* the room under a memory limit set that, and not --max-memory */
    uint64_t dropped;     /* recorded objects that are in no row, since the tables were full */
    uint64_t dropped_retained;
    uint64_t untracked; /* recorded objects whose survival could not be followed */
    bool retained_known;
    uint64_t retained_at; /* since the recording started */
    bool after_gc;        /* retained objects are those that a full GC would keep, and have sizes */
    bool has_allocated_bytes;
    bool has_retained_bytes; /* from a census; `after_gc` gives them too */
    bool has_survivors;
    uint64_t dropped_survivors;
    uint64_t dropped_allocated_bytes; /* this one is already scaled */
    uint64_t dropped_retained_bytes;
    uint64_t dropped_survivor_bytes;
    uint64_t dropped_peak_bytes;
    struct profile_peak peak;
    bool left_out_of_gc; /* --gc measured others of its cluster, but not this one; not saved */

    GPtrArray *names; /* char *: any bytes but NUL */
    GArray *frames;   /* struct profile_frame */
    GArray *nodes;    /* struct profile_node */
    GArray *rows;     /* struct profile_row */
    GArray *timeline; /* struct timeline_point, oldest first */
    GArray *rss;      /* struct rss_point, oldest first */

    struct traces *traces; /* never NULL; it has no table if no tracer was on */
    struct native_profile native;

    GStringChunk *name_storage; /* private */
    GHashTable *name_indexes;   /* private to process_profile_intern(), which builds it */
};

struct profile {
    GPtrArray *processes; /* struct process_profile *; the first is the one that was asked for */
};

/* Starts with entry 0 of each table, and `sample` 1. It owns all that it points to. */
struct process_profile *process_profile_create(void);
void process_profile_destroy(struct process_profile *process);
DEFINE_SCOPED(process_profile)

/* Stands for a child that could not be attached, or whose profile cannot be read. */
struct process_profile *process_profile_create_missing(void);
bool process_profile_is_missing(const struct process_profile *process);

/* Its title if it has one, else its command. Never NULL. */
const char *process_profile_title(const struct process_profile *process);

uint32_t process_profile_intern(struct process_profile *process, const char *name);
/* Always takes the next index, even if the name is there already. */
uint32_t process_profile_append_name(struct process_profile *process, const char *name);
/* Frees what only process_profile_intern() needs, until that is called again. */
void process_profile_drop_name_index(struct process_profile *process);
void process_profile_rename(struct process_profile *process, uint32_t index, const char *name);
const char *process_profile_name(const struct process_profile *process, uint32_t index);

/* What each figure of a row is multiplied by in a sum by site, and in a sum by stack. */
uint32_t row_site_weight(const struct process_profile *process, const struct profile_row *row);
uint32_t row_stack_weight(const struct process_profile *process, const struct profile_row *row);

/* Checks what reports rely on: every index, the order and depth of nodes, the timeline's order. */
MUST_CHECK struct error *process_profile_check(const struct process_profile *process);

/* The same for each process, and that their tracers' tables can be added up in bounded memory. */
MUST_CHECK struct error *profile_check(const struct profile *profile);

struct profile *profile_create(void);
void profile_destroy(struct profile *profile);
DEFINE_SCOPED(profile)
/* The sum over its processes. The caller destroys it. */
struct traces *traces_of_profile(const struct profile *profile);

const char *recording_state_name(enum recording_state state);
/* NULL for ENDED_NOT_RECORDED. */
const char *ended_by_name(enum ended_by ended_by);
const char *layout_source_name(enum layout_source source);
