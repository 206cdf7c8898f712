#include "agent/core/sites.h"

#include "agent/core/lanes.h"
#include "agent/core/tables.h"
#include "agent/ruby/heap_layout.h"
#include "agent/ruby/layout_check.h"
#include "agent/ruby/loading.h"
#include "agent/ruby/names.h"
#include "agent/tracers/tracer.h"

uint64_t readable_context(void)
{
    struct agent_learned *learned = &control.learned;
    if (learned->frame_access == ACCESS_API ||
        (learned->frame_access == ACCESS_CHECKING && !layout_check())) {
        shared()->layout_rejected = true;
        return 0;
    }
    if (!control.fast && learned->frame_access == ACCESS_DIRECT && !learned->quiet_thread) {
        bool counts_by_thread = tracing(TRACER_REQUESTS);
        control.fast = layout_is_usual() && !counts_by_thread ? FAST_USUAL_LAYOUT : FAST_ANY_LAYOUT;
        control.skips_unsampled =
            shadow_is_sparse(control.sample) && !counts_by_thread && !shared()->parallel;
    }
    return current_context();
}

uint32_t enter_lane(VALUE subject, uint64_t context)
{
    if (context || !VM.has_ractors)
        return lane_enter(current_ractor(context));
    /* The API does not tell Ractors apart. */
    if (VM.ractor_class && subject == word_at(VM.ractor_class))
        note_parallel();
    return lane_enter(0);
}

/* `frame` is the nearest Ruby frame, or 0 if the position has to come from the API. */
static uint32_t describe_row(uint32_t lane, uint64_t context, uint64_t frame, VALUE subject,
                             uint32_t sized_slot, uint32_t compiled_file)
{
    struct agent_row row = {.epoch = shared()->window.epoch, .lane = (uint8_t)lane};
    struct agent_frame site = {.file = compiled_file};
    const char *file = compiled_file ? NULL : current_file();
    if (file) {
        site.file = intern_text(file);
        site.line = frame ? layout_checked_line(frame, allocates_at_pc(context, frame, subject))
                          : current_line();
        if (!site.file)
            return ROW_DROPPED;
    }
    row.site = intern_frame(&site);
    bool is_buffer = subject == KIND_BUFFER;
    row.class_name = is_buffer ? intern_text(BUFFER_CLASS_NAME) : intern_class_name(subject);
    row.slot_size = is_buffer ? 0 : (uint16_t)slot_size(sized_slot);
    uint32_t index = row.site && row.class_name ? intern_row(&row) : 0;
    if (!index)
        return ROW_DROPPED;
    return row.class_name & CLASS_ANONYMOUS ? index | ROW_ANONYMOUS : index;
}

uint32_t find_row(uint32_t lane, uint64_t context, VALUE subject, uint32_t sized_slot, bool *missed)
{
    uint64_t frame = context ? nearest_ruby_frame(context) : 0;
    struct cache_key key = {.position = (uint64_t)sized_slot << ADDRESS_BITS, .subject = subject};
    if (frame) {
        key = site_key(context, frame, subject, sized_slot);
    } else if (!context) {
        /* The line goes into the bits above the file name's address, and its rest into `code`. */
        uint64_t line = (uint32_t)current_line();
        key.position = (uint64_t)current_file() ^ line << (ADDRESS_BITS + 1);
        key.code = line >> (63 - ADDRESS_BITS) | (uint64_t)sized_slot << 16;
    }
    bool cacheable = lane != LANE_SHARED && (!frame || frame_pc(frame));

    uint32_t generation = cache_generation();
    uint32_t row = cacheable ? cache_find(lane, key, generation) : 0;
    struct loading loading = {0};
    if (!row && cacheable && frame)
        loading = loading_at(lane, context, frame);
    if (loading.in_loader) {
        /* No pc gives this position, so the fast path never finds the entry. */
        key.position = loading.file
                           ? (uint64_t)sized_slot << ADDRESS_BITS | (uint64_t)loading.file << 3 | 4
                           : key.position | 2;
        row = cache_find(lane, key, generation);
    }
    if (row == ROW_DROPPED ? budget_was_raised() : row & ROW_ANONYMOUS && class_is_named(subject))
        row = 0;
    if (!row) {
        row = describe_row(lane, context, frame, subject, sized_slot, loading.file);
        if (cacheable) {
            cache_store_site(lane, key, generation, row);
            *missed = true;
        }
    }
    return row == ROW_DROPPED ? 0 : row & ~ROW_ANONYMOUS;
}
