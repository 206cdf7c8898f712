/*
 * A new high only raises a number. Each tally saves what it held at that high when it next changes,
 * so all of this takes constant time, and the tables are right whenever the process is killed.
 */
#include "agent/buffers/peak.h"

#include "agent/tracers/tracer.h"

uint32_t tally_of_row(uint32_t row)
{
    uint32_t known = ATOMIC_LOAD(row_at(row)->tally);
    if (known)
        return known;
    uint32_t index =
        take_budgeted(&shared()->buffers.tallies_used, 1, (uint32_t)BUFFERS.tallies.capacity,
                      sizeof(struct buffer_tally), PRIORITY_SHADOW);
    if (!index)
        return 0;
    buffer_tally_at(index)->row = row;
    return ATOMIC_SWAP_IF(row_at(row)->tally, &known, index) ? index : known;
}

static struct buffer_totals *totals_of_window(void)
{
    struct buffer_totals *totals = &shared()->buffers;
    uint32_t epoch = shared()->window.epoch;
    if (UNLIKELY(totals->epoch != epoch)) {
        totals->live = totals->peak = totals->peak_at = totals->unfollowed = 0;
        ATOMIC_STORE(totals->epoch, epoch);
    }
    return totals;
}

static bool is_of_this_window(const struct buffer_tally *tally)
{
    uint32_t row = ATOMIC_LOAD(tally->row);
    return row < GEOMETRY.tables[TABLE_ROWS].capacity &&
           row_at(row)->epoch == shared()->window.epoch;
}

/* Returns the new total. */
static int64_t change_live(struct buffer_totals *totals, struct buffer_tally *tally, int64_t change)
{
    uint32_t highs = ATOMIC_LOAD(totals->highs);
    if (tally->highs != highs) {
        tally->at_peak = tally->live;
        ATOMIC_STORE(tally->highs, highs);
    }
    ATOMIC_ADD(tally->live, change);
    return (int64_t)ATOMIC_ADD(totals->live, change) + change;
}

void buffer_follow(uint64_t address, struct block_sample sample)
{
    if (!sample.weight || block_sample_is_stale(sample))
        return;
    struct buffer_tally *tally = buffer_tally_at(sample.tally);
    if (sample.tally && !is_of_this_window(tally))
        return;
    struct buffer_totals *totals = totals_of_window();
    if (!sample.tally || !block_table_add(&BUFFERS.blocks, &totals->blocks_used, PRIORITY_SHADOW,
                                          address, address, &sample)) {
        ATOMIC_ADD(totals->unfollowed, sample.weight);
        return;
    }
    int64_t live = change_live(totals, tally, (int64_t)sample.weight);
    if (live <= (int64_t)totals->peak)
        return;
    totals->peak = (uint64_t)live;
    ATOMIC_ADD(totals->highs, 1);
    if (tracing(TRACER_PEAK_CLOCK))
        totals->peak_at = trace_clock_of(TRACE_CLOCK_REALTIME);
}

struct block_sample buffer_release(uint64_t address)
{
    struct block_sample taken = block_table_take(&BUFFERS.blocks, address);
    struct buffer_tally *tally = buffer_tally_at(taken.tally);
    if (taken.weight && is_of_this_window(tally))
        change_live(totals_of_window(), tally, -(int64_t)taken.weight);
    else
        taken.weight = 0;
    return taken;
}
