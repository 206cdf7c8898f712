/*
 * The watch guesses what the recorded code holds: what it held at the last count, and whatever the
 * RSS has gained since. A count is due when that guess is well above the peak. While memory is
 * rising, counts are far apart, and the last is made when the rise ends. If that one comes after a
 * GC or the process's death, the one before it is extended by an estimate.
 */
#include "keeper/peak_watch.h"

#include <inttypes.h>

#include "base/cpu_budget.h"
#include "base/log.h"
#include "base/numbers.h"
#include "process/memory.h"
#include "process/room.h"
#include "process/rss_meter.h"
#include "recording/peak_file.h"
#include "recording/rss_log.h"

#define RISING_INTERVAL MILLISECONDS(5)
#define USUAL_INTERVAL MILLISECONDS(50)
#define BEGINNING_INTERVAL MILLISECONDS(20) /* of a rise */
/* Memory is rising while it gains this much in this time. A longer pause ends the rise. */
#define RISE_BYTES (512U << 10)
#define RISE_TIMEOUT MILLISECONDS(30)
#define MAX_PAUSE_IN_RISE MILLISECONDS(250)
#define STEEP_RISE_BYTES MEBIBYTES(8)

/* A count takes time in proportion to the RSS, so the gain that is worth one is a part of that. */
#define PART_WHILE_RISING 3
#define PART_AFTER_STEEP_RISE 64
#define PART_AFTER_SLOW_RISE 16
#define MIN_GAIN MEBIBYTES(1)
#define MIN_PART_OF_PEAK 24
#define PART_THAT_RAISES_DOUBT 8
/* For this long after a new high, the program is taken to go on as it did up to that count. */
#define TREND_TIMEOUT MILLISECONDS(1500)
#define MAX_TREND_BYTES 256 /* for an object; larger buffers are the agent's to follow */

/* In the long run, counts take one part in this many of a CPU. A spike may borrow a few ahead. */
#define DUTY 200
#define MIN_CREDIT MILLISECONDS(50)
#define CREDIT_WHILE_RISING 4 /* in counts */
#define CREDIT_AFTER_SLOW_RISE 6
#define CREDIT_AFTER_STEEP_RISE 16
#define CREDIT_FOR_THE_REST 24
/* A count that takes less memory than this needs no look at the room. */
#define SMALL_COUNT_BYTES MEBIBYTES(1)
#define BYTES_FOR_A_ROW 128
#define MAX_ROWS_KEPT 65536

struct signs {
    struct rss_reading rss;
    uint64_t seen;
    uint64_t gc_count;
    uint64_t buffer_bytes; /* not yet freed */
};

struct peak_watch {
    struct live *live;
    struct rss_meter *meter;
    struct rss_log *log;
    struct agent_shared header;
    struct signs now;
    uint64_t previous_gc_count; /* at the reading before that */
    uint64_t seen_at_gc;        /* when the last GC was noticed */

    /* Of the last count. */
    struct signs counted;
    struct allocations *allocated; /* just before it, or NULL if there was none */
    uint64_t counted_bytes;
    uint64_t survivor_bytes;
    uint64_t cost;
    uint64_t trend_until;
    uint64_t trend_bytes; /* gained for each object allocated since the count before */
    bool trend_spans_gc;
    bool is_in_doubt; /* it may have missed much, which no guess would show */

    uint64_t high; /* the highest guess since then */
    struct rss_reading high_rss;
    uint64_t gc_count_before_high;
    bool high_is_estimated;
    uint64_t rise_began; /* since boot */
    uint64_t rise_bytes;
    uint64_t step_guess; /* when the rise last gained RISE_BYTES */
    uint64_t step_time;

    uint64_t min_gain;
    struct cpu_budget budget;
    bool is_saved;
};

static uint64_t read_gc_count(const struct live *live)
{
    const struct pointer_path *path = &live->area.control.config.vm.gc_count;
    uint64_t base;
    if (!process_follow_path(live->process, path, &base) || !base)
        return 0;
    return process_word(live->process, base + (uint64_t)path->offsets[path->loads]);
}

static void log_reading(struct peak_watch *watch, struct rss_reading reading)
{
    rss_log_add(watch->log, (struct rss_point){reading.since_boot, reading.resident});
}

