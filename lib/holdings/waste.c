#include "holdings/waste.h"

#include "abi/vm.h"
#include "base/large_array.h"
#include "base/numbers.h"

#define MAX_SLOT_SIZE (16 * USUAL_SLOT_SIZE)
/* Less can be an object's variables, or what malloc would round up anyway. */
#define MIN_SPARE_BYTES 64
/* An st_table has a power of two of entries, each of three words and with two bins. */
#define HASH_OVERHEAD 256
#define HASH_ENTRY_BYTES 32
#define MIN_HASH_POWER 5
#define LOOK_AHEAD 16

bool is_size_of_slot(uint64_t bytes)
{
    uint64_t multiple = bytes / USUAL_SLOT_SIZE;
    return bytes <= MAX_SLOT_SIZE && bytes % USUAL_SLOT_SIZE == 0 && !(multiple & (multiple - 1));
}

uint64_t spare_capacity_of(const struct heap_object *object)
{
    /* A hidden one is the VM's own, or a buffer that others share, whose length says nothing. */
    if (!heap_has_length(object) || object->shared || !object->class_object ||
        object->length == UINT32_MAX || is_size_of_slot(object->bytes))
        return 0;
    uint64_t needed = USUAL_SLOT_SIZE;
    if (object->type == HEAP_STRING)
        needed += object->length + 1ULL;
    else if (object->type == HEAP_ARRAY)
        needed += object->length * sizeof(uint64_t);
    else
        needed += HASH_OVERHEAD + ((uint64_t)HASH_ENTRY_BYTES
                                   << MAX(g_bit_storage(object->length), MIN_HASH_POWER));
    return object->bytes >= needed + MIN_SPARE_BYTES ? object->bytes - needed : 0;
}

static void add_waste(const struct holder_tree *tree, struct waste *by_row, enum waste_kind kind,
                      uint32_t object, uint64_t bytes)
{
    struct waste *waste = &by_row[tree->row_of[object] * WASTE_KINDS + kind];
    waste->kind = kind;
    waste->holder = tree->rows->pdata[tree->row_of[object]];
    heap_totals_add(&waste->totals, (struct heap_totals){1, bytes});
}

/* Returns whether the digest was in the set already. The set is never full. */
static bool add_digest(uint64_t *set, uint64_t mask, uint64_t digest)
{
    uint64_t place = digest >> 1 & mask;
    digest |= 1; /* 0 marks a free place */
    while (set[place] && set[place] != digest)
        place = (place + 1) & mask;
    bool was_there = set[place];
    set[place] = digest;
    return was_there;
}

static void find_duplicates(const struct holder_tree *tree, struct waste *by_row)
{
    const struct heap *heap = tree->heap;
    const struct heap_digest *digests = heap->digests.at;
    uint32_t count = heap->digests.count;
    uint64_t mask = (1ULL << g_bit_storage(count + count / 4ULL)) - 1;
    SCOPED_LARGE uint64_t *set = large_new(uint64_t, mask + 1);
    for (uint32_t i = 0; i < count; i++) {
        if (i + LOOK_AHEAD < count)
            __builtin_prefetch(&set[digests[i + LOOK_AHEAD].value >> 1 & mask]);
        uint32_t object = digests[i].object;
        const struct heap_object *string = heap_at(heap, object);
        if (tree->row_of[object] && add_digest(set, mask, digests[i].value))
            add_waste(tree, by_row, WASTE_DUPLICATE_STRINGS, object,
                      string->bytes - spare_capacity_of(string));
    }
}

static int compare_waste(const void *left, const void *right)
{
    const struct waste *a = left;
    const struct waste *b = right;
    return COMPARE(b->totals.bytes, a->totals.bytes);
}

GArray *waste_find(const struct holder_tree *tree)
{
    const struct heap *heap = tree->heap;
    size_t count = (size_t)tree->rows->len * WASTE_KINDS;
    g_autofree struct waste *by_row = g_new0(struct waste, count);
    find_duplicates(tree, by_row);
    for (uint32_t object = 1; object < heap->first_root; object++) {
        uint64_t spare = spare_capacity_of(heap_at(heap, object));
        if (spare && tree->row_of[object])
            add_waste(tree, by_row, WASTE_SPARE_CAPACITY, object, spare);
    }
    GArray *list = g_array_new(FALSE, FALSE, sizeof(struct waste));
    for (size_t i = 0; i < count; i++) {
        if (by_row[i].totals.bytes)
            g_array_append_val(list, by_row[i]);
    }
    g_array_sort(list, compare_waste);
    return list;
}
