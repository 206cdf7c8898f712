#include "heap/match.h"

#include <string.h>

#include "base/numbers.h"
#include "heap/address_index.h"
#include "heap/edges.h"

#define MAX_CONTENTS_COMPARED 32

struct side {
    const struct heap *heap;
    uint32_t *text_hashes; /* the two heaps number their texts differently */
    bool *paired;
    uint32_t *named_by; /* the last holder that was seen to name each object */
    LARGE_LIST(struct candidate) candidates;
};

struct candidate {
    uint64_t key;
    uint32_t position;
    uint32_t object;
};

struct matcher {
    struct side earlier;
    struct side later;
    struct match *match;
    index_list waiting[MATCH_RULE_COUNT]; /* later objects, to whose edges that rule comes next */
    guint next[MATCH_RULE_COUNT];
};

static void side_init(struct side *side, const struct heap *heap)
{
    side->heap = heap;
    side->text_hashes = large_new(uint32_t, heap_text_count(heap));
    for (guint i = 0; i < heap_text_count(heap); i++)
        side->text_hashes[i] = g_str_hash(heap_text(heap, i));
    side->paired = large_new(bool, heap_size(heap));
    side->named_by = large_new(uint32_t, heap_size(heap));
}

static void side_deinit(struct side *side)
{
    large_free(side->text_hashes);
    large_free(side->paired);
    large_free(side->named_by);
    large_free(side->candidates.at);
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15U;
    return hash ^ hash >> 29;
}

static uint64_t kind_key(const struct side *side, uint32_t object)
{
    const struct heap_object *at = heap_at(side->heap, object);
    uint64_t key = mix(at->type, side->text_hashes[heap_class_name(side->heap, object)]);
    const struct heap_detail *detail = heap_detail(side->heap, object);
    /* A Thread that has died is still the same one. */
    bool has_name = detail->name && !heap_is_thread(side->heap, object);
    return has_name ? mix(key, side->text_hashes[detail->name]) : key;
}

static uint64_t site_key(const struct side *side, uint32_t object)
{
    const struct heap_site *site = heap_site(side->heap, object);
    return mix(side->text_hashes[site->file], (uint32_t)site->line);
}

static bool could_be_same(const struct matcher *matcher, uint32_t earlier, uint32_t later)
{
    const struct heap_object *then = heap_at(matcher->earlier.heap, earlier);
    const struct heap_object *now = heap_at(matcher->later.heap, later);
    /* An object loses its site when a recording ends, but never gains or changes one. */
    return then->address == now->address && !matcher->earlier.paired[earlier] &&
           kind_key(&matcher->earlier, earlier) == kind_key(&matcher->later, later) &&
           (!now->site || site_key(&matcher->earlier, earlier) == site_key(&matcher->later, later));
}

static void pair(struct matcher *matcher, uint32_t earlier, uint32_t later, enum match_rule rule)
{
    matcher->earlier.paired[earlier] = matcher->later.paired[later] = true;
    matcher->match->earlier[later] = earlier;
    matcher->match->rules[later] = (uint8_t)rule;
    list_push(&matcher->waiting[MATCH_IN_PLACE], later);
}

/* Each of these returns whether the later holder may still have edges to pair. */

static bool pair_in_place(struct matcher *matcher, uint32_t earlier, uint32_t later)
{
    struct edges then = edges_of(matcher->earlier.heap, earlier);
    struct edges now = edges_of(matcher->later.heap, later);
    bool has_more = false;
    for (uint64_t i = 0; i < now.count; i++) {
        uint32_t target = edge_at(&now, i).target;
        if (matcher->later.paired[target])
            continue;
        if (i < then.count && could_be_same(matcher, edge_at(&then, i).target, target))
            pair(matcher, edge_at(&then, i).target, target, MATCH_IN_PLACE);
        else
            has_more = true;
    }
    return has_more;
}

/* Compare lengths, not bytes: a compaction can move an object to a slot of another size. */
static uint64_t length_key(const struct side *side, uint32_t object)
{
    const struct heap_object *at = heap_at(side->heap, object);
    return heap_has_length(at) ? at->length : edges_of(side->heap, object).reference_count;
}