static void start_from_nothing(struct peak_watch *watch)
{
    /* A prune changes the epoch too, but takes the peak along. */
    if (watch->live->peak && !peak_is_of(watch->live->peak, &watch->header.window))
        g_clear_pointer(&watch->live->peak, peak_destroy);
    g_clear_pointer(&watch->allocated, allocations_destroy);
    watch->counted = watch->now;
    watch->seen_at_gc = watch->now.seen;
    watch->counted_bytes = watch->survivor_bytes = watch->high = 0;
    watch->step_guess = watch->rise_bytes = watch->budget.paid_until = watch->trend_until = 0;
    watch->is_saved = true;
}

/* No guess covers what a new window gained before it was noticed. */
static bool is_noticed_late(const struct peak_watch *watch)
{
    uint64_t objects = rise(watch->header.window.seen_before, watch->now.seen);
    return objects * USUAL_SLOT_SIZE + watch->now.buffer_bytes >=
           MAX(watch->now.rss.resident / PART_AFTER_STEEP_RISE, watch->min_gain);
}

/* False if the process has gone. After an exec, the RSS would be another program's. */
static bool read_signs(struct peak_watch *watch)
{
    uint32_t epoch = watch->header.window.epoch;
    struct signs signs = {.rss = rss_meter_read(watch->meter),
                          .gc_count = read_gc_count(watch->live)};
    if (!signs.rss.resident || live_state(watch->live) != LIVE_RECORDING ||
        !succeeded(tables_read_header(&watch->live->source, &watch->header)))
        return false;
    signs.seen = tables_seen(&watch->header);
    const struct buffer_totals *buffers = &watch->header.buffers;
    if (buffers->epoch == watch->header.window.epoch)
        signs.buffer_bytes = MIN(buffers->live, signs.rss.resident);
    if (signs.gc_count != watch->now.gc_count)
        watch->seen_at_gc = signs.seen;
    bool is_first = !watch->now.rss.resident;
    watch->previous_gc_count = watch->now.gc_count;
    watch->now = signs;
    log_reading(watch, signs.rss);
    if (is_first || watch->header.window.epoch != epoch) {
        start_from_nothing(watch);
        watch->is_in_doubt = !is_first && is_noticed_late(watch);
    }
    return true;
}

static uint64_t guess_by_rss(const struct peak_watch *watch, struct rss_reading reading)
{
    return rise(watch->counted.rss.anonymous, watch->counted_bytes + reading.anonymous);
}

static uint64_t guess_by_objects(const struct peak_watch *watch)
{
    const struct signs *now = &watch->now;
    uint64_t since_count = rise(watch->counted.seen, now->seen);
    bool has_collected = now->gc_count != watch->counted.gc_count;
    if (now->rss.since_boot < watch->trend_until && (!has_collected || watch->trend_spans_gc))
        return watch->counted_bytes + since_count * watch->trend_bytes;

    /* Every object that was made since the last GC still has its slot. */
    uint64_t young = rise(watch->seen_at_gc, now->seen) * USUAL_SLOT_SIZE;
    if (!now->gc_count || young < now->rss.resident / PEAK_PART_IN_FREE_SLOTS)
        return 0;
    return has_collected ? watch->survivor_bytes + young
                         : watch->counted_bytes + since_count * USUAL_SLOT_SIZE;
}

/* Buffers that refill malloc's free space raise no RSS, and show that objects outlived a GC. */
static uint64_t guess_by_buffers(const struct peak_watch *watch)
{
    uint64_t gain = rise(watch->counted.buffer_bytes, watch->now.buffer_bytes);
    uint64_t guess = watch->counted_bytes + gain;
    /* Garbage comes and goes below the peak, and must not keep the keeper polling. */
    bool is_news = gain >= watch->now.rss.resident / PART_AFTER_SLOW_RISE &&
                   guess > peak_bytes(watch->live->peak);
    return is_news ? guess : 0;
}

static uint64_t present_guess(const struct peak_watch *watch)
{
    uint64_t in_free_space = MAX(guess_by_objects(watch), guess_by_buffers(watch));
    return MAX(guess_by_rss(watch, watch->now.rss), in_free_space);
}

static bool is_rising(const struct peak_watch *watch)
{
    return watch->rise_bytes && watch->now.rss.since_boot < watch->step_time + RISE_TIMEOUT;
}

