#include "agent/buffers/owners.h"

#include "agent/core/shadow.h"
#include "agent/core/sites.h"
#include "agent/core/tables.h"
#include "agent/ruby/gvl.h"
#include "agent/ruby/heap_layout.h"
#include "freestanding/ruby/heap_pages.h"

/* From the agent's frames, past Ruby's allocator, to the function that has the owner in hand. */
#define STACK_BYTES_SEARCHED 1536

uint32_t recorded_row(VALUE object, uint32_t lane)
{
    uint32_t row = shadow_get(object);
    bool is_current = row < GEOMETRY.tables[TABLE_ROWS].capacity &&
                      row_at(row)->epoch == shared()->window.epoch && row_at(row)->lane == lane;
    return is_current ? row : 0;
}

static bool is_in_vm_image(uint64_t address)
{
    return address >= VM.image_start && address < VM.image_end;
}

/* Of the instructions with two operands, only `setinstancevariable` has such an ID and a cache. */
VALUE owner_of_variables(uint64_t context)
{
    enum {
        ID_SCOPE_MASK = 0x0e, /* id.h */
        ID_INSTANCE = 0x02,
        LENGTH = 3
    };
    uint64_t frame = innermost_frame(context);
    if (frame != nearest_ruby_frame(context) || !frame_has_position(frame))
        return 0;
    uint64_t body = word_at(frame_iseq(frame) + VM.layout.iseq_body);
    const uint64_t *words = (const uint64_t *)frame_pc(frame) - LENGTH;
    if ((uint64_t)words < word_at(body + VM.layout.body_code) || !is_in_vm_image(words[0]) ||
        is_in_vm_image(words[1]) || (words[1] & ID_SCOPE_MASK) != ID_INSTANCE ||
        words[1] > UINT32_MAX || words[2] < PAGE_BYTES)
        return 0;
    return word_at(frame + VM.layout.frame_self);
}

uint64_t own_buffer(VALUE object)
{
    enum {
        ARRAY_POINTER = 32
    };
    VALUE flags = object_flags(object);
    if (object_type(object) == T_STRING)
        return flags & RSTRING_NOEMBED && !(flags & VM.objects.shared_flag)
                   ? ((const struct RString *)object)->ptr
                   : 0;
    return flags & (RARRAY_EMBED_FLAG | VM.objects.shared_flag) ? 0
                                                                : word_at(object + ARRAY_POINTER);
}

/*
 * The candidate may be any number, or an object whose page has been unmapped. With several Ractors
 * that could happen right after the test.
 */
static bool may_read(VALUE candidate)
{
    return !shared()->parallel && is_readable(candidate, MIN_SLOT_SIZE + sizeof(VALUE));
}

static bool is_sequence(VALUE object)
{
    return object_type(object) == T_STRING || object_type(object) == T_ARRAY;
}

static bool has_block(VALUE candidate, uint64_t block)
{
    return may_read(candidate) && is_sequence(candidate) && own_buffer(candidate) == block;
}

static bool is_power_of_two(uint64_t size)
{
    return !(size & (size - 1));
}

/* Whether it has the old block, which is certain, or else is of a kind that could need a new one.
 */
static bool fits_as_owner(VALUE candidate, const struct buffer_request *request)
{
    if (request->old_block)
        return has_block(candidate, request->old_block);
    if (!may_read(candidate) || object_flags(candidate) & RUBY_FL_FREEZE)
        return false;
    /* A Hash's table has a power of two of entries, and of bins, which could be anyone's buffer. */
    uint64_t size = request->size, entry = sizeof(struct st_table_entry);
    if (size % entry == 0 && is_power_of_two(size / entry))
        return object_type(candidate) == T_HASH;
    return !is_power_of_two(size) && is_sequence(candidate) && !own_buffer(candidate);
}

