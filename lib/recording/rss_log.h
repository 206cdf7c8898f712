/*
 * A target's RSS over time. The keeper adds each point to a file in the state folder, so a report
 * has them all however long ago the last checkpoint was. Times are since boot.
 */
#pragma once

#include "profile/profile.h"

#define MAX_RSS_POINTS 3072

struct rss_log;

struct rss_log *rss_log_create(uint64_t id);
void rss_log_destroy(struct rss_log *log);
DEFINE_SCOPED(rss_log)

/*
 * Takes every reading, and keeps one a second while they change, more when they leap, and the
 * highest between two points. As the log fills, its older part keeps only highs and lows.
 */
void rss_log_add(struct rss_log *log, struct rss_point reading);
/* Keeps the last reading, since there will be no more. */
void rss_log_flush(struct rss_log *log);
/* These two give struct rss_point. The second gives NULL if the recording has no log. */
const GArray *rss_log_points(const struct rss_log *log);
GArray *rss_log_load(uint64_t id);
