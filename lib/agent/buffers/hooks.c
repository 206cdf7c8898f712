/*
 * The hooks on the VM's own calls to malloc(), calloc(), realloc() and free(); see abi/buffers.h.
 * They run under the rules in tracers/tracer.h.
 */
#include "agent/buffers/billing.h"
#include "agent/buffers/peak.h"
#include "agent/buffers/transient.h"
#include "agent/core/entries.h"
#include "agent/core/sites.h"
#include "agent/ruby/gvl.h"
#include "agent/tracers/threads.h"

static ALWAYS_INLINE uint64_t call_target(const struct binding *binding, uint64_t first,
                                          uint64_t second)
{
    return ((uint64_t(*)(uint64_t, uint64_t))binding->target)(first, second);
}

/* Whether the VM allocates for its own upkeep. With several Ractors, the GC may be another's. */
static ALWAYS_INLINE bool is_upkeep(void)
{
    return (during_gc() && !shared()->parallel) || transient_heap_is_evacuating();
}

static ALWAYS_INLINE uint32_t known_row(const struct lane *lane, uint64_t context)
{
    uint64_t frame = nearest_ruby_frame(context);
    if (UNLIKELY(!frame || lane->generation != cache_generation()))
        return 0;
    if (is_at_latest_object(0, context, frame))
        return lane->latest_row;
    uint32_t row = cache_find_next_site(site_key(context, frame, KIND_BUFFER, 0));
    /* Without the GVL, the entry can be reused between its key and its value, which has flags. */
    return row < GEOMETRY.tables[TABLE_ROWS].capacity ? row : 0;
}

/*
 * The fast path, for the first Ractor's small buffers at known lines. It reads only the thread's
 * own frames and calls no function of Ruby's that needs the GVL, so it does not ask who has that.
 */
static ALWAYS_INLINE bool bill_at_known_site(uint64_t growth)
{
    uint64_t context = running_context_inline();
    struct lane *lane = &scratch()->lanes[0];
    uint64_t until_sample = lane->until_sample;
    if (UNLIKELY(!context || lane->owner != current_ractor(context) || growth >= until_sample))
        return false;
    if (control.sample <= 1) {
        uint32_t row = known_row(lane, context);
        if (UNLIKELY(!row || control.stacks == 1))
            return false;
        sums_at(row)->buffer_bytes += growth;
    }
    lane->until_sample = until_sample - growth;
    return true;
}

static NOINLINE bool bill_in_any_layout(uint64_t growth)
{
    if (!bill_at_known_site(growth))
        return false;
    thread_add_bytes(growth);
    return true;
}

/* False if the slow path has to deal with it. */
static ALWAYS_INLINE bool bill_quickly(uint64_t size, uint64_t growth)
{
    if (UNLIKELY(size >= LARGE_BUFFER_SIZE || !control.fast))
        return false;
    if (UNLIKELY(!growth || is_upkeep()))
        return true;
    if (UNLIKELY(control.fast != FAST_USUAL_LAYOUT))
        return bill_in_any_layout(growth);
    ASSUME(layout_is_usual());
    return bill_at_known_site(growth);
}

/*
 * Under a high --sample, all threads and the VM's upkeep share one countdown, which the import
 * stubs count down too. Only the buffer that ends it is looked at, and if that is upkeep it is left
 * out, which keeps the estimates unbiased.
 */
static ALWAYS_INLINE bool uses_one_countdown(uint64_t size)
{
    return control.skips_unsampled && size < LARGE_BUFFER_SIZE;
}

static bool counts_down_to_point(uint64_t growth)
{
    return countdown_passes_point(&control.until_buffer_sample, 0, growth);
}

static bool is_counted(void)
{
    return (!VM.ready_flag || word_at(VM.ready_flag)) &&
           control.learned.quiet_thread != arch_thread_pointer() && !is_upkeep();
}

static ALWAYS_INLINE void note_block(uint32_t lane, uint64_t block, uint64_t size)
{
    scratch()->lanes[lane].latest_block = block;
    scratch()->lanes[lane].latest_block_size = (uint32_t)size;
    /* If it is still followed, it was freed by a call that no hook saw, as an extension's is. */
    if (buffer_may_be_followed(block))
        buffer_release(block);
}

/* What a followed block stands for once it has this size, without any growth. */
static uint64_t weight_after(const struct block_sample *old, uint64_t size)
{
    enum {
        STEPS = 256
    };
    if (size >= old->size)
        return old->weight;
    /* The sizes are divided first, so that the product cannot overflow. */
    return old->weight == old->size ? size : old->weight * (size * STEPS / old->size) / STEPS;
}

