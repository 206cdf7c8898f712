/* Counts the calls to malloc() and its relatives, by function and by the Ruby line behind them. */
#include "agent/core/entries.h"
#include "agent/native/blocks.h"
#include "agent/native/mixed_stack.h"
#include "agent/ruby/backend.h"
#include "agent/ruby/frames.h"
#include "agent/ruby/gvl.h"
#include "agent/ruby/names.h"
#include "agent/tracers/memo.h"
#include "agent/tracers/tallies.h"

static uint32_t name_site(uint64_t frame)
{
    const char *file = current_file();
    if (!file)
        return 0;
    return tally_at_line(TALLIES_MALLOC_SITES, slice_of(file),
                         frame ? frame_line(frame, false) : current_line());
}

/* The tally of this thread's Ruby line, or 0 if that is unknown. */
static uint32_t current_site(void)
{
    struct ruby_position position;
    if (!BACKEND(find_position, &position))
        return 0;
    uint64_t key = memo_key(MEMO_MALLOC_SITE, position.place, position.code);
    uint32_t site = memo_find(key);
    if (LIKELY(site) || (position.context && !may_read_objects(position.context)))
        return site;
    site = name_site(position.frame);
    memo_store(key, site);
    return site;
}

/* Naming a frame needs the GVL, so it is done now for the malloc() calls made without it. */
void malloc_on_gvl_release(struct hooked_call *call)
{
    (void)call;
    if (tracing(TRACER_NATIVE))
        mixed_stack_name_ahead();
    if (tracing(TRACER_MALLOC))
        current_site();
}

static uint64_t usable_size(const struct hooked_call *call, uint64_t block, uint64_t otherwise)
{
    uint64_t function = call->binding->helpers[0];
    if (!block)
        return 0;
    return function ? ((uint64_t(*)(uint64_t))function)(block) : otherwise;
}

static void count(uint32_t tally, uint64_t requested, uint64_t actual)
{
    tally_add(tally, TALLY_CALLS, 1);
    tally_add(tally, TALLY_REQUESTED, requested);
    tally_add(tally, TALLY_ACTUAL, actual);
}

static NOINLINE void count_new_block(const struct hooked_call *call, uint64_t block, uint64_t size)
{
    uint64_t actual = usable_size(call, block, size);
    uint64_t requested = block ? size : 0;
    count(tally_of_function(TALLIES_MALLOC, call), requested, actual);
    uint32_t site = current_site();
    if (site)
        count(site, requested, actual);
}

/* Every new block passes here. `block` is 0 if the call failed. */
static ALWAYS_INLINE void allocated(const struct hooked_call *call, uint64_t block, uint64_t size,
                                    struct block_sample sample)
{
    if (block)
        block_allocated(block, sample);
    if (tracing(TRACER_MALLOC))
        count_new_block(call, block, size);
}

/* call_original(), for a function with no more than three arguments. It saves a few nanoseconds. */
static ALWAYS_INLINE bool call_allocator(struct hooked_call *call)
{
    uint64_t recording = control.recording_id;
    const uint64_t *arguments = call->arguments;
    const struct binding *binding = call->binding;
    call->result =
        binding->for_buffers
            ? agent_buffer_call(arguments[0], arguments[1], binding, call->return_address)
            : ((uint64_t(*)(uint64_t, uint64_t, uint64_t))binding->target)(
                  arguments[0], arguments[1], arguments[2]);
    call->made = true;
    return control.gate && control.recording_id == recording;
}

static ALWAYS_INLINE void allocate(struct hooked_call *call, uint64_t size)
{
    struct block_sample sample = native_sample(call, size);
    if (call_allocator(call))
        allocated(call, call->result, size, sample);
}

void malloc_on_malloc(struct hooked_call *call)
{
    allocate(call, call->arguments[0]);
}

void malloc_on_calloc(struct hooked_call *call)
{
    allocate(call, call->arguments[0] * call->arguments[1]);
}

void malloc_on_realloc(struct hooked_call *call)
{
    uint64_t size = call->arguments[1];
    struct block_sample sample = native_sample(call, size);
    struct block_sample old = block_take(call->arguments[0]);
    if (!call_allocator(call))
        return;
    if (!call->result && size)
        block_keep(call->arguments[0], old);
    else
        block_count_release(old);
    allocated(call, call->result, size, sample);
}

void malloc_on_memalign(struct hooked_call *call)
{
    allocate(call, call->arguments[1]);
}

void malloc_on_posix_memalign(struct hooked_call *call)
{
    struct block_sample sample = native_sample(call, call->arguments[2]);
    if (call_allocator(call))
        allocated(call, (int)call->result ? 0 : word_at(call->arguments[0]), call->arguments[2],
                  sample);
}

void malloc_on_free(struct hooked_call *call)
{
    block_count_release(block_take(call->arguments[0]));
    if (tracing(TRACER_MALLOC))
        count(tally_of_function(TALLIES_MALLOC, call), 0, usable_size(call, call->arguments[0], 0));
    if (call->binding->for_buffers)
        call_allocator(call);
}
