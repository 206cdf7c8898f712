/* All that memprof knows about Ruby 2.3 and later by version. A series is 100 * major + minor. */
#pragma once

#include "abi/agent.h"

#define OLDEST_SERIES 203
#define NEWEST_SERIES 400 /* that the tests run on */

struct version_traits {
    bool has_ractors;
    bool has_env_flags;
    bool has_execution_context;
    bool names_classes_by_id; /* a built-in class has only __classid__ until asked for its name */
    bool names_classes_under_lock; /* rb_class_path_cached() takes the VM's lock */
    bool compacts_behind_barrier;  /* pages are locked while objects move */
    bool advances_pc_late;
    bool names_classes_in_table; /* among their instance variables, by key */
    bool has_transient_heap;
    bool has_thread_events;
    enum jit_kind jit;
    bool has_open_tables;     /* an st_table's entries are an array */
    bool strings_have_length; /* even embedded ones have `len` */
    uint32_t singleton_flag;  /* FL_SINGLETON */
    uint8_t moved_destination;
    uint8_t line_bias;
    uint32_t kind_mask;
};

static inline bool version_is_tested(int series)
{
    return series && series <= NEWEST_SERIES;
}

/* An unknown series is taken to be like the newest. */
struct version_traits version_traits(int series);
struct object_traits version_object_traits(int series);
/* The offsets that no release has changed since 2.4, which leaves two for the agent to find. */
struct vm_layout version_common_layout(int series);
bool version_builtin_layout(int series, struct vm_layout *layout);
/* All zero for a Ruby without such counters. An untested one gets only what can be checked. */
struct gc_layout version_gc_layout(int series);
/* The offset of a context's innermost jump buffer, or 0. */
uint32_t version_context_tag(int series);
/* As in a heap dump, or NULL. `sort` is below 16. */
const char *version_imemo_name(int series, uint32_t sort);
/* The name in brackets for objects that have no class. The caller frees it. */
char *version_kind_name(int series, uint32_t kind);
int version_series(const char *version);
