#include "tables/buffers.h"

#include "base/clock.h"
#include "base/numbers.h"

/* Above this, a counter was overwritten, or read between two threads' changes to it. */
#define MAX_BYTES (1ULL << 56)

static uint64_t plausible(uint64_t bytes)
{
    return bytes < MAX_BYTES ? bytes : 0;
}

struct buffers_peak buffers_peak(const struct agent_shared *header)
{
    const struct buffer_totals *totals = &header->buffers;
    const struct agent_window *window = &header->window;
    if (totals->epoch != window->epoch)
        return (struct buffers_peak){0};
    /* The wall clock may have been set meanwhile. */
    uint64_t at = rise(window->started_at, totals->peak_at);
    return (struct buffers_peak){.bytes = plausible(totals->peak),
                                 .live = plausible(totals->live),
                                 .at = MIN(at, clock_since_boot() - window->started_since_boot),
                                 .has_time = totals->peak_at != 0,
                                 .is_partial = totals->unfollowed != 0};
}

struct error *buffers_read(const struct table_source *source, struct buffers_copy *copy)
{
    struct trace_array tallies = tables_geometry(source).buffers.tallies;
    TRY(tables_read(source, source->offset + offsetof(struct agent_shared, buffers), &copy->totals,
                    sizeof(copy->totals)));
    if (copy->totals.tallies_used >= tallies.capacity)
        return tables_damaged_error();
    copy->tallies = g_array_new(FALSE, FALSE, sizeof(struct buffer_tally));
    g_array_set_size(copy->tallies, copy->totals.tallies_used + 1);
    return tables_read(source, tallies.start, copy->tallies->data,
                       copy->tallies->len * sizeof(struct buffer_tally));
}

void buffers_copy_clear(struct buffers_copy *copy)
{
    g_clear_pointer(&copy->tallies, g_array_unref);
}

struct row_bytes buffers_of_row(const struct buffers_copy *copy, uint32_t index,
                                const struct agent_row *row, struct row_sums sums)
{
    struct row_bytes bytes = {.allocated = plausible(sums.allocated * row->slot_size) +
                                           plausible(sums.buffer_bytes)};
    if (!row->is_exact || !row->tally || row->tally >= copy->tallies->len)
        return bytes;
    const struct buffer_tally *tally =
        &g_array_index(copy->tallies, struct buffer_tally, row->tally);
    if (tally->row != index)
        return bytes;
    /* The tally was read after the totals, so it may have seen later highs. */
    bool changed_since = (int32_t)(tally->highs - copy->totals.highs) >= 0;
    bytes.live = plausible(tally->live);
    bytes.at_peak = changed_since ? plausible(tally->at_peak) : bytes.live;
    bytes.sampled = plausible(tally->sampled);
    return bytes;
}