/* The owner has to outlast the call to malloc(), so it is in a saved register or on the stack. */
static NOINLINE VALUE search_stack(uint32_t lane, const struct buffer_request *request)
{
    __builtin_unwind_init();
    uint64_t start = arch_stack_pointer(), end = start + STACK_BYTES_SEARCHED;
    if ((start ^ end) >= PAGE_BYTES && !is_readable(end, sizeof(VALUE)))
        end -= end % PAGE_BYTES;
    for (uint64_t at = start; at < end; at += sizeof(VALUE)) {
        VALUE word = word_at(at);
        if (is_heap_object(word) && word >= PAGE_BYTES && !(word >> ADDRESS_BITS) &&
            recorded_row(word, lane) && fits_as_owner(word, request))
            return word;
    }
    return 0;
}

static bool is_slot(VALUE candidate)
{
    const struct heap_layout *layout = &control.learned.heap;
    uint64_t body = candidate & -(uint64_t)layout->page_size;
    struct heap_page page;
    if (!layout->list || !is_readable(body, sizeof(uint64_t)) ||
        !is_readable(word_at(body), HEAP_PAGE_HEADER_SIZE) ||
        !heap_page_decode(layout, (const uint64_t *)word_at(body), &page))
        return false;
    uint64_t offset = candidate - page.start;
    return offset < (uint64_t)page.slot_count * page.slot_size && offset % page.slot_size == 0;
}

/*
 * A GC may have freed the object's class, or given back its page. malloc() then fills that memory
 * with anything, which can look like an object's flags.
 */
static bool may_name_class_of(VALUE candidate)
{
    VALUE klass = object_class(candidate);
    return !naming_takes_lock() && is_slot(candidate) &&
           (!klass || (may_read(klass) && object_type(klass) == T_CLASS));
}

VALUE owner_among_latest(const struct buffer_site *site, uint64_t old_block)
{
    VALUE latest = shared()->lanes[site->lane].latest_object;
    if (control.sample <= 1)
        return (old_block ? has_block(latest, old_block) : site->is_at_latest) ? latest : 0;
    /* Under --sample its position is not known, but a String or an Array starts out empty. */
    bool is_owner = old_block ? has_block(latest, old_block)
                              : may_read(latest) && is_sequence(latest) &&
                                    !sequence_length(&VM.objects, latest);
    return is_owner && may_name_class_of(latest) ? latest : 0;
}

VALUE owner_of_large_buffer(const struct buffer_site *site, const struct buffer_request *request)
{
    VALUE latest = owner_among_latest(site, request->old_block);
    /* Only the sampled objects have rows to be found by, and to take only those would be biased. */
    if (latest || control.sample > 1 || shared()->parallel)
        return latest;
    return search_stack(site->lane, request);
}

uint32_t owner_row_here(const struct buffer_site *site, VALUE owner)
{
    bool missed;
    VALUE subject = object_class(owner) ? object_class(owner) : object_type(owner);
    return find_row(site->lane, site->context, subject, sized_slot_of(owner), &missed);
}

static void move_count(uint32_t lane, uint32_t from, uint32_t to)
{
    uint32_t *uncounted = &shared()->lanes[lane].uncounted_row;
    if (from && *uncounted == from) {
        *uncounted = to;
        return;
    }
    if (from && sums_at(from)->allocated)
        sums_at(from)->allocated--;
    sums_at(to)->allocated++;
}

/*
 * Objects are moved whether or not they were sampled, so the samples that remain stand for the
 * others alone, and sums stay unbiased.
 */
uint32_t owner_adopt(const struct buffer_site *site, VALUE owner, uint32_t stack)
{
    uint32_t wipes = ATOMIC_LOAD(control.wipes);
    uint32_t from = recorded_row(owner, site->lane), like = from;
    /* `memprof leaks` knows a holder by its row, which therefore must not change meanwhile. */
    if (row_at(from)->is_exact || shared()->session.stacks <= 1 || control.stores.gate)
        return from;
    if (!from && control.sample > 1)
        like = owner_row_here(site, owner);
    uint32_t to = like && !tables_were_emptied(wipes) ? intern_exact_row(*row_at(like), stack) : 0;
    if (!to)
        return from;
    move_count(site->lane, from, to);
    shadow_set(owner, to);
    return to;
}
