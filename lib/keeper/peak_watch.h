/*
 * The keeper's watch for new highs. It reads the RSS and a few counters many times a second, which
 * costs next to nothing, and takes a census when they suggest that more is held than ever before.
 * It leaves the highest in `live->peak`, and the RSS in `live->rss`.
 */
#pragma once

#include "recording/live.h"

struct peak_watch;

/* `live` must have a process, and outlive the watch. */
struct peak_watch *peak_watch_create(struct live *live);
void peak_watch_destroy(struct peak_watch *watch);
DEFINE_SCOPED(peak_watch)

/* Returns how long to wait until the next call, or 0 if the recording has ended. */
uint64_t peak_watch_poll(struct peak_watch *watch);
/* From now on, only a high that is this far above the peak is counted. */
void peak_watch_set_min_gain(struct peak_watch *watch, uint64_t bytes);
/* The latest reading, with its time since boot. */
struct rss_point peak_watch_rss(const struct peak_watch *watch);
/* By how much the RSS has risen with hardly a pause, or 0 if it is not rising. */
uint64_t peak_watch_rise(const struct peak_watch *watch);

/* Around slow work, so that the RSS is read meanwhile. */
void peak_watch_begin_work(struct peak_watch *watch);
void peak_watch_end_work(struct peak_watch *watch);
/* live_count_retained(), as part of such work. The count may be a new peak. */
void peak_watch_count(struct peak_watch *watch);
/* Whether the watch's share of the CPU allows work that takes so long. If so, it is charged. */
bool peak_watch_spend(struct peak_watch *watch, uint64_t cpu_time);

/* For when the recording has ended, and no count can be made of its last moments. */
void peak_watch_finish(struct peak_watch *watch);
