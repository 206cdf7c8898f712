/* What each mapping of a process costs, from /proc/PID/smaps. */
#pragma once

#include "process/mappings.h"

struct memory_sizes {
    uint64_t reserved;
    uint64_t resident;
    uint64_t proportional; /* each resident page divided among the processes that share it */
    uint64_t private;
    uint64_t swapped;
};

void memory_sizes_add(struct memory_sizes *sum, struct memory_sizes sizes);

struct mapping_usage {
    uint64_t start;
    uint64_t end;
    uint64_t inode;
    char protection[5]; /* "rw-p" */
    const char *path;   /* interned */
    struct memory_sizes sizes;
};

/* Both give struct mapping_usage in ascending order. */
MUST_CHECK struct error *usage_read(const struct process *process, GArray **usage);
GArray *usage_parse(const char *smaps);
