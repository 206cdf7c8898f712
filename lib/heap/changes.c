#include "heap/changes.h"

#include "heap/match.h"

#define HASH_ENTRY_BYTES 24
/* Two heaps of one process share at least this many addresses, since C code pins its classes. */
#define MIN_UNMOVED 100
#define MIN_ENTRIES_COMPARED 4
#define MAX_NAMES_SEARCHED 256

struct heap_totals routes_totals(const struct routes *routes)
{
    struct heap_totals totals = {0};
    for (uint32_t i = 1; i < routes->heap->first_root; i++) {
        if (routes->tiers[i])
            heap_totals_add(&totals, heap_totals_of(routes->heap, i));
    }
    return totals;
}

/* Only Ruby's own dumps hold garbage, and only they have no names. */
static bool *find_garbage(const struct heap *heap)
{
    if (heap->has_names)
        return NULL;
    SCOPED(routes) routes = routes_create(heap, NULL);
    bool *garbage = large_new(bool, heap_size(heap));
    for (uint32_t i = 0; i < heap_size(heap); i++)
        garbage[i] = !routes->tiers[i];
    return garbage;
}

int64_t heap_entry_bytes(enum heap_type type)
{
    return type == HEAP_STRING ? 1
           : type == HEAP_HASH ? HASH_ENTRY_BYTES
                               : (int64_t)sizeof(uint64_t);
}

static struct resized difference(const struct heap_object *then, const struct heap_object *now)
{
    struct resized change = {.bytes = (int64_t)now->bytes - (int64_t)then->bytes};
    if (heap_has_length(now))
        change.length = (int64_t)now->length - then->length;
    /* A compaction may have given it a slot of another size. */
    if (heap_has_length(now) && !change.length && now->address != then->address)
        change.bytes = 0;
    /* Spare capacity hides growth, so estimate it from the length, unless the buffer is shared. */
    if (change.length > 0 && !now->shared)
        change.bytes = MAX(change.bytes, change.length * heap_entry_bytes(now->type));
    return change;
}

static struct changes *changes_create(const struct heap *later)
{
    struct changes *changes = g_new0(struct changes, 1);
    changes->heap = later;
    changes->routes = routes_create(later, NULL);
    changes->ages = large_new(uint8_t, heap_size(later));
    changes->renewals = large_new(uint8_t, heap_size(later));
    return changes;
}

struct changes *changes_none(const struct heap *heap)
{
    struct changes *changes = changes_create(heap);
    changes->before = routes_totals(changes->routes);
    return changes;
}

void changes_lengthen(struct changes *changes, uint32_t object, uint32_t length)
{
    struct heap_object now = *heap_at(changes->heap, object);
    now.length = length;
    now.shared = false;
    struct resized change = difference(heap_at(changes->heap, object), &now);
    change.object = object;
    list_push(&changes->resized, change);
}

/* The earlier object that had this one's name, or else its pair. Or 0. */
static uint32_t predecessor_of(const struct changes *changes, const struct heap *earlier,
                               const struct match *match, uint32_t object)
{
    struct route route = changes->routes->to[object];
    uint32_t parent = label_is_name(route.label) ? match->earlier[route.parent] : 0;
    uint32_t count = 0;
    const struct heap_name *names = parent ? heap_names(earlier, parent, &count) : NULL;
    bool is_searched = count && (count <= MAX_NAMES_SEARCHED || parent == earlier->root);
    uint32_t label =
        is_searched ? heap_find_text(earlier, heap_text(changes->heap, route.label)) : 0;
    for (uint32_t i = 0; label && i < count; i++) {
        if (names[i].label == label)
            return names[i].target;
    }
    return match->earlier[object];
}

/* Says how a collection or a String at a new address relates to the one that it replaced. */
static enum leak_renewal renewal_of(const struct changes *changes, const struct heap *earlier,
                                    const struct match *match, uint32_t object)
{
    uint32_t predecessor = predecessor_of(changes, earlier, match, object);
    const struct heap_object *then = heap_at(earlier, predecessor);
    const struct heap_object *now = heap_at(changes->heap, object);
    if (!predecessor || then->type != now->type)
        return RENEWAL_NONE;
    if (now->length < then->length / 2)
        return RENEWAL_BEGUN_ANEW;
    uint32_t had;
    uint32_t count;
    heap_references(earlier, predecessor, &had);
    const uint32_t *references = heap_references(changes->heap, object, &count);
    uint32_t kept = 0;
    for (uint32_t i = 0; i < count; i++)
        kept += match->earlier[references[i]] && match->rules[references[i]] <= MATCH_ADDRESS;
    /* A shared Array refers to its root, and not to its entries. */
    bool has_lost = had >= MIN_ENTRIES_COMPARED && kept < had / 4 && !now->shared;
    return has_lost ? RENEWAL_BEGUN_ANEW : RENEWAL_COPIED;
}

