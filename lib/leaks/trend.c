#include "leaks/trend.h"

#include "base/clock.h"
#include "base/numbers.h"

#define PARTS 4
#define MIN_INCREASES 3
#define MIN_LINEAR_INCREASES 10
/* A pause in the growth is its end if it is longer than all three of these. */
#define MIN_LEVEL_TIME SECONDS(3)
#define MIN_LEVEL_SHARE 0.12
#define MIN_LEVEL_GAPS 3
/* Below this share of its usual rate of work, the process is idle, which proves nothing. */
#define IDLE_SHARE 0.1
/* A cache that gains less than this share of its first rate has all but filled. */
#define SATURATED_SHARE 0.2
/* With fewer falls than this, they may be a cycle's rather than jitter. */
#define MIN_JITTER_FALLS 6
#define HIGH_TURNOVER 0.75

static double work_rate(const struct trend_point *from, const struct trend_point *to)
{
    return to->at > from->at ? (double)(to->work - from->work) / (double)(to->at - from->at) : 0;
}

static int compare_rates(const void *left, const void *right)
{
    return COMPARE(*(const double *)left, *(const double *)right);
}

/* The median rate of the steps in which the process worked, so that no burst decides it. */
static double usual_work_rate(const struct trend_point *points, size_t count)
{
    g_autoptr(GArray) rates = g_array_new(FALSE, FALSE, sizeof(double));
    for (size_t i = 1; i < count; i++) {
        double rate = work_rate(&points[i - 1], &points[i]);
        if (rate > 0)
            g_array_append_val(rates, rate);
    }
    g_array_sort(rates, compare_rates);
    return rates->len ? g_array_index(rates, double, (rates->len - 1) / 2) : 0;
}

/* The time from the point before to this one, or 0 if the process was idle then. */
static uint64_t busy_time_before(const struct trend_point *point, double usual_rate)
{
    double rate = work_rate(point - 1, point);
    return rate > 0 && rate >= usual_rate * IDLE_SHARE ? point->at - point[-1].at : 0;
}

/* For how long after `points[from]` the process was at work. */
static uint64_t busy_time_after(const struct trend_point *points, size_t count, size_t from)
{
    double usual = usual_work_rate(points, count);
    uint64_t busy = 0;
    for (size_t i = from + 1; i < count; i++)
        busy += busy_time_before(&points[i], usual);
    return busy;
}

struct shape {
    size_t increases;
    size_t last_increase;
    uint64_t longest_gap; /* between two increases */
    int64_t highest;
    int64_t range;
    int64_t largest_fall;
    /* In each quarter of the work. */
    int64_t lows[PARTS];
    int64_t gains[PARTS];
    size_t increases_in[PARTS];
};

static struct shape shape_of(const struct trend_point *points, size_t count)
{
    struct shape shape = {.lows = {INT64_MAX, INT64_MAX, INT64_MAX, INT64_MAX}};
    int64_t lowest = points[0].size;
    int64_t highest = lowest;
    uint64_t busy = busy_time_after(points, count, 0);
    double usual = usual_work_rate(points, count);
    uint64_t so_far = 0;
    for (size_t i = 1; i < count; i++) {
        size_t part = MIN(so_far * PARTS / MAX(busy, 1), PARTS - 1);
        so_far += busy_time_before(&points[i], usual);
        int64_t change = points[i].size - points[i - 1].size;
        lowest = MIN(lowest, points[i].size);
        highest = MAX(highest, points[i].size);
        shape.largest_fall = MAX(shape.largest_fall, highest - points[i].size);
        shape.lows[part] = MIN(shape.lows[part], MIN(points[i - 1].size, points[i].size));
        shape.gains[part] += change;
        if (change <= 0)
            continue;
        if (shape.increases++)
            shape.longest_gap =
                MAX(shape.longest_gap, points[i].at - points[shape.last_increase].at);
        shape.last_increase = i;
        shape.increases_in[part]++;
    }
    shape.highest = highest;
    shape.range = highest - lowest;
    return shape;
}

/* A queue that falls behind is drained in part, but each low is above the one before. */
static bool lows_rise(const struct shape *shape)
{
    for (int part = 1; part < PARTS; part++) {
        if (shape->lows[part] == INT64_MAX || shape->lows[part] <= shape->lows[part - 1])
            return false;
    }
    return shape->lows[PARTS - 1] - shape->lows[1] > shape->largest_fall / 2;
}

static bool is_saturating(const struct shape *shape)
{
    /* With few increases, so small a last quarter could be chance. */
    return shape->increases_in[0] >= MIN_LINEAR_INCREASES && shape->gains[1] < shape->gains[0] &&
           shape->gains[2] <= shape->gains[1] &&
           (double)shape->gains[PARTS - 1] < (double)shape->gains[0] * SATURATED_SHARE &&
           (double)shape->gains[PARTS - 1] <= (double)shape->gains[1] * 2 * SATURATED_SHARE;
}

static bool lasts_long_enough(const struct trend_point *points, size_t count, size_t from)
{
    uint64_t level = busy_time_after(points, count, from);
    return level >= MIN_LEVEL_TIME &&
           (double)level >= (double)busy_time_after(points, count, 0) * MIN_LEVEL_SHARE;
}

static double mean_size(const struct trend_point *points, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += (double)points[i].size;
    return sum / (double)count;
}

