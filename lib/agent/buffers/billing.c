#include "agent/buffers/billing.h"

#include "agent/buffers/owners.h"
#include "agent/buffers/peak.h"
#include "agent/core/lanes.h"
#include "agent/core/sites.h"
#include "agent/core/stacks.h"
#include "agent/ruby/gvl.h"

_Static_assert(LARGE_BUFFER_SIZE <= BUFFER_SAMPLE_INTERVAL / 2, "a small buffer has one point");

/* A thread that may not read objects gets LANE_SHARED, and its buffers no line. */
static struct buffer_site enter_site(void)
{
    uint64_t context = running_context();
    bool has_gvl = control.learned.frame_access == ACCESS_DIRECT
                       ? context && may_read_objects(context)
                       : may_call_ruby();
    if (!has_gvl)
        return (struct buffer_site){.lane = LANE_SHARED};
    context = readable_context();
    /* Ruby's API would follow a stale pc. */
    if (!context && VM.jit == JIT_IN_RUST)
        return (struct buffer_site){.lane = LANE_SHARED};
    return (struct buffer_site){.lane = enter_lane(KIND_BUFFER, context), .context = context};
}

/*
 * The gaps between points are random, so that no period in the application lines up with them, but
 * near their mean, which steadies the estimates.
 */
bool countdown_passes_point(uint64_t *countdown, uint32_t lane, uint64_t growth)
{
    struct lane *state = &scratch()->lanes[lane];
    uint64_t until = ATOMIC_LOAD(*countdown);
    if (!until)
        until = lane_draw(state, BUFFER_SAMPLE_INTERVAL);
    bool passes = growth >= until;
    if (passes)
        until += BUFFER_SAMPLE_INTERVAL / 2 + lane_draw(state, BUFFER_SAMPLE_INTERVAL);
    *countdown = until - growth;
    return passes;
}

static bool passes_point(uint32_t lane, uint64_t growth)
{
    if (lane != LANE_SHARED)
        return countdown_passes_point(&scratch()->lanes[lane].until_sample, lane, growth);
    return ATOMIC_ADD(scratch()->laneless_bytes, growth) % BUFFER_SAMPLE_INTERVAL + growth >=
           BUFFER_SAMPLE_INTERVAL;
}

static uint32_t row_without_line(void)
{
    struct agent_row row = {.site = intern_frame(&(struct agent_frame){0}),
                            .class_name = intern_text(BUFFER_CLASS_NAME),
                            .epoch = shared()->window.epoch,
                            .lane = LANE_SHARED};
    return row.site && row.class_name ? intern_row(&row) : 0;
}

static uint32_t plain_row_like(uint32_t index)
{
    struct agent_row row = *row_at(index);
    if (!row.stack && !row.is_exact)
        return index;
    row.stack = 0;
    row.is_exact = row.is_thinned = false;
    return intern_row(&row);
}

/* The row without a stack for a buffer here, or 0. Sets `is_at_latest`. */
static uint32_t find_plain_row(struct buffer_site *site, uint64_t old_block)
{
    if (site->lane == LANE_SHARED)
        return row_without_line();
    VALUE owner = control.sample > 1 ? owner_among_latest(site, old_block) : 0;
    if (owner)
        return owner_row_here(site, owner);
    const struct lane *lane = &scratch()->lanes[site->lane];
    uint64_t context = site->context, frame = context ? nearest_ruby_frame(context) : 0;
    bool knows_latest = lane->latest_position && lane->generation == cache_generation();
    site->is_at_latest = knows_latest && frame && is_at_latest_object(site->lane, context, frame);
    if (site->is_at_latest)
        return lane->latest_row;

    /* Instance variables count with their object, as they do where its slot has room for them. */
    VALUE self = frame && control.sample <= 1 ? owner_of_variables(context) : 0;
    uint32_t own_row = self ? recorded_row(self, site->lane) : 0;
    if (own_row)
        return plain_row_like(own_row);

    bool missed;
    uint32_t row = find_row(site->lane, context, KIND_BUFFER, 0, &missed);
    site->is_at_latest = !frame && row && knows_latest && lane->latest_position &&
                         row_at(lane->latest_row)->site == row_at(row)->site;
    return site->is_at_latest ? lane->latest_row : row;
}

static uint32_t take_stack(const struct buffer_site *site)
{
    if (!control.stacks)
        return 0;
    if (site->lane == LANE_SHARED || naming_takes_lock())
        return STACK_LOST;
    if (!site->context)
        return stack_from_api(site->lane);
    return stack_from_frames(site->lane, site->context,
                             site->is_at_latest ? T_OBJECT : KIND_BUFFER);
}

/* Gives the row the class of the buffer's owner, who gets the same stack. */
static void name_after_owner(const struct buffer_site *site, const struct buffer_request *request,
                             uint32_t stack, struct agent_row *row)
{
    VALUE owner = owner_of_large_buffer(site, request);
    uint32_t own_row = owner ? owner_adopt(site, owner, stack) : 0;
    if (owner && !own_row)
        return;
    uint32_t class_name = own_row ? row_at(own_row)->class_name : intern_text(BUFFER_CLASS_NAME);
    if (class_name) {
        row->class_name = class_name;
        row->slot_size = row_at(own_row)->slot_size;
    }
}

static uint32_t find_exact_row(const struct buffer_site *site, const struct buffer_request *request,
                               const struct bill *bill)
{
    struct agent_row row = *row_at(bill->row);
    uint32_t stack = take_stack(site);
    if (request->size >= LARGE_BUFFER_SIZE && site->lane != LANE_SHARED &&
        !tables_were_emptied(bill->wipes))
        name_after_owner(site, request, stack, &row);
    return tables_were_emptied(bill->wipes) ? 0 : intern_exact_row(row, stack);
}

struct bill bill_prepare(struct buffer_request request)
{
    struct bill bill = {.recording_id = control.recording_id, .wipes = ATOMIC_LOAD(control.wipes)};
    struct buffer_site site = enter_site();
    bill.lane = site.lane;
    bool is_large = request.size >= LARGE_BUFFER_SIZE;
    if (is_large || request.has_point || passes_point(site.lane, request.growth))
        bill.weight = is_large ? request.growth : BUFFER_SAMPLE_INTERVAL;
    /* Under --sample, the samples are all that is known of small buffers. */
    bool is_sampling = control.sample > 1;
    bill.bytes = is_sampling ? bill.weight : request.growth;
    if (bill.bytes)
        bill.row = find_plain_row(&site, request.old_block);

    bool is_exact = is_large || is_sampling || control.stacks == 1;
    if (bill.row && (bill.weight || is_exact) && !tables_were_emptied(bill.wipes)) {
        uint32_t exact = find_exact_row(&site, &request, &bill);
        bill.tally = exact && bill.weight ? tally_of_row(exact) : 0;
        bill.is_sample = !is_exact;
        if (is_exact && (exact || is_sampling))
            bill.row = exact;
    }
    lane_leave(site.lane);
    return bill;
}

bool bill_settle(const struct bill *bill)
{
    if (!control.gate || control.recording_id != bill->recording_id ||
        tables_were_emptied(bill->wipes))
        return false;
    if (bill->bytes && !bill->row)
        ATOMIC_ADD(shared()->totals.dropped_bytes, bill->bytes);
    else if (bill->bytes)
        ATOMIC_ADD(sums_at(bill->row)->buffer_bytes, bill->bytes);
    if (bill->is_sample && bill->tally)
        ATOMIC_ADD(buffer_tally_at(bill->tally)->sampled, bill->weight);
    return true;
}