static uint64_t contents_key(const struct side *side, uint32_t object)
{
    uint32_t count;
    const uint32_t *references = heap_references(side->heap, object, &count);
    uint64_t key = 0;
    for (uint32_t i = 0; i < MIN(count, MAX_CONTENTS_COMPARED); i++)
        key += mix(kind_key(side, references[i]), length_key(side, references[i]));
    return key;
}

static uint64_t candidate_key(const struct side *side, struct heap_name edge, enum match_rule rule)
{
    const struct heap_object *object = heap_at(side->heap, edge.target);
    uint64_t key = kind_key(side, edge.target);
    if (rule == MATCH_ADDRESS)
        return mix(key, object->address);
    if (rule <= MATCH_SITE)
        key = mix(key, site_key(side, edge.target));
    if (rule == MATCH_CONTENTS || rule == MATCH_SHAPE)
        key = mix(key, length_key(side, edge.target));
    if (rule == MATCH_CONTENTS)
        key = mix(key, contents_key(side, edge.target));
    return mix(key, label_is_name(edge.label) ? side->text_hashes[edge.label] : edge.label);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return COMPARE(a->position, b->position);
}

static bool list_candidates(struct side *side, uint32_t holder, enum match_rule rule)
{
    struct edges edges = edges_of(side->heap, holder);
    /* Stacks change all the time, so their contents are not paired by likeness. */
    bool skips_stack = rule > MATCH_ADDRESS && heap_is_stack(side->heap, holder);
    bool only_named = rule == MATCH_NAME || skips_stack;
    side->candidates.count = 0;
    for (uint64_t i = 0; i < (only_named ? edges.name_count : edges.count); i++) {
        struct heap_name edge = edge_at(&edges, i);
        if (side->paired[edge.target] || (!edge.label && side->named_by[edge.target] == holder) ||
            (skips_stack && label_is_local(side->heap, edge.label)))
            continue;
        if (label_is_name(edge.label))
            side->named_by[edge.target] = holder;
        struct candidate candidate = {candidate_key(side, edge, rule), (uint32_t)i, edge.target};
        list_push(&side->candidates, candidate);
    }
    return side->candidates.count > 0;
}

/* An Array that is shifted or copied hands its elements over to a hidden one. */
static uint32_t keeper_of_elements(const struct heap *heap, uint32_t object)
{
    uint32_t count;
    const uint32_t *references = heap_references(heap, object, &count);
    bool is_shared = heap_at(heap, object)->type == HEAP_ARRAY && heap_at(heap, object)->shared;
    return is_shared && count ? references[count - 1] : object;
}

static bool pair_by_key(struct matcher *matcher, uint32_t earlier, uint32_t later,
                        enum match_rule rule)
{
    if (heap_at(matcher->earlier.heap, earlier)->shared !=
        heap_at(matcher->later.heap, later)->shared) {
        earlier = keeper_of_elements(matcher->earlier.heap, earlier);
        later = keeper_of_elements(matcher->later.heap, later);
    }
    if (!list_candidates(&matcher->earlier, earlier, rule) ||
        !list_candidates(&matcher->later, later, rule))
        return rule == MATCH_NAME;
    list_sort(&matcher->earlier.candidates, compare_candidates);
    list_sort(&matcher->later.candidates, compare_candidates);
    for (guint t = 0, n = 0;
         t < matcher->earlier.candidates.count && n < matcher->later.candidates.count;) {
        const struct candidate *then = &matcher->earlier.candidates.at[t];
        const struct candidate *now = &matcher->later.candidates.at[n];
        if (matcher->earlier.paired[then->object] || then->key < now->key)
            t++;
        else if (matcher->later.paired[now->object] || now->key < then->key ||
                 (rule == MATCH_ADDRESS && !could_be_same(matcher, then->object, now->object)))
            n++;
        else
            pair(matcher, then->object, now->object, rule);
    }
    return true;
}

