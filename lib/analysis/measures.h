/* The figures of a row, a moment or a whole profile, and what each is called. */
#pragma once

#include "analysis/choices.h"
#include "analysis/counts.h"
#include "profile/profile.h"

/* The members of a struct that has every figure, both by name and by enum report_sort. */
#define MEASURED_COUNTS                                                                            \
    union {                                                                                        \
        struct {                                                                                   \
            uint64_t allocated, retained, retained_bytes, allocated_bytes, survivors,              \
                survivor_bytes, peak_bytes;                                                        \
        };                                                                                         \
        uint64_t counts[SORT_COUNT];                                                               \
    }

struct measure_kind {
    const char *key;   /* in YAML and JSON */
    const char *title; /* "Allocated bytes" */
    const char *noun;  /* "allocated bytes" */
    bool is_bytes;
};
extern const struct measure_kind measure_kinds[SORT_COUNT];

/* The order in which people see them: bytes first. */
extern const enum report_sort measures_in_order[SORT_COUNT];

static inline bool process_has_measure(const struct process_profile *process,
                                       enum report_sort measure)
{
    bool has_sizes = process->has_retained_bytes || process->after_gc;
    switch (measure) {
    case SORT_ALLOCATED:
        break;
    case SORT_RETAINED:
        return process->retained_known;
    case SORT_BYTES:
        return process->retained_known && has_sizes;
    case SORT_ALLOCATED_BYTES:
        return process->has_allocated_bytes;
    case SORT_SURVIVORS:
        return process->retained_known && process->has_survivors;
    case SORT_SURVIVOR_BYTES:
        return process->retained_known && process->has_survivors && has_sizes;
    case SORT_PEAK:
        return process->peak.known;
    }
    return true;
}

/* Adds those of the row's figures that the process has. */
void counts_add_row(uint64_t *counts, const struct process_profile *process,
                    const struct profile_row *row, uint32_t weight);
/* Adds the figures of the objects that had no room for a row. */
void counts_add_dropped(uint64_t *counts, const struct process_profile *process);
void counts_add(uint64_t *counts, const uint64_t *more);
bool counts_are_zero(const uint64_t *counts);
/* The larger comes first. Ties go by the counts of objects. */
int counts_compare(const uint64_t *a, const uint64_t *b, enum report_sort sort);
