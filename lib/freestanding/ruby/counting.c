#include "freestanding/ruby/counting.h"

#include "freestanding/ruby/objects.h"

#define WORD sizeof(uint64_t)
#define WORD_BITS 64

/* The bitmaps of struct heap_page in gc.c, in their order. The last three are there from 3.3 on. */
enum page_bitmap {
    WB_UNPROTECTED_BITS,
    MARK_BITS,
    UNCOLLECTIBLE_BITS,
    MARKING_BITS,
    REMEMBERED_BITS,
    PINNED_BITS,
    AGE_BITS, /* two for each slot */
    BITMAPS_END = AGE_BITS + 2,
};

enum object_age {
    AGE_YOUNG, /* born since the last GC, which says nothing about whether it is still in use */
    AGE_SURVIVOR,
    AGE_DEAD,
    AGE_UNKNOWN,
};

static uint32_t bitmap_words(const struct object_traits *traits)
{
    /* A constant in each branch spares a division for each object. */
    return traits->page_bytes == HEAP_MAX_PAGE_SIZE
               ? HEAP_MAX_PAGE_SIZE / USUAL_SLOT_SIZE / WORD_BITS + 1
               : HEAP_MIN_PAGE_SIZE / USUAL_SLOT_SIZE / WORD_BITS + 1;
}

uint32_t page_bitmaps_end(const struct object_traits *traits)
{
    uint32_t bitmaps = traits->ages.in_bitmap ? BITMAPS_END : UNCOLLECTIBLE_BITS + 1;
    return traits->ages.bitmaps + bitmaps * bitmap_words(traits) * (uint32_t)WORD;
}

/* Those from `bit` to the end of its word. */
static uint64_t bits_from(const struct object_traits *traits, const uint64_t *header,
                          enum page_bitmap bitmap, uint32_t bit)
{
    const uint64_t *words = header + traits->ages.bitmaps / WORD + bitmap * bitmap_words(traits);
    return words[bit / WORD_BITS] >> bit % WORD_BITS;
}

static enum object_age age_of(const struct object_traits *traits, const struct counted_slot *slot)
{
    const uint64_t *header = slot->header;
    uint32_t bit = (uint32_t)(slot->address & (traits->page_bytes - 1)) / USUAL_SLOT_SIZE;
    /* A page keeps its marks only until it is swept. */
    bool before_sweep = ((const uint8_t *)header)[traits->ages.page_flags] & 1;
    if (before_sweep)
        return bits_from(traits, header, MARK_BITS, bit) & 1 ? AGE_SURVIVOR : AGE_DEAD;

    bool is_protected = !(bits_from(traits, header, WB_UNPROTECTED_BITS, bit) & 1);
    if (traits->ages.in_bitmap && !is_protected)
        return AGE_UNKNOWN;
    if (traits->ages.in_bitmap)
        return bits_from(traits, header, AGE_BITS, 2 * bit) & 3 ? AGE_SURVIVOR : AGE_YOUNG;
    /* An unprotected object never ages, but the GC notes those that an old object holds. */
    bool has_survived = is_protected ? slot->words[0] & RUBY_FL_AGE_MASK
                                     : bits_from(traits, header, UNCOLLECTIBLE_BITS, bit) & 1;
    return has_survived ? AGE_SURVIVOR : AGE_YOUNG;
}

void object_counter_init(struct object_counter *counter, const struct vm_description *vm,
                         const struct heap_layout *layout, struct memory_reader memory)
{
    const struct object_traits *traits = &vm->objects;
    counter->has_bytes = object_sizer_init(&counter->sizer, vm, memory);
    /* A patched or a debug build can have other pages. Then what was found by shape differs too. */
    counter->has_ages =
        traits->ages.bitmaps && page_bitmaps_end(traits) <= MAX_PAGE_BITMAPS_END &&
        layout->page_start == traits->ages.page_start && layout->page_size == traits->page_bytes &&
        (layout->page_size == HEAP_MIN_PAGE_SIZE || layout->page_size == HEAP_MAX_PAGE_SIZE);
}

void count_object(struct object_counter *counter, const struct counted_slot *slot,
                  struct row_count *count)
{
    uint64_t bytes = slot->size;
    if (counter->has_bytes && slot->size >= SIZED_WORDS * WORD)
        bytes += object_buffer_bytes(&counter->sizer, slot->words, slot->size);
    enum object_age age =
        counter->has_ages && slot->header ? age_of(counter->sizer.traits, slot) : AGE_YOUNG;
    count->retained++;
    count->slot_words += slot->size / (uint32_t)WORD;
    count->bytes += bytes;
    count->ageless += age == AGE_UNKNOWN;
    if (age == AGE_SURVIVOR) {
        count->survivors++;
        count->survivor_bytes += bytes;
    }
}
