#include "analysis/measures.h"

const char *const sort_names[] = {
    [SORT_ALLOCATED] = "allocated", [SORT_RETAINED] = "retained",
    [SORT_BYTES] = "bytes",         [SORT_ALLOCATED_BYTES] = "allocated-bytes",
    [SORT_SURVIVORS] = "survivors", [SORT_SURVIVOR_BYTES] = "survivor-bytes",
    [SORT_PEAK] = "peak",           NULL,
};

const struct measure_kind measure_kinds[SORT_COUNT] = {
    [SORT_ALLOCATED] = {"allocated", "Allocated objects", "allocated objects", false},
    [SORT_RETAINED] = {"retained", "Retained objects", "retained objects", false},
    [SORT_BYTES] = {"retained_bytes", "Retained bytes", "retained bytes", true},
    [SORT_ALLOCATED_BYTES] = {"allocated_bytes", "Allocated bytes", "allocated bytes", true},
    [SORT_SURVIVORS] = {"survivors", "Survivors", "survivors", false},
    [SORT_SURVIVOR_BYTES] = {"survivor_bytes", "Survivor bytes", "survivor bytes", true},
    [SORT_PEAK] = {"peak_bytes", "Bytes at the peak", "bytes at the peak", true},
};

const enum report_sort measures_in_order[SORT_COUNT] = {
    SORT_ALLOCATED_BYTES, SORT_BYTES,    SORT_SURVIVOR_BYTES, SORT_PEAK,
    SORT_ALLOCATED,       SORT_RETAINED, SORT_SURVIVORS,
};

void counts_add_row(uint64_t *counts, const struct process_profile *process,
                    const struct profile_row *row, uint32_t weight)
{
    const uint64_t raw[SORT_COUNT] = {
        [SORT_ALLOCATED] = row->allocated,  [SORT_RETAINED] = row->retained,
        [SORT_BYTES] = row->retained_bytes, [SORT_ALLOCATED_BYTES] = row->allocated_bytes,
        [SORT_SURVIVORS] = row->survivors,  [SORT_SURVIVOR_BYTES] = row->survivor_bytes,
        [SORT_PEAK] = row->peak_bytes,
    };
    for (enum report_sort measure = 0; measure < SORT_COUNT; measure++) {
        if (raw[measure] && process_has_measure(process, measure))
            count_add(&counts[measure], raw[measure], weight);
    }
}

void counts_add_dropped(uint64_t *counts, const struct process_profile *process)
{
    const struct profile_row sampled = {
        .allocated = process->dropped,
        .retained = process->dropped_retained,
        .survivors = process->dropped_survivors,
        .retained_bytes = process->dropped_retained_bytes,
        .survivor_bytes = process->dropped_survivor_bytes,
        .peak_bytes = process->dropped_peak_bytes,
    };
    const struct profile_row scaled = {.allocated_bytes = process->dropped_allocated_bytes};
    counts_add_row(counts, process, &sampled, process->sample);
    counts_add_row(counts, process, &scaled, 1);
}

void counts_add(uint64_t *counts, const uint64_t *more)
{
    for (int measure = 0; measure < SORT_COUNT; measure++)
        counts[measure] = count_sum(counts[measure], more[measure]);
}

bool counts_are_zero(const uint64_t *counts)
{
    uint64_t any = 0;
    for (int measure = 0; measure < SORT_COUNT; measure++)
        any |= counts[measure];
    return !any;
}

int counts_compare(const uint64_t *a, const uint64_t *b, enum report_sort sort)
{
    const enum report_sort order[] = {sort, sort == SORT_BYTES ? SORT_RETAINED : SORT_ALLOCATED,
                                      SORT_ALLOCATED, SORT_RETAINED};
    for (size_t i = 0; i < G_N_ELEMENTS(order); i++) {
        if (a[order[i]] != b[order[i]])
            return COMPARE(b[order[i]], a[order[i]]);
    }
    return 0;
}
