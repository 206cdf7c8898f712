/* Numbers and times for people. They are returned by value, to be used as figure_count(n).text. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct figure {
    char text[40];
};

struct figure figure_count(uint64_t count);                    /* 1,234 */
struct figure figure_estimate(uint64_t count, bool estimated); /* ~1,234 */
struct figure figure_unknown(void);                            /* - */
struct figure figure_children(uint64_t count);                 /* 1 child, 2 children */
struct figure figure_bytes(uint64_t bytes);                    /* 1.5 MiB */
struct figure figure_size(uint64_t bytes, bool estimated);     /* ~1.5 MiB */
struct figure figure_duration(uint64_t nanoseconds);           /* 40 ms, 61.2 s, 2h 05m */
struct figure figure_share(uint64_t part, uint64_t whole);     /* 12.5% */
struct figure figure_date(uint64_t unix_nanoseconds);          /* 2026-01-31T09:30:00Z */
struct figure figure_address(uint64_t address);                /* 0x7f3a5c001230 */
/* Puts the sign of `change` before the figure of its size: +1,234, ~-1.5 MiB, 0. */
struct figure figure_signed(int64_t change, struct figure size, bool estimated);

/* The ending of a regular noun. */
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
