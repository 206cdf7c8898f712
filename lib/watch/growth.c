#include "watch/growth.h"

#include <string.h>

#include "base/clock.h"

#define PERIOD SECONDS(3)
/* A step is 1/8 of the gain that counts, and lasting growth takes at least four steps. */
#define STEPS_IN_GAIN 8
#define MIN_STEPS 4
/* A warm-up slows down. It is one if its later half is this many times slower than the earlier. */
#define WARM_UP_SLOWING 3

static double rate_between(struct rss_point from, struct rss_point to)
{
    return ((double)to.rss_bytes - (double)from.rss_bytes) * SECONDS(1) /
           (double)MAX(to.at - from.at, 1);
}

static void add_floor(struct growth *growth, struct rss_point floor, uint64_t step_bytes)
{
    struct rss_point *steps = growth->steps;
    /* Memory that was given back was no lasting growth. */
    while (growth->step_count &&
           floor.rss_bytes + step_bytes <= steps[growth->step_count - 1].rss_bytes)
        growth->step_count--;
    if (growth->step_count &&
        floor.rss_bytes < steps[growth->step_count - 1].rss_bytes + step_bytes)
        return;
    if (growth->step_count == MAX_GROWTH_STEPS)
        memmove(steps, steps + 1, --growth->step_count * sizeof(*steps));
    steps[growth->step_count++] = floor;
}

void growth_add(struct growth *growth, struct rss_point reading, uint64_t gain)
{
    struct rss_point *period = &growth->period;
    if (!period->rss_bytes)
        *period = reading;
    period->rss_bytes = MIN(period->rss_bytes, reading.rss_bytes);
    if (reading.at < period->at + PERIOD)
        return;
    struct rss_point floor = {reading.at, period->rss_bytes};
    double rate = rate_between((struct rss_point){period->at, growth->last_floor}, floor);
    growth->recent_rate = growth->last_floor ? (uint64_t)MAX(rate, 0) : 0;
    growth->last_floor = floor.rss_bytes;
    add_floor(growth, floor, gain / STEPS_IN_GAIN);
    *period = reading;
}

uint64_t growth_lasting_rate(const struct growth *growth, uint64_t gain)
{
    if (growth->step_count <= MIN_STEPS)
        return 0;
    const struct rss_point *last = &growth->steps[growth->step_count - 1];
    const struct rss_point *first = last - MIN_STEPS;
    while (first > growth->steps && last->rss_bytes - first->rss_bytes < gain)
        first--;
    const struct rss_point *middle = first + (last - first) / 2;
    double later = rate_between(*middle, *last);
    /* Growth that has stopped since would show an analysis nothing. */
    bool has_stopped = growth->period.at - last->at > last->at - middle->at;
    if (last->rss_bytes - first->rss_bytes < gain || has_stopped ||
        later * WARM_UP_SLOWING < rate_between(*first, *middle))
        return 0;
    return (uint64_t)MAX(later, 1);
}

void growth_forget(struct growth *growth)
{
    growth->step_count = 0;
}