/* A weaker rule is tried only when the surer ones have nothing left to do. */
static void spread(struct matcher *matcher, enum match_rule weakest)
{
    for (enum match_rule rule = MATCH_IN_PLACE; rule <= weakest;) {
        if (matcher->next[rule] == matcher->waiting[rule].count) {
            rule++;
            continue;
        }
        uint32_t later = matcher->waiting[rule].at[matcher->next[rule]++];
        uint32_t earlier = matcher->match->earlier[later];
        bool has_more = rule == MATCH_IN_PLACE ? pair_in_place(matcher, earlier, later)
                                               : pair_by_key(matcher, earlier, later, rule);
        if (has_more && rule + 1 < MATCH_RULE_COUNT)
            list_push(&matcher->waiting[rule + 1], later);
        rule = MATCH_IN_PLACE;
    }
}

static bool holds_the_same(const struct matcher *matcher, uint32_t earlier, uint32_t later)
{
    uint32_t then_count;
    uint32_t count;
    const uint32_t *then = heap_references(matcher->earlier.heap, earlier, &then_count);
    const uint32_t *now = heap_references(matcher->later.heap, later, &count);
    bool same = count && count == then_count;
    for (uint32_t i = 0; same && i < count; i++)
        same = heap_at(matcher->earlier.heap, then[i])->address ==
               heap_at(matcher->later.heap, now[i])->address;
    return same;
}

static bool looks_the_same(const struct matcher *matcher, uint32_t earlier, uint32_t later)
{
    const struct heap_object *then = heap_at(matcher->earlier.heap, earlier);
    const struct heap_object *now = heap_at(matcher->later.heap, later);
    return then->bytes == now->bytes && (!heap_has_length(now) || then->length == now->length);
}

/* For objects that have gone to another holder. */
static void pair_strays(struct matcher *matcher, enum match_rule rule,
                        bool (*is_same)(const struct matcher *, uint32_t, uint32_t))
{
    const struct heap *heap = matcher->earlier.heap;
    uint32_t count = 0;
    for (uint32_t i = 1; i < heap->first_root; i++)
        count += !matcher->earlier.paired[i];
    SCOPED(address_index) strays = address_index_create(heap, count);
    for (uint32_t i = 1; i < heap->first_root; i++) {
        if (!matcher->earlier.paired[i])
            address_index_add(strays, i);
    }
    for (uint32_t later = 1; count && later < matcher->later.heap->first_root; later++) {
        if (matcher->later.paired[later])
            continue;
        uint32_t earlier = address_index_find(strays, heap_at(matcher->later.heap, later)->address);
        if (earlier && could_be_same(matcher, earlier, later) && is_same(matcher, earlier, later))
            pair(matcher, earlier, later, rule);
    }
}

struct match *match_heaps(const struct heap *earlier, const struct heap *later, const bool *ignored)
{
    struct match *match = g_new0(struct match, 1);
    match->earlier = large_new(uint32_t, heap_size(later));
    match->rules = large_new(uint8_t, heap_size(later));
    struct matcher matcher = {.match = match};
    side_init(&matcher.earlier, earlier);
    side_init(&matcher.later, later);
    if (ignored)
        memcpy(matcher.earlier.paired, ignored, heap_size(earlier) * sizeof(bool));

    pair(&matcher, earlier->root, later->root, MATCH_IN_PLACE);
    spread(&matcher, MATCH_ADDRESS);
    pair_strays(&matcher, MATCH_ADDRESS, holds_the_same);
    spread(&matcher, MATCH_CLASS);
    pair_strays(&matcher, MATCH_CLASS, looks_the_same);
    spread(&matcher, MATCH_CLASS);

    for (int rule = 0; rule < MATCH_RULE_COUNT; rule++)
        large_free(matcher.waiting[rule].at);
    side_deinit(&matcher.earlier);
    side_deinit(&matcher.later);
    return match;
}

void match_destroy(struct match *match)
{
    large_free(match->earlier);
    large_free(match->rules);
    g_free(match);
}
