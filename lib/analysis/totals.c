#include "analysis/totals.h"

#include "analysis/grouping.h"

/* In standard deviations. Chance exceeds it about once in 10^11 reports. */
#define MAX_SAMPLING_ERROR 7.0

static bool is_beyond_chance(uint64_t estimate, uint64_t seen, uint32_t sample)
{
    double due = (double)seen / sample;
    double error = (double)estimate / sample - due;
    return error * error > MAX_SAMPLING_ERROR * MAX_SAMPLING_ERROR * (due + MAX_SAMPLING_ERROR);
}

struct totals totals_of_process(const struct process_profile *process)
{
    struct totals totals = {
        .seen = process->seen,
        .vm_allocated = process->vm_checked ? process->vm_allocated : 0,
        .missed_children = count_sum(process->missed_children, process_profile_is_missing(process)),
        .agent_bytes = process->agent_bytes,
        .pause = process->pause,
        .retained_at = process->retained_at,
        .sampled = process->sample > 1,
        .stacks_sampled = process->stacks > 1,
        .vm_checked = process->vm_checked,
        .retained_known = process->retained_known,
        .after_gc = process->retained_known && process->after_gc,
        .has_stacks = process->stacks > 0,
    };
    count_add(&totals.dropped, process->dropped, process->sample);
    count_add(&totals.untracked, process->untracked, process->sample);
    for (enum report_sort measure = 0; measure < SORT_COUNT; measure++)
        totals.known[measure] = process_has_measure(process, measure);
    counts_add_dropped(totals.counts, process);
    for (guint i = 0; i < process->rows->len; i++) {
        const struct profile_row *row = &g_array_index(process->rows, struct profile_row, i);
        counts_add_row(totals.counts, process, row, row_site_weight(process, row));
        totals.stacks_thinned |= row->weighting == WEIGHTING_THINNED;
    }
    totals.counted = totals.sampled ? totals.seen : totals.allocated;
    totals.vm_differs = totals.vm_checked && totals.counted != totals.vm_allocated;
    totals.estimate_is_off =
        totals.sampled && is_beyond_chance(totals.allocated, totals.seen, process->sample);
    return totals;
}

/* Whether it has no retained count, since it exited or --gc skipped it. The others still count. */
static bool is_left_out_of_retained(const struct process_profile *process)
{
    return !process->retained_known && (process->state == STATE_EXITED || process->left_out_of_gc);
}

/* Whether a sum of processes has the figure although this one lacks it. */
static bool is_excused(const struct process_profile *process, enum report_sort measure)
{
    if (measure == SORT_PEAK && process->state == STATE_EXITED && process->has_allocated_bytes)
        return true; /* it ended before its first count */
    return measure != SORT_ALLOCATED_BYTES && is_left_out_of_retained(process);
}

static bool is_unobserved_child(const struct profile *profile, guint index)
{
    const struct process_profile *process = profile->processes->pdata[index];
    /* A profile saved before `identity` and `is_child` existed has the master first. */
    bool is_child = process->is_child || (!process->identity && index > 0);
    return profile->processes->len > 1 && is_child && process->unobserved > 0 &&
           !process_profile_is_missing(process);
}

guint profile_recorded_count(const struct profile *profile)
{
    guint count = 0;
    for (guint i = 0; i < profile->processes->len; i++)
        count += !process_profile_is_missing(profile->processes->pdata[i]);
    return count;
}

struct totals totals_of_profile(const struct profile *profile)
{
    struct totals sum = {0};
    bool lacks_check = false, lacks_gc = false, lacks_stacks = false;
    bool lacks[SORT_COUNT] = {0};
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        struct totals one = totals_of_process(process);
        sum.missed_children = count_sum(sum.missed_children, one.missed_children);
        sum.unobserved_children += is_unobserved_child(profile, i);
        if (process_profile_is_missing(process))
            continue;
        sum.counted = count_sum(sum.counted, one.counted);
        counts_add(sum.counts, one.counts);
        sum.dropped = count_sum(sum.dropped, one.dropped);
        sum.untracked = count_sum(sum.untracked, one.untracked);
        sum.seen = count_sum(sum.seen, one.seen);
        sum.vm_allocated = count_sum(sum.vm_allocated, one.vm_allocated);
        sum.agent_bytes = count_sum(sum.agent_bytes, one.agent_bytes);
        sum.pause = MAX(sum.pause, one.pause);
        if (!sum.known[SORT_RETAINED])
            sum.retained_at = one.retained_at;
        sum.sampled |= one.sampled;
        sum.stacks_sampled |= one.stacks_sampled;
        sum.stacks_thinned |= one.stacks_thinned;
        sum.vm_differs |= one.vm_differs;
        sum.estimate_is_off |= one.estimate_is_off;
        sum.vm_checked |= one.vm_checked;
        sum.after_gc |= one.after_gc;
        sum.has_stacks |= one.has_stacks;

        bool is_active = one.seen > 0 || one.allocated > 0;
        for (enum report_sort measure = 0; measure < SORT_COUNT; measure++) {
            sum.known[measure] |= one.known[measure];
            lacks[measure] |= is_active && !one.known[measure] && !is_excused(process, measure);
        }
        lacks_check |= is_active && !one.vm_checked;
        lacks_gc |= is_active && !one.after_gc && !is_left_out_of_retained(process);
        lacks_stacks |= is_active && !one.has_stacks;
    }
    for (enum report_sort measure = 0; measure < SORT_COUNT; measure++)
        sum.known[measure] &= !lacks[measure];
    sum.vm_checked &= !lacks_check;
    sum.retained_known = sum.known[SORT_RETAINED];
    sum.after_gc &= !lacks_gc;
    sum.has_stacks &= !lacks_stacks;
    return sum;
}

bool rows_are_estimates(const struct totals *totals, enum report_grouping by)
{
    return totals->sampled || (grouping_needs_stacks(by) && totals->stacks_sampled);
}

const struct process_profile *profile_highest_peak(const struct profile *profile, uint64_t *bytes)
{
    const struct process_profile *highest = NULL;
    *bytes = 0;
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        uint64_t held = totals_of_process(process).peak_bytes;
        if (process->peak.known && (!highest || held > *bytes)) {
            highest = process;
            *bytes = held;
        }
    }
    return highest;
}

struct rss_point process_highest_rss(const struct process_profile *process)
{
    struct rss_point highest = {process->peak.at, process->peak.rss_bytes};
    for (guint i = 0; i < process->rss->len; i++) {
        struct rss_point point = g_array_index(process->rss, struct rss_point, i);
        highest = point.rss_bytes > highest.rss_bytes ? point : highest;
    }
    for (guint i = 0; i < process->timeline->len; i++) {
        const struct timeline_point *point =
            &g_array_index(process->timeline, struct timeline_point, i);
        if (point->rss_bytes > highest.rss_bytes)
            highest = (struct rss_point){point->at, point->rss_bytes};
    }
    return highest;
}

uint32_t profile_interval(const struct profile *profile, bool of_stacks)
{
    uint32_t common = 0;
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        uint32_t interval = of_stacks ? process->stacks : process->sample;
        if (i > 0 && interval != common)
            return 0;
        common = interval;
    }
    return common;
}
