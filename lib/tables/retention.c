#include "tables/retention.h"

struct retention retention_in_window(const struct retention *given,
                                     const struct agent_window *window)
{
    struct retention kept = given ? *given : (struct retention){0};
    if (kept.census && !census_is_of(kept.census, window))
        kept.census = NULL;
    if (kept.peak && !peak_is_of(kept.peak, window))
        kept.peak = NULL;
    return kept;
}

void retention_fill_row(const struct retention *retention, uint32_t index, struct profile_row *row)
{
    struct row_count count = census_row(retention->census, index);
    row->retained = MIN(count.retained, row->allocated);
    row->survivors = MIN(count.survivors, row->retained);
    if (retention->census && retention->census->has_bytes) {
        row->retained_bytes = count.bytes;
        row->survivor_bytes = MIN(count.survivor_bytes, count.bytes);
    }
    row->peak_bytes = peak_row(retention->peak, index);
}

static void fill_dropped(const struct retention *retention, struct process_profile *profile)
{
    struct profile_row dropped = {.allocated = profile->dropped};
    retention_fill_row(retention, 0, &dropped);
    profile->dropped_retained = dropped.retained;
    profile->dropped_survivors = dropped.survivors;
    profile->dropped_retained_bytes = dropped.retained_bytes;
    profile->dropped_survivor_bytes = dropped.survivor_bytes;
    profile->dropped_peak_bytes = dropped.peak_bytes;
}

static uint64_t time_in(const struct process_profile *profile, const struct agent_window *window,
                        uint64_t since_boot)
{
    return MIN(since_boot - window->started_since_boot, profile->duration);
}

void retention_fill_profile(const struct retention *retention, const struct agent_window *window,
                            struct process_profile *profile)
{
    const struct census *census = retention->census;
    const struct peak *peak = retention->peak;
    fill_dropped(retention, profile);
    bool is_empty = !profile->rows->len && !profile->dropped;
    profile->retained_known = census || is_empty;
    profile->retained_at =
        census ? time_in(profile, window, census->taken_since_boot) : profile->duration;
    profile->after_gc = census && census->after_gc;
    profile->has_retained_bytes = census ? census->has_bytes : is_empty;
    profile->has_survivors = census ? census->has_survivors : is_empty;
    if (peak)
        profile->peak =
            (struct profile_peak){.known = true,
                                  .is_estimate = peak->facts.is_estimate,
                                  .at = time_in(profile, window, peak->facts.since_boot),
                                  .rss_bytes = peak->facts.rss_bytes,
                                  .garbage_bytes = peak->facts.garbage_bytes};
}
