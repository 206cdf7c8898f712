#include "report/totals.h"

#include "report/counts.h"

struct totals totals_of_process(const struct process_profile *process)
{
    struct totals totals = {
        .seen = process->seen,
        .vm_allocated = process->vm_checked ? process->vm_allocated : 0,
        .agent_bytes = process->agent_bytes,
        .pause = process->pause,
        .retained_at = process->retained_at,
        .sampled = process->sample > 1,
        .stacks_sampled = process->stacks > 1,
        .vm_checked = process->vm_checked,
        .retained_known = process->retained_known,
        .bytes_known = process->retained_known && process->bytes_known,
        .has_stacks = process->stacks > 0,
    };
    count_add(&totals.dropped, process->dropped, process->sample);
    count_add(&totals.untracked, process->untracked, process->sample);
    count_add(&totals.allocated, process->dropped, process->sample);
    count_add(&totals.retained, process->dropped_retained, process->sample);
    count_add(&totals.retained_bytes, process->dropped_retained_bytes, process->sample);
    for (guint i = 0; i < process->rows->len; i++) {
        const struct profile_row *row = &g_array_index(process->rows, struct profile_row, i);
        count_add(&totals.allocated, row->allocated, process->sample);
        count_add(&totals.retained, row->retained, process->sample);
        count_add(&totals.retained_bytes, row->retained_bytes, process->sample);
    }
    return totals;
}

struct totals totals_of_profile(const struct profile *profile)
{
    struct totals sum = {0};
    bool lacks_check = false, lacks_retained = false, lacks_bytes = false, lacks_stacks = false;
    for (guint i = 0; i < profile->processes->len; i++) {
        struct totals one = totals_of_process(profile->processes->pdata[i]);
        sum.allocated = count_sum(sum.allocated, one.allocated);
        sum.retained = count_sum(sum.retained, one.retained);
        sum.retained_bytes = count_sum(sum.retained_bytes, one.retained_bytes);
        sum.dropped = count_sum(sum.dropped, one.dropped);
        sum.untracked = count_sum(sum.untracked, one.untracked);
        sum.seen = count_sum(sum.seen, one.seen);
        sum.vm_allocated = count_sum(sum.vm_allocated, one.vm_allocated);
        sum.agent_bytes = count_sum(sum.agent_bytes, one.agent_bytes);
        sum.pause = MAX(sum.pause, one.pause);
        if (!sum.retained_known)
            sum.retained_at = one.retained_at;
        sum.sampled |= one.sampled;
        sum.stacks_sampled |= one.stacks_sampled;
        sum.vm_checked |= one.vm_checked;
        sum.retained_known |= one.retained_known;
        sum.bytes_known |= one.bytes_known;
        sum.has_stacks |= one.has_stacks;

        if (one.seen > 0 || one.allocated > 0) {
            lacks_check |= !one.vm_checked;
            lacks_retained |= !one.retained_known;
            lacks_bytes |= !one.bytes_known;
            lacks_stacks |= !one.has_stacks;
        }
    }
    sum.vm_checked &= !lacks_check;
    sum.retained_known &= !lacks_retained;
    sum.bytes_known &= !lacks_bytes;
    sum.has_stacks &= !lacks_stacks;
    return sum;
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
