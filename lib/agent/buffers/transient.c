#include "agent/buffers/transient.h"

#include "agent/buffers/owners.h"
#include "agent/core/entries.h"
#include "agent/core/shadow.h"
#include "agent/core/tables.h"
#include "agent/tracers/threads.h"

/* An object grows by taking a new buffer, which counts like a realloc(). */
static uint64_t bytes_held(VALUE object)
{
    enum {
        ARRAY_CAPACITY = 24,
    };
    if (object_type(object) == T_ARRAY)
        return own_buffer(object) ? word_at(object + ARRAY_CAPACITY) * sizeof(VALUE) : 0;
    /* Where slots have sizes, the capacity is in the shape, and a buffer rarely grows. */
    if (object_type(object) != T_OBJECT || object_flags(object) & ROBJECT_EMBED ||
        control.buffers.has_sized_slots)
        return 0;
    return *(const uint32_t *)(object + sizeof(struct RBasic)) * sizeof(VALUE);
}

/* Ruby 3.1 gives a plain object its buffer inside the allocator, before any variable is set. */
static bool is_in_allocator(VALUE object)
{
    const VALUE *variables = (const VALUE *)(object + sizeof(struct RBasic));
    return VM.has_ractors && !control.buffers.has_sized_slots && object_type(object) == T_OBJECT &&
           object != shared()->lanes[0].latest_object && variables[0] == variables[1] &&
           variables[1] == variables[2] && !is_heap_object(variables[0]) &&
           !(variables[0] & RUBY_FIXNUM_FLAG);
}

/* The row is not read, which would mean waiting for it. One from before a reset does no harm. */
static ALWAYS_INLINE bool add_to_object(VALUE object, uint64_t bytes)
{
    uint32_t row = shadow_get(object);
    if (!row || row >= GEOMETRY.tables[TABLE_ROWS].capacity)
        return false;
    sums_at(row)->buffer_bytes += bytes;
    return true;
}

void transient_count_early(void)
{
    struct lane *lane = &scratch()->lanes[0];
    if (lane->early_object)
        add_to_object(lane->early_object, lane->early_bytes);
    lane->early_object = 0;
}

/*
 * The bytes go to the object's own row, and are sampled with it. This hook saves only the general
 * registers, so it calls nothing outside the agent. Once there is a second Ractor, the transient
 * heap refuses all requests.
 */
HOT void agent_transient_request(VALUE object, uint64_t size)
{
    if (!tracing(TRACER_BUFFERS) || shared()->parallel || size > UINT32_MAX)
        return;
    struct lane *lane = &scratch()->lanes[0];
    if (lane->early_object)
        transient_count_early();
    uint64_t held = bytes_held(object);
    uint64_t paid = held < size ? held : size;
    /* The stub hides unsampled objects' requests, so malloc() must count all that are refused. */
    bool is_full = control.skips_unsampled && !transient_heap()->free_blocks;
    if (size <= MAX_TRANSIENT_SIZE && !is_full &&
        !(object_flags(object) & VM.objects.promoted_flag)) {
        bool is_early = is_in_allocator(object);
        if (is_early) {
            lane->early_object = object;
            lane->early_bytes = (uint32_t)size;
        }
        if (is_early || add_to_object(object, size - paid) || control.sample > 1) {
            thread_add_bytes(size - paid);
            paid = size;
        }
    }
    lane->transient_size = (uint32_t)size;
    lane->transient_paid = (uint32_t)paid;
    lane->transient_count = transient_heap()->total_objects;
}