/* A cache whose entries expire follows the load up and down, so it never stands quite still. */
static bool hovers(const struct trend_point *points, size_t count, const struct shape *shape)
{
    size_t full = 0;
    while (points[full].size < shape->highest - shape->largest_fall)
        full++;
    size_t falls = 0;
    for (size_t i = full + 1; i < count; i++)
        falls += points[i].size < points[i - 1].size;
    if (!full || falls < MIN_JITTER_FALLS || !lasts_long_enough(points, count, full))
        return false;
    size_t half = (count - full) / 2;
    double drift = mean_size(points + count - half, half) - mean_size(points + full, half);
    double filling = (double)(points[full].size - points[0].size) / (double)full;
    return drift / (double)half < filling * SATURATED_SHARE;
}

static bool is_linear(const struct shape *shape)
{
    for (int part = 0; part < PARTS; part++) {
        if (shape->gains[part] * 2 * PARTS < shape->range)
            return false;
    }
    return shape->increases >= MIN_LINEAR_INCREASES &&
           shape->gains[PARTS - 1] * 2 >= shape->gains[0];
}

struct trend_verdict trend_of_lengths(const struct trend_point *points, size_t count)
{
    if (count < 2)
        return (struct trend_verdict){TREND_UNCLEAR, false};
    struct shape shape = shape_of(points, count);
    uint64_t window = points[count - 1].at - points[0].at;
    /* The lengths are from just before a store, so one entry more or less means nothing. */
    bool falls = shape.largest_fall > 1 && shape.largest_fall * 5 >= shape.range;
    if (falls && window >= MIN_LEVEL_TIME)
        return (struct trend_verdict){lows_rise(&shape) ? TREND_RISING : TREND_CYCLIC, false};

    uint64_t level = busy_time_after(points, count, shape.last_increase);
    bool has_stopped = shape.increases && lasts_long_enough(points, count, shape.last_increase) &&
                       level >= MIN_LEVEL_GAPS * shape.longest_gap;
    /* After a single increase, the next may simply not be due yet. */
    if (has_stopped && (shape.increases > 1 || level * 3 >= window * 2))
        return (struct trend_verdict){TREND_LEVELLED, false};
    if (is_saturating(&shape) || hovers(points, count, &shape))
        return (struct trend_verdict){TREND_LEVELLED, false};
    if (falls || shape.increases < MIN_INCREASES)
        return (struct trend_verdict){TREND_UNCLEAR, false};
    /* It stopped when the work did: a leak with no load, or a cache whose hits allocate nothing. */
    uint64_t still = points[count - 1].at - points[shape.last_increase].at;
    bool is_idle =
        still >= MAX(MAX(MIN_LEVEL_TIME, window / 3), MIN_LEVEL_GAPS * shape.longest_gap);
    return (struct trend_verdict){is_idle ? TREND_UNCLEAR : TREND_RISING, is_linear(&shape)};
}

struct trend_verdict trend_of_snapshots(const struct trend_point *points, size_t count,
                                        double turnover)
{
    if (count < 3)
        return (struct trend_verdict){TREND_UNCLEAR, false};
    const struct trend_point *last = &points[count - 1];
    int64_t highest = 0;
    bool falls = false;
    bool all_alike = true;
    size_t increases = 0;
    for (size_t i = 1; i < count; i++) {
        double gain = (double)(points[i].size - points[i - 1].size);
        double due = (double)last->size * (double)(points[i].at - points[i - 1].at) /
                     (double)(last->at - points[0].at);
        highest = MAX(highest, points[i].size);
        falls |= points[i].size * 4 < highest * 3;
        increases += gain >= due * SATURATED_SHARE;
        all_alike &= gain >= due * 0.6;
    }
    if (falls || turnover >= HIGH_TURNOVER)
        return (struct trend_verdict){TREND_CYCLIC, false};

    const struct trend_point *before = last - 1;
    double lately = (double)(last->size - before->size) / (double)(last->at - before->at);
    double earlier = (double)before->size / (double)(before->at - points[0].at);
    /* The first steps can hold the work of loading code, so the least busy one is the measure. */
    double usual = work_rate(&points[0], &points[1]);
    for (size_t i = 2; i < count - 1; i++)
        usual = MIN(usual, work_rate(&points[i - 1], &points[i]));
    bool was_busy = last->work > before->work && work_rate(before, last) >= usual * IDLE_SHARE;
    if (was_busy && lately < earlier * SATURATED_SHARE && last->at - before->at >= MIN_LEVEL_TIME)
        return (struct trend_verdict){TREND_LEVELLED, false};
    if (increases < MIN(count - 1, MIN_INCREASES))
        return (struct trend_verdict){TREND_UNCLEAR, false};
    return (struct trend_verdict){TREND_RISING, all_alike && count > MIN_INCREASES};
}

struct trend_verdict trend_weigh(const struct trend_evidence *evidence)
{
    if (evidence->renewal == RENEWAL_BEGUN_ANEW)
        return (struct trend_verdict){TREND_CYCLIC, false};
    /* Lengths follow one object, and so say nothing of those that had its name before. */
    bool has_lengths = evidence->has_lengths && evidence->renewal == RENEWAL_NONE;
    struct trend_verdict verdict = has_lengths ? evidence->by_lengths : evidence->by_snapshots;
    if (has_lengths && (verdict.trend == TREND_CYCLIC || verdict.trend == TREND_RISING))
        return verdict;

    /* A holder whose length stands still leaks all the same if its entries grow. */
    if (evidence->entry_growth == ENTRIES_GROWING)
        return (struct trend_verdict){TREND_RISING, evidence->by_snapshots.is_linear};
    if (evidence->entry_growth == ENTRIES_UNMEASURED && has_lengths &&
        verdict.trend == TREND_LEVELLED)
        return (struct trend_verdict){TREND_UNCLEAR, false};
    return verdict;
}
