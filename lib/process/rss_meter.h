/* Reads a process's RSS in a few microseconds, and by a timer while the caller is busy. */
#pragma once

#include "process/process.h"

struct rss_reading {
    uint64_t since_boot;
    uint64_t resident; /* 0 once the process has gone */
    uint64_t anonymous;
};

struct rss_meter;
struct rss_meter *rss_meter_create(const struct process *process);
void rss_meter_destroy(struct rss_meter *meter);
DEFINE_SCOPED(rss_meter)

struct rss_reading rss_meter_read(const struct rss_meter *meter);

/* From now on SIGALRM interrupts the caller for readings. A thread would count against pids.max. */
void rss_meter_start(struct rss_meter *meter);
/* Gives those readings, oldest first. They last until the next start. */
const struct rss_reading *rss_meter_stop(struct rss_meter *meter, size_t *count);