struct changes *changes_between(const struct heap *earlier, const struct heap *later)
{
    struct changes *changes = changes_create(later);
    SCOPED_LARGE bool *garbage = find_garbage(earlier);
    for (uint32_t i = 1; i < earlier->first_root; i++) {
        if (!garbage || !garbage[i])
            heap_totals_add(&changes->before, heap_totals_of(earlier, i));
    }
    if (!later->has_names)
        changes->unrooted = unrooted_find_growth(earlier, garbage, changes->routes);

    SCOPED(match) match = match_heaps(earlier, later, garbage);
    uint64_t unmoved = 0;
    for (uint32_t i = 1; i < later->first_root; i++) {
        const struct heap_object *now = heap_at(later, i);
        if (!changes->routes->tiers[i])
            continue;
        changes->ages[i] = match->earlier[i] ? AGE_OLD : AGE_NEW;
        bool is_unmoved = match->earlier[i] && match->rules[i] <= MATCH_ADDRESS;
        unmoved += is_unmoved;
        if (!is_unmoved && heap_has_length(now))
            changes->renewals[i] = (uint8_t)renewal_of(changes, earlier, match, i);
        if (!match->earlier[i] || !(heap_has_length(now) || now->type == HEAP_DATA))
            continue;
        struct resized change = difference(heap_at(earlier, match->earlier[i]), now);
        change.object = i;
        if (change.length || change.bytes)
            list_push(&changes->resized, change);
    }
    changes->seem_unrelated = unmoved < MIN(changes->before.objects / 2, MIN_UNMOVED);
    return changes;
}

/* A collection that lost a third of its entries is a queue or a buffer, not a leak. */
static bool has_turned_over(const struct changes *changes, uint32_t object, const bool *lasts)
{
    uint32_t count;
    const uint32_t *references = heap_references(changes->heap, object, &count);
    uint32_t gone = 0;
    for (uint32_t i = 0; i < count; i++)
        gone += !lasts[references[i]];
    return heap_is_collection(heap_at(changes->heap, object)) && gone >= count / 3 + 1;
}

/* In a collection that has turned over, entries that seem to last are new ones in reused slots. */
static void pass_entries(struct changes *changes, uint32_t collection)
{
    uint32_t count;
    const uint32_t *references = heap_references(changes->heap, collection, &count);
    for (uint32_t i = 0; i < count; i++) {
        if (changes->ages[references[i]] == AGE_NEW)
            changes->ages[references[i]] = AGE_PASSING;
    }
}

/* Keeps the part of a growth that was not undone by `since`. */
static void keep_lasting_part(struct resized *change, struct resized since)
{
    if (change->length > 0 && since.length < 0) {
        int64_t left = MAX(change->length + since.length, 0);
        change->bytes = change->bytes / change->length * left;
        change->length = left;
    } else if (change->length <= 0 && change->bytes > 0 && since.bytes < 0) {
        change->bytes = MAX(change->bytes + since.bytes, 0);
    }
}

void changes_confirm(struct changes *changes, const struct heap *next, bool was_compacted)
{
    const struct heap *heap = changes->heap;
    SCOPED(match) match = match_heaps(heap, next, NULL);
    SCOPED_LARGE uint32_t *successors = large_new(uint32_t, heap_size(heap));
    for (uint32_t i = 1; i < next->first_root; i++)
        successors[match->earlier[i]] = i;

    enum match_rule weakest = was_compacted ? MATCH_SITE : MATCH_ADDRESS;
    SCOPED_LARGE bool *lasts = large_new(bool, heap_size(heap));
    for (uint32_t i = 1; i < heap->first_root; i++) {
        lasts[i] = successors[i] && match->rules[successors[i]] <= weakest;
        if (changes->ages[i] == AGE_NEW && !lasts[i])
            changes->ages[i] = AGE_PASSING;
    }
    for (guint i = 0; i < changes->resized.count; i++) {
        struct resized *change = &changes->resized.at[i];
        uint32_t successor = successors[change->object];
        bool turned_over = has_turned_over(changes, change->object, lasts);
        if (turned_over)
            pass_entries(changes, change->object);
        if (!successor || turned_over)
            *change = (struct resized){.object = change->object};
        else
            keep_lasting_part(change,
                              difference(heap_at(heap, change->object), heap_at(next, successor)));
    }
}

void changes_destroy(struct changes *changes)
{
    routes_destroy(changes->routes);
    large_free(changes->ages);
    large_free(changes->renewals);
    large_free(changes->resized.at);
    g_free(changes);
}
