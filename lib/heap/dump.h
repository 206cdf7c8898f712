/* Heaps as files: one JSON object a line, as ObjectSpace.dump_all writes. See docs/dumps.md. */
#pragma once

#include <stdio.h>

#include "heap/graph.h"

#define DUMP_VERSION 1

typedef void dump_progress_fn(const char *what, uint64_t done, uint64_t total);

struct dump_options {
    bool only_recorded;         /* the objects that have a site, and no roots */
    dump_progress_fn *progress; /* or NULL */
};

/* Returns how many objects it wrote. A failed write is left for the caller to find in `out`. */
uint64_t dump_write(const struct heap *heap, const struct dump_options *options, FILE *out);

struct dump_reading {
    bool all_keys;              /* label keys that look like data too */
    bool digests;               /* of the Strings whose value the dump has */
    dump_progress_fn *progress; /* or NULL */
    GPtrArray *warnings;        /* gets sentences (char *) */
};

/* The file may be compressed, and "-" is the standard input. One that is cut gives a warning. */
MUST_CHECK struct error *dump_read(const char *path, const struct dump_reading *reading,
                                   struct heap **heap);
