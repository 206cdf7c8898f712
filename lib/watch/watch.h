/*
 * `memprof watch`: one process that is the keeper of many sampled recordings, and writes an
 * incident when a process grows, passes a threshold, spikes or dies. Whatever is large or slow, or
 * parses a target's program, runs in a child.
 */
#pragma once

#include "snapshot/snapshot.h"

struct watch_options {
    const GArray *pids; /* pid_t; empty for every Ruby */
    const char *folder; /* of the incidents */
    uint64_t keep_bytes;
    uint64_t threshold_bytes;   /* of the RSS, or 0 */
    unsigned threshold_percent; /* of the limit, or 0; with neither, the watch chooses */
    uint64_t max_memory;
    const char *listen; /* or NULL */
    struct snapshot_options snapshot;
    void (*event)(const char *sentence); /* which may hold any bytes */
};

/* Returns after SIGINT, SIGTERM or SIGHUP, with everything detached. */
MUST_CHECK struct error *watch_run(const struct watch_options *options);
