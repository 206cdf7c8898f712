/* A process's address space, from /proc/PID/maps. */
#pragma once

#include "process/process.h"

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t inode;
    bool readable;
    bool writable;
    bool executable;
    bool shared;
    char *path; /* "" if anonymous; ends in " (deleted)" if its file is gone */
};

/* Both give struct mapping in ascending order. Lines that make no sense are passed over. */
MUST_CHECK struct error *maps_read(const struct process *process, GArray **maps);
GArray *maps_parse(const char *text);

const struct mapping *maps_find(const GArray *maps, uint64_t address);
/* A free place for `size` bytes, all within `reach` of all of [start, end). 0 if there is none. */
uint64_t maps_find_gap(const GArray *maps, uint64_t start, uint64_t end, uint64_t size,
                       uint64_t reach);