static void note_guess(struct peak_watch *watch, uint64_t guess, struct rss_reading reading)
{
    if (guess > watch->high) {
        watch->high = guess;
        watch->high_rss = reading;
        watch->gc_count_before_high = watch->previous_gc_count;
        watch->high_is_estimated = false;
    }
    if (guess >= watch->step_guess + RISE_BYTES) {
        if (!watch->rise_bytes)
            watch->rise_began = reading.since_boot;
        watch->rise_bytes += guess - watch->step_guess;
        watch->step_guess = guess;
        watch->step_time = reading.since_boot;
    } else if (!is_rising(watch)) {
        watch->step_guess = guess;
    }
}

static bool is_worth_a_count(const struct peak_watch *watch, uint64_t guess, uint64_t part)
{
    uint64_t peak = peak_bytes(watch->live->peak);
    uint64_t gain = rise(peak, guess);
    return gain >= MAX(watch->counted.rss.resident / part, watch->min_gain) &&
           gain >= peak / MIN_PART_OF_PEAK;
}

static bool has_credit(const struct peak_watch *watch, uint64_t counts)
{
    return cpu_budget_debt(&watch->budget) <= MIN_CREDIT + counts * watch->cost;
}

bool peak_watch_spend(struct peak_watch *watch, uint64_t cpu_time)
{
    if (!has_credit(watch, CREDIT_FOR_THE_REST))
        return false;
    cpu_budget_charge(&watch->budget, cpu_time);
    return true;
}

static uint64_t memory_needed(const struct peak_watch *watch)
{
    return (uint64_t)watch->header.used[TABLE_ROWS] * BYTES_FOR_A_ROW;
}

/* The keeper may share the memory limit that the target is about to reach. */
static bool has_room(const struct peak_watch *watch)
{
    uint64_t needed = memory_needed(watch);
    return needed < SMALL_COUNT_BYTES || process_room(NULL).bytes > 2 * needed;
}

/* Takes `peak`, which may be NULL. */
static void offer(struct peak_watch *watch, struct peak *peak)
{
    struct peak **best = &watch->live->peak;
    if (peak && peak_supersedes(peak, *best)) {
        g_clear_pointer(best, peak_destroy);
        *best = peak;
        watch->is_saved = false;
    } else if (peak) {
        peak_destroy(peak);
    }
}

static uint64_t survivor_bytes(const struct census *census, uint32_t sample)
{
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < census->row_capacity; i++)
        bytes += census->rows[i].survivor_bytes;
    return bytes * sample;
}

static void note_trend(struct peak_watch *watch, uint64_t bytes)
{
    uint64_t objects = rise(watch->counted.seen, watch->now.seen);
    uint64_t gain = rise(watch->counted_bytes, bytes);
    /* It takes a large gain to begin a trend, and only a new high to continue one. */
    bool has_trend = watch->now.rss.since_boot < watch->trend_until;
    uint64_t needed = has_trend ? MIN_GAIN : watch->now.rss.resident / PART_AFTER_SLOW_RISE;
    bool is_high = bytes >= peak_bytes(watch->live->peak) + needed;
    watch->trend_until = is_high && objects ? clock_since_boot() + TREND_TIMEOUT : 0;
    watch->trend_bytes = MIN(gain / MAX(objects, 1), MAX_TREND_BYTES);
    watch->trend_spans_gc = watch->now.gc_count != watch->counted.gc_count;
}

/* Gives NULL if no count could be made, or it has no bytes. */
static struct peak *count(struct peak_watch *watch)
{
    struct live *live = watch->live;
    uint64_t cpu_before = clock_cpu_used();
    SCOPED(allocations) before = allocations_read(&live->source);
    bool is_counted = live_count_retained(live);
    SCOPED(allocations) after = is_counted && before ? allocations_read(&live->source) : NULL;
    struct peak *peak = after ? peak_of_census(live->census, after) : NULL;
    watch->cost = clock_cpu_used() - cpu_before;
    if (!is_counted && live_state(live) != LIVE_RECORDING)
        return NULL;