/* `old` is what was followed of the block that realloc() replaces. */
static NOINLINE uint64_t allocate_slowly(const struct binding *binding, uint64_t first,
                                         uint64_t second, const struct buffer_request *request,
                                         const struct block_sample *old)
{
    struct bill bill = {
        .recording_id = control.recording_id, .wipes = control.wipes, .lane = LANE_SHARED};
    bool is_billed = request->growth && is_counted();
    if (is_billed)
        bill = bill_prepare(*request);
    uint64_t block = call_target(binding, first, second);
    if (!block && request->size && old && control.gate && control.recording_id == bill.recording_id)
        buffer_follow(request->old_block, *old);
    if (block && old && old->weight && block_sample_is_stale(*old) && control.gate &&
        control.recording_id == bill.recording_id)
        /* Its tally has gone, so it is only noted as not followed. */
        buffer_follow(block, (struct block_sample){.wipes = control.wipes, .weight = old->weight});
    if (!block || !bill_settle(&bill))
        return block;
    thread_add_bytes(is_billed ? request->growth : 0);
    note_block(bill.lane, block, request->size);

    struct block_sample sample = {bill.tally, bill.wipes, request->size, bill.weight};
    uint64_t old_size = request->size - request->growth;
    if (bill.weight && request->size >= LARGE_BUFFER_SIZE && old_size < LARGE_BUFFER_SIZE) {
        /* From now on it stands for itself alone. */
        sample.weight = request->size;
    } else if (old && old->weight && !block_sample_is_stale(*old)) {
        sample.tally = bill.weight ? bill.tally : old->tally;
        sample.weight += weight_after(old, request->size);
    }
    buffer_follow(block, sample);
    return block;
}

static ALWAYS_INLINE uint64_t allocate(const struct binding *binding, uint64_t first,
                                       uint64_t second, struct buffer_request request)
{
    bool is_billed;
    if (uses_one_countdown(request.size)) {
        request.has_point = counts_down_to_point(request.growth);
        is_billed = !request.has_point;
    } else {
        is_billed = bill_quickly(request.size, request.growth);
    }
    if (UNLIKELY(!is_billed)) {
        struct buffer_request copy = request;
        return allocate_slowly(binding, first, second, &copy, NULL);
    }
    uint64_t block = call_target(binding, first, second);
    if (LIKELY(control.gate))
        note_block(0, block, request.size);
    return block;
}

static HOT NOINLINE uint64_t allocate_new(uint64_t first, uint64_t second,
                                          const struct binding *binding, uint64_t size)
{
    return allocate(binding, first, second,
                    (struct buffer_request){.size = size, .growth = size - transient_paid(size)});
}

/* What was asked for if that is still known, else what malloc() gave, which is a little more. */
static uint64_t size_of_block(const struct binding *binding, uint64_t block)
{
    uint64_t usable = block ? ((uint64_t(*)(uint64_t))binding->helpers[0])(block) : 0;
    const struct lane *lane = &scratch()->lanes[0];
    uint64_t latest =
        control.gate && lane->latest_block == block ? lane->latest_block_size : usable;
    /* The address may have been given out again, to a call that was not noted. */
    return usable - latest <= usable / 4 + 32 ? latest : usable;
}

static NOINLINE uint64_t reallocate(uint64_t block, uint64_t size, const struct binding *binding)
{
    struct block_sample old = {0};
    if (buffer_may_be_followed(block))
        old = buffer_release(block);
    uint64_t old_size = old.size ? old.size : size_of_block(binding, block);
    struct buffer_request request = {
        .size = size, .growth = size > old_size ? size - old_size : 0, .old_block = block};
    return old.weight ? allocate_slowly(binding, block, size, &request, &old)
                      : allocate(binding, block, size, request);
}

static NOINLINE uint64_t free_followed(uint64_t block, const struct binding *binding)
{
    buffer_release(block);
    return call_target(binding, block, 0);
}

/* If the stub's countdown ended on this call, the point must not pass on to the next buffer. */
static NOINLINE uint64_t allocate_uncounted(uint64_t first, uint64_t second,
                                            const struct binding *binding, uint64_t size)
{
    if (uses_one_countdown(size))
        counts_down_to_point(size);
    return call_target(binding, first, second);
}

HOT uint64_t agent_buffer_call(uint64_t first, uint64_t second, const struct binding *binding,
                               uint64_t return_address)
{
    if (UNLIKELY(!tracing(TRACER_BUFFERS)))
        return call_target(binding, first, second);
    if (binding->import == IMPORT_free)
        return buffer_may_be_followed(first) ? free_followed(first, binding)
                                             : call_target(binding, first, 0);
    bool is_vm = memory_range_has(control.buffers.callers, return_address);
    if (binding->import == IMPORT_realloc)
        return LIKELY(is_vm) ? reallocate(first, second, binding)
                             : call_target(binding, first, second);
    uint64_t size = first;
    if (binding->import == IMPORT_calloc) {
        if (__builtin_mul_overflow(first, second, &size))
            return call_target(binding, first, second);
        is_vm &= !memory_range_has(control.buffers.page_allocator, return_address);
    }
    return LIKELY(is_vm) ? allocate_new(first, second, binding, size)
                         : allocate_uncounted(first, second, binding, size);
}
