#include "leaks/native_log.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/numbers.h"
#include "tables/native.h"

/* When there are this many periods, neighbours are joined, so a wait of days takes no more room. */
#define MAX_PERIODS 32
#define FIRST_PERIOD MILLISECONDS(100)
#define MAX_BYTES (1ULL << 44)

struct period {
    uint64_t start;
    GArray *lows; /* uint64_t by tally; one that is missing had held nothing */
};

struct native_log {
    struct table_source source;
    GArray *periods;
    uint64_t period_length;
    uint64_t polled_at;
    GArray *first; /* uint64_t by tally: what it held at the first poll */
    GArray *latest;
    GArray *fallen;
    uint64_t interval;
};

static void period_clear(void *item)
{
    g_array_unref(((struct period *)item)->lows);
}

static uint64_t bytes_at(const GArray *bytes, guint tally)
{
    return bytes && tally < bytes->len ? g_array_index(bytes, uint64_t, tally) : 0;
}

/* A reset ends the following of blocks, so a tally from before it holds nothing. */
static struct error *read_tallies(const struct table_source *source, struct native_copy *copy)
{
    struct agent_shared header;
    TRY(tables_read_header(source, &header));
    TRY(native_copy_tallies(source, copy));
    for (guint i = 0; i < copy->tallies->len; i++) {
        struct native_tally *tally = &g_array_index(copy->tallies, struct native_tally, i);
        if (!i || tally->epoch != header.window.epoch)
            *tally = (struct native_tally){0};
    }
    return NULL;
}

static uint64_t held_by(const struct native_tally *tally)
{
    uint64_t followed = rise(tally->untracked, tally->allocated);
    return MIN(rise(tally->released, followed), MAX_BYTES);
}

static void lower(GArray *lows, const GArray *bytes)
{
    for (guint i = 0; i < lows->len; i++)
        g_array_index(lows, uint64_t, i) = MIN(bytes_at(lows, i), bytes_at(bytes, i));
}

static void join_periods(struct native_log *log)
{
    for (guint i = 0; i + 1 < log->periods->len; i++) {
        const struct period *period = &g_array_index(log->periods, struct period, i);
        lower(period->lows, period[1].lows);
        g_array_remove_index(log->periods, i + 1);
    }
    log->period_length *= 2;
}

static void add_poll(struct native_log *log)
{
    GArray *periods = log->periods;
    if (periods->len) {
        const struct period *last = &g_array_index(periods, struct period, periods->len - 1);
        if (log->polled_at - last->start < log->period_length) {
            lower(last->lows, log->latest);
            return;
        }
    }
    if (periods->len == MAX_PERIODS)
        join_periods(log);
    struct period period = {log->polled_at, g_array_copy(log->latest)};
    g_array_append_val(periods, period);
}

void native_log_poll(struct native_log *log)
{
    struct native_copy copy = {0};
    if (log_if_error(read_tallies(&log->source, &copy), "reading the native samples")) {
        log->interval = MAX(log->interval, copy.header.interval);
        log->polled_at = clock_since_boot();
        g_array_set_size(log->latest, copy.tallies->len);
        g_array_set_size(log->fallen, copy.tallies->len);
        for (guint i = 0; i < copy.tallies->len; i++) {
            uint64_t held = held_by(&g_array_index(copy.tallies, struct native_tally, i));
            g_array_index(log->fallen, uint64_t, i) += rise(held, bytes_at(log->latest, i));
            g_array_index(log->latest, uint64_t, i) = held;
        }
        if (!log->first)
            log->first = g_array_copy(log->latest);
        add_poll(log);
    }
    native_copy_clear(&copy);
}

struct native_log *native_log_create(const struct table_source *source)
{
    struct native_log *log = g_new0(struct native_log, 1);
    log->source = *source;
    log->periods = g_array_new(FALSE, FALSE, sizeof(struct period));
    g_array_set_clear_func(log->periods, period_clear);
    log->period_length = FIRST_PERIOD;
    log->latest = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    log->fallen = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    native_log_poll(log);
    return log;
}

void native_log_destroy(struct native_log *log)
{
    g_array_unref(log->periods);
    g_array_unref(log->latest);
    g_array_unref(log->fallen);
    g_clear_pointer(&log->first, g_array_unref);
    g_free(log);
}

uint64_t native_log_interval(const struct native_log *log)
{
    return log->interval;
}

static void find_lows(const struct native_log *log, guint tally, struct native_course *course)
{
    const struct period *periods = (const void *)log->periods->data;
    uint64_t base = bytes_at(log->first, tally);
    uint64_t length = log->polled_at - periods[0].start + 1;
    bool is_known[NATIVE_PARTS] = {0};
    for (guint i = 0; i < log->periods->len; i++) {
        uint64_t part = (periods[i].start - periods[0].start) * NATIVE_PARTS / length;
        uint64_t low = rise(base, bytes_at(periods[i].lows, tally));
        course->lows[part] = is_known[part] ? MIN(course->lows[part], low) : low;
        is_known[part] = true;
    }
    /* Nothing is polled during a snapshot, which can take a whole part. */
    for (int part = NATIVE_PARTS - 2; part > 0; part--) {
        if (!is_known[part])
            course->lows[part] = (course->lows[part - 1] + course->lows[part + 1]) / 2;
    }
}

GArray *native_log_courses(const struct native_log *log)
{
    GArray *courses = g_array_new(FALSE, FALSE, sizeof(struct native_course));
    struct native_copy now = {0};
    bool is_read = log_if_error(read_tallies(&log->source, &now), "reading the native samples");
    for (guint i = 1; is_read && i < MIN(now.tallies->len, log->latest->len); i++) {
        const struct native_tally *tally = &g_array_index(now.tallies, struct native_tally, i);
        uint64_t base = bytes_at(log->first, i);
        struct native_course course = {
            .held = rise(base, MIN(bytes_at(log->latest, i), held_by(tally))),
            .fallen = bytes_at(log->fallen, i),
            .allocated = MIN(tally->allocated, MAX_BYTES),
            .stack = tally->stack};
        find_lows(log, i, &course);
        if (course.allocated)
            g_array_append_val(courses, course);
    }
    native_copy_clear(&now);
    return courses;
}