    watch->step_guess = rise(present_guess(watch), watch->step_guess + peak_bytes(peak));
    /* The count has some of what was allocated while it was made. */
    struct agent_shared header;
    if (succeeded(tables_read_header(&live->source, &header)))
        watch->now.seen += rise(watch->now.seen, tables_seen(&header)) / 2;
    note_trend(watch, peak_bytes(peak));
    watch->counted = watch->now;
    watch->high = watch->counted_bytes = peak_bytes(peak);
    g_clear_pointer(&watch->allocated, allocations_destroy);
    if (!peak)
        return NULL;
    /* With many rows this is large, so it is kept only while an estimate is likely. */
    if (watch->header.used[TABLE_ROWS] <= MAX_ROWS_KEPT || watch->trend_until || watch->rise_bytes)
        watch->allocated = g_steal_pointer(&before);
    watch->survivor_bytes =
        MIN(survivor_bytes(live->census, watch->header.session.sample), peak->facts.bytes);
    peak->facts.rss_bytes = live->rss_bytes;
    return peak;
}

/* Slow growth long after a count may have any cause, and needs no estimate. */
static bool can_estimate(const struct peak_watch *watch)
{
    return watch->rise_bytes >= STEEP_RISE_BYTES || watch->high_rss.since_boot < watch->trend_until;
}

/* NULL unless the highest guess is a new peak that no count has seen. */
static struct peak *estimate_high(struct peak_watch *watch)
{
    const struct live *live = watch->live;
    if (watch->high_is_estimated || !watch->allocated ||
        !is_worth_a_count(watch, watch->high, PART_AFTER_STEEP_RISE) || !has_room(watch))
        return NULL;
    watch->high_is_estimated = true;
    SCOPED(allocations) now = allocations_read(&live->source);
    struct peak_growth growth = {
        .census = live->census,
        .before = watch->allocated,
        .now = now,
        .bytes = watch->high - watch->counted_bytes,
        .census_is_fresh =
            watch->high_rss.since_boot < watch->trend_until ||
            (watch->rise_bytes && watch->counted.rss.since_boot >= watch->rise_began)};
    struct peak *peak = now ? peak_estimate(&growth) : NULL;
    if (peak) {
        peak->facts.since_boot = watch->high_rss.since_boot;
        peak->facts.rss_bytes = watch->high_rss.resident;
    }
    return peak;
}

/* Whether a count that has just ended saw all that was there at the high. */
static bool nothing_went_since_high(const struct peak_watch *watch)
{
    struct agent_shared header;
    uint64_t gc_count = watch->gc_count_before_high;
    return gc_count && gc_count == read_gc_count(watch->live) &&
           succeeded(tables_read_header(&watch->live->source, &header)) &&
           header.buffers.live + MIN_GAIN >= header.buffers.peak;
}

void peak_watch_count(struct peak_watch *watch)
{
    read_signs(watch);
    note_guess(watch, present_guess(watch), watch->now.rss);
    /* A GC may have come since the high, or may come during the count. */
    struct peak *estimate = can_estimate(watch) ? estimate_high(watch) : NULL;
    struct peak *counted = count(watch);
    if (counted && estimate && nothing_went_since_high(watch))
        g_clear_pointer(&estimate, peak_destroy);
    offer(watch, counted);
    offer(watch, estimate);
}

void peak_watch_begin_work(struct peak_watch *watch)
{
    rss_meter_start(watch->meter);
}

void peak_watch_end_work(struct peak_watch *watch)
{
    size_t count;
    const struct rss_reading *readings = rss_meter_stop(watch->meter, &count);
    bool is_same_program = live_state(watch->live) != LIVE_GONE;
    for (size_t i = 0; i < count; i++) {
        /* Once the program has gone, lower readings are of its death or of its successor. */
        if (readings[i].since_boot <= watch->now.rss.since_boot ||
            (!is_same_program && readings[i].resident < watch->now.rss.resident))
            continue;
        watch->now.rss = readings[i];
        log_reading(watch, readings[i]);
        note_guess(watch, guess_by_rss(watch, readings[i]), readings[i]);
    }
}

static void count_new_high(struct peak_watch *watch)
{
    uint64_t cpu_before = clock_cpu_used();
    uint64_t guess = watch->high;
    uint64_t earlier_peak = peak_bytes(watch->live->peak);
    peak_watch_begin_work(watch);
    peak_watch_count(watch);
    peak_watch_end_work(watch);
    /* A count misses a buffer that realloc() is moving, and the RSS does not rise for it again. */
    watch->is_in_doubt = watch->counted_bytes > earlier_peak &&
                         watch->counted_bytes < guess - guess / PART_THAT_RAISES_DOUBT;
    cpu_budget_charge(&watch->budget, clock_cpu_used() - cpu_before);
    log_debug("counted %" PRIu64 " KiB in %" PRIu64 " ms, where up to %" PRIu64 " were expected",
              watch->counted_bytes >> 10, watch->cost / MILLISECONDS(1), guess >> 10);
}

