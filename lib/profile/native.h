/*
 * What --native recorded: bytes from malloc() and mmap(), by stack. The stacks are nodes of the
 * process's own tree, in which Ruby frames and C frames mix. A C frame is saved as a module and an
 * address, and gets its names from symbols/resolve.h before a report.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/scope.h"

/* One load of a program or library. Times are since the recording started. */
struct profile_module {
    uint32_t path;
    uint32_t build_id; /* a name, in hexadecimal; 0 if it has none */
    uint64_t base;     /* what was added to the addresses in its file */
    uint64_t start;
    uint64_t end;
    uint64_t loaded_at;   /* when it was first seen; 0 if it was there from the start */
    uint64_t unloaded_at; /* 0 if it stayed */
    bool is_interpreter;
};

/* The bytes are estimates, already scaled up from the samples. Rows may share a stack. */
struct native_row {
    uint32_t stack;
    uint64_t samples;
    uint64_t allocated_bytes;
    uint64_t retained_bytes;
};

struct native_profile {
    uint64_t interval;        /* the mean of the bytes between two samples; 0 without --native */
    uint64_t untracked_bytes; /* allocated, but with no room to see whether they were freed */
    GArray *modules;          /* struct profile_module; entry 0 is none */
    GArray *rows;             /* struct native_row */
    GPtrArray *notes;         /* char *: why some frames have no names; not saved */
};
