/* Builds profiles for the tests of lib/profile and lib/views. */
#pragma once

#include "base/clock.h"
#include "profile/profile.h"

#define FIXTURE_START SECONDS(1769851800) /* 2026-01-31T09:30:00Z */

/* Adds an attached process that has recorded nothing, with a stack for every object. */
struct process_profile *add_process(struct profile *profile, int32_t pid, const char *command);
/* Returns the new node. */
uint32_t add_call(struct process_profile *process, uint32_t caller, const char *method,
                  const char *file, int32_t line);
/* Also counts the objects as seen, and as counted by the VM. */
void add_row(struct process_profile *process, const char *file, int32_t line,
             const char *class_name, uint32_t stack, uint64_t allocated, uint64_t retained);
void add_point(struct process_profile *process, uint64_t at, uint64_t rss_bytes,
               uint64_t live_objects, uint64_t allocated, uint64_t retained);
/* Adds to the newest point. */
void add_point_site(struct process_profile *process, const char *file, int32_t line,
                    const char *class_name, uint64_t retained);
/* A C function of libxml2, called from a node or from 0. */
/* The last row, for giving it the figures that add_row() does not take. */
struct profile_row *last_row(struct process_profile *process);
/* Marks the process as having bytes, survivors and a peak. */
void give_bytes(struct process_profile *process);
/* What tests/samples/v2.memprof holds: every section, and every figure. */
struct profile *full_sample_profile(void);

void add_native_row(struct process_profile *process, uint32_t caller, const char *function,
                    uint64_t allocated_bytes, uint64_t retained_bytes);
/* Counts in a tracer's main table. */
void add_trace(struct process_profile *process, const char *tracer, const char *label,
               const char *column, int64_t value);

/* What tests/samples/v1.memprof holds. */
struct profile *sample_profile(void);