static void settle(struct peak_watch *watch)
{
    /* On a busy machine a spike comes in pieces, each of which follows a new high. */
    bool is_steep =
        watch->rise_bytes >= STEEP_RISE_BYTES || watch->now.rss.since_boot < watch->trend_until;
    uint64_t part = is_steep ? PART_AFTER_STEEP_RISE : PART_AFTER_SLOW_RISE;
    if ((watch->is_in_doubt || is_worth_a_count(watch, present_guess(watch), part)) &&
        has_credit(watch, is_steep ? CREDIT_AFTER_STEEP_RISE : CREDIT_AFTER_SLOW_RISE) &&
        has_room(watch)) {
        count_new_high(watch);
    } else if (can_estimate(watch) && has_credit(watch, CREDIT_FOR_THE_REST)) {
        uint64_t cpu_before = clock_cpu_used();
        offer(watch, estimate_high(watch));
        cpu_budget_charge(&watch->budget, clock_cpu_used() - cpu_before);
    }
    if (watch->now.rss.since_boot <= watch->step_time + MAX_PAUSE_IN_RISE)
        return;
    watch->rise_bytes = 0;
    /* A high that got neither a count nor an estimate may have been the true peak. */
    struct peak *peak = watch->live->peak;
    if (peak && !peak->facts.is_estimate && !watch->high_is_estimated &&
        is_worth_a_count(watch, watch->high, part)) {
        peak->facts.is_estimate = true;
        watch->is_saved = false;
    }
}

static void save(struct peak_watch *watch)
{
    if (!watch->is_saved && watch->live->peak)
        log_if_error(peak_file_save(watch->live->source.id, watch->live->peak), "saving the peak");
    watch->is_saved = true;
}

uint64_t peak_watch_poll(struct peak_watch *watch)
{
    if (!read_signs(watch))
        return live_state(watch->live) == LIVE_RECORDING ? USUAL_INTERVAL : 0;
    note_guess(watch, present_guess(watch), watch->now.rss);
    /* A census of this Ruby would have no bytes. */
    if (watch->live->census && !watch->live->census->has_bytes)
        return USUAL_INTERVAL;
    if (!is_rising(watch))
        settle(watch);
    else if (is_worth_a_count(watch, present_guess(watch), PART_WHILE_RISING) &&
             has_credit(watch, CREDIT_WHILE_RISING) && has_room(watch))
        count_new_high(watch);

    save(watch);
    if (!is_rising(watch))
        return USUAL_INTERVAL;
    return watch->rise_bytes >= STEEP_RISE_BYTES ? RISING_INTERVAL : BEGINNING_INTERVAL;
}

void peak_watch_set_min_gain(struct peak_watch *watch, uint64_t bytes)
{
    watch->min_gain = bytes;
}

struct rss_point peak_watch_rss(const struct peak_watch *watch)
{
    return (struct rss_point){watch->now.rss.since_boot, watch->now.rss.resident};
}

uint64_t peak_watch_rise(const struct peak_watch *watch)
{
    return is_rising(watch) ? watch->rise_bytes : 0;
}

void peak_watch_finish(struct peak_watch *watch)
{
    rss_log_flush(watch->log);
    offer(watch, estimate_high(watch));
}

struct peak_watch *peak_watch_create(struct live *live)
{
    struct peak_watch *watch = g_new0(struct peak_watch, 1);
    watch->live = live;
    watch->min_gain = MIN_GAIN;
    watch->budget.duty = DUTY;
    watch->meter = rss_meter_create(live->process);
    watch->log = rss_log_create(live->source.id);
    live->rss = rss_log_points(watch->log);
    read_signs(watch);
    return watch;
}

void peak_watch_destroy(struct peak_watch *watch)
{
    watch->live->rss = NULL;
    g_clear_pointer(&watch->allocated, allocations_destroy);
    rss_log_destroy(watch->log);
    rss_meter_destroy(watch->meter);
    g_free(watch);
}
