#include "watch/threshold.h"

#include "base/numbers.h"

#define USUAL_PERCENT 70
#define MIN_PERCENT 40
/* A snapshot needs room for these bytes, 1/3 of the RSS, and 30 s of growth. */
#define SNAPSHOT_BYTES MEBIBYTES(64)
#define SNAPSHOT_PART 3
#define SECONDS_OF_GROWTH 30
/* In a full group, a process is to blame if it is 1/2 of the level, or has grown by 1/24 of it. */
#define LARGE_PART 2
#define GROWN_PART 24
/* A threshold can be passed again once the process is this far below it, and after this time. */
#define REARM_PERCENT 90
#define REARM_TIME SECONDS(600)

static uint64_t level_for_snapshot(const struct target *target, uint64_t limit)
{
    uint64_t needed = SNAPSHOT_BYTES + target->rss_bytes / SNAPSHOT_PART +
                      target->growth.recent_rate * SECONDS_OF_GROWTH;
    return CLAMP(rise(needed, limit), limit / 100 * MIN_PERCENT, limit / 100 * USUAL_PERCENT);
}

/* `percent` scales the threshold. */
static bool is_past(const struct watch_options *options, const struct target *target,
                    uint64_t percent)
{
    const struct room *room = &target->keeper->room;
    if (options->threshold_bytes)
        return target->rss_bytes >= options->threshold_bytes / 100 * percent;
    if (!room->limit)
        return false;
    uint64_t level = options->threshold_percent ? room->limit / 100 * options->threshold_percent
                                                : level_for_snapshot(target, room->limit);
    level = level / 100 * percent;
    /* What else runs on the machine is no reason to look at this process. */
    if (!room->is_group_limit)
        return target->rss_bytes >= level;
    return rise(room->bytes, room->limit) >= level &&
           (target->rss_bytes >= level / LARGE_PART ||
            target->rss_bytes >= target->first_rss_bytes + level / GROWN_PART);
}

bool threshold_is_newly_passed(const struct watch_options *options, struct target *target)
{
    if (target->passed_at && clock_monotonic() >= target->passed_at + REARM_TIME &&
        !is_past(options, target, REARM_PERCENT))
        target->passed_at = 0;
    return !target->passed_at && is_past(options, target, 100);
}
