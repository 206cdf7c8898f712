/* Follows how many sampled bytes each native stack holds through the wait. */
#pragma once

#include "base/scope.h"
#include "tables/source.h"

#define NATIVE_PARTS 4

/* Bytes are estimates. What was held when the wait began is left out. */
struct native_course {
    uint64_t held;               /* at the latest poll, unless it has been freed since */
    uint64_t lows[NATIVE_PARTS]; /* the least that was held in each part of the wait */
    uint64_t fallen;             /* the sum of its falls from one poll to the next */
    uint64_t allocated;          /* in the whole recording */
    uint32_t stack;              /* the agent's node */
};

struct native_log;

struct native_log *native_log_create(const struct table_source *source);
void native_log_destroy(struct native_log *log);
DEFINE_SCOPED(native_log)

void native_log_poll(struct native_log *log);
/* The mean of the bytes between two samples, or 0 if the recording takes none. */
uint64_t native_log_interval(const struct native_log *log);
/* Gives a struct native_course for each stack. */
GArray *native_log_courses(const struct native_log *log);
