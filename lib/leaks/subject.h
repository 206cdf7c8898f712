/* One process under a check for leaks, from its first snapshot to its last. */
#pragma once

#include "leaks/findings.h"
#include "leaks/history.h"
#include "leaks/survivor_log.h"
#include "recording/borrowed.h"

struct subject {
    struct borrowed *borrowed;
    bool lacks_allocators; /* the recording sees stores, but no new objects */
    struct snapshot_options options;
    GPtrArray *warnings;    /* char * */
    struct snapshot *first; /* NULL if none fits */
    struct leaks *leaks;    /* as of the latest comparison, or NULL */
    uint64_t snapshot_time; /* how long the latest took, with its comparison */

    /* Private. */
    struct live *live;
    struct table_source source; /* which outlives the process, if it has a keeper */
    int shared_fd;
    struct error *no_room;          /* why a snapshot did not fit, or NULL */
    struct survivor_log *survivors; /* only then */
    struct store_log *stores;
    struct growth_log *growth;
    struct leak_history *history;
    GPtrArray *flaws; /* char *: the warnings about the latest comparison */
    char *command;
    char ruby_version[20];
    uint64_t began_at;
    uint64_t first_rss_bytes;
    uint64_t rss_bytes; /* at the latest poll */
    uint64_t pause;
    uint64_t active_at; /* when it was last seen to work */
};

/* Attaches if need be, hooks the stores and takes the first snapshot, if one fits. */
MUST_CHECK struct error *subject_begin(pid_t pid, const struct snapshot_options *options,
                                       uint64_t max_memory, struct subject **subject);
void subject_destroy(struct subject *subject);
DEFINE_SCOPED(subject)

/* Call it a few times a second. Fails once the process is gone. */
MUST_CHECK struct error *subject_poll(struct subject *subject);
/*
 * Takes a snapshot, and replaces `leaks`. After the last, it also drops the work in progress. It is
 * no error if none has fitted since the first, since the recording then gives the answer.
 */
MUST_CHECK struct error *subject_compare(struct subject *subject, bool is_last);
/* Lets go of the process, and gives all that was learned, whether or not there was a comparison. */
struct leaks *subject_end(struct subject *subject);
