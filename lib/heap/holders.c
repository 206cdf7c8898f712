#include "heap/holders.h"

/* An object that gains more names than this, as by const_set, is being used as a collection. */
#define MAX_NEW_NAMES 8

struct search {
    const struct heap *heap;
    const struct changes *changes;
    struct paths *paths;
    struct holders *holders;
    GHashTable *by_path;
    uint32_t *counted_by; /* the old object that last counted this new one as its own entry */
    bool *is_counted;     /* as a holder */
    GArray *pending;
};

static struct holder *holder_at(const struct search *search, uint32_t index)
{
    return &g_array_index(search->holders->list, struct holder, index);
}

/* The nearest object on its route that Ruby code can see. A String's contents may be another. */
static uint32_t visible_self(const struct search *search, uint32_t object, bool *is_internal)
{
    const struct heap *heap = search->heap;
    const struct route *routes = search->changes->routes->to;
    for (int depth = 0; depth < 64 && heap_at(heap, object)->type != HEAP_ROOT; depth++) {
        uint32_t parent = routes[object].parent;
        if (label_is_name(routes[object].label) ||
            !(heap_is_hidden(heap, object) || heap_at(heap, parent)->type == HEAP_STRING))
            return object;
        *is_internal |= heap_is_vm_internal(heap, object);
        object = parent;
    }
    *is_internal |= !heap_is_program_root(heap, object);
    return object;
}

static uint32_t holder_for(struct search *search, uint32_t path, uint32_t object, bool is_internal)
{
    void *key = GSIZE_TO_POINTER((gsize)path << 1 | is_internal);
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(search->by_path, key));
    if (!index) {
        index = search->holders->list->len;
        struct holder holder = {.path = path, .object = object, .is_internal = is_internal};
        g_array_append_val(search->holders->list, holder);
        g_hash_table_insert(search->by_path, key, GUINT_TO_POINTER(index));
    }
    holder_at(search, index)->count += !search->is_counted[object];
    search->is_counted[object] = true;
    return index;
}

static void add_member(const struct search *search, uint32_t holder, uint32_t object,
                       bool has_grown)
{
    GArray *members = search->holders->members;
    const struct holder_member *last =
        members->len ? &g_array_index(members, struct holder_member, members->len - 1) : NULL;
    struct holder_member member = {holder, object, has_grown};
    if (!last || last->holder != holder || last->object != object || last->has_grown != has_grown)
        g_array_append_val(members, member);
}

/* Returns whether what it holds is to be visited too. */
static bool claim(struct search *search, uint32_t holder, uint32_t object)
{
    struct holders *holders = search->holders;
    if (search->changes->ages[object] != AGE_NEW || holders->first[object] == holder)
        return false;
    if (!holders->first[object])
        holders->first[object] = holder;
    else if (holders->second[object] || holder_at(search, holder)->is_internal)
        return false;
    else
        holders->second[object] = holder;
    return true;
}

static void claim_all_from(struct search *search, uint32_t holder, uint32_t start)
{
    GArray *pending = search->pending;
    if (claim(search, holder, start))
        g_array_append_val(pending, start);
    while (pending->len) {
        struct edges edges =
            edges_of(search->heap, g_array_index(pending, uint32_t, --pending->len));
        for (uint64_t i = 0; i < edges.count; i++) {
            uint32_t target = edge_at(&edges, i).target;
            if (claim(search, holder, target))
                g_array_append_val(pending, target);
        }
    }
}

struct old_object {
    uint32_t index;
    uint32_t visible;
    bool is_internal;
    bool has_many_new_names;
};

static bool is_internal_edge(const struct search *search, const struct old_object *old,
                             struct heap_name edge)
{
    if (label_is_name(edge.label) || heap_is_thread(search->heap, edge.target) ||
        heap_is_program_root(search->heap, old->index))
        return false;
    return old->is_internal || edge_tier(search->heap, old->index, edge) == TIER_INTERNAL;
}

/* A collection is the holder of its entries. Each variable of anything else is one by itself. */
static uint32_t holder_of_edge(struct search *search, const struct old_object *old,
                               struct heap_name edge, bool is_internal)
{
    const struct heap *heap = search->heap;
    const struct heap_object *from = heap_at(heap, old->index);
    const struct heap_object *target = heap_at(heap, edge.target);
    bool is_variable = label_is_name(edge.label)
                           ? heap_text(heap, edge.label)[0] != '[' && !old->has_many_new_names
                           : !is_internal && !heap_has_length(from) &&
                                 !heap_is_hidden(heap, edge.target) &&
                                 (from->type != HEAP_DATA || heap_is_thread(heap, edge.target));
    uint32_t holder =
        is_variable
            ? holder_for(search, path_along(search->paths, old->index, edge), edge.target, false)
            : holder_for(search, path_to(search->paths, old->index), old->visible, is_internal);
    add_member(search, holder, old->index, false);
    search->holders->is_entry[edge.target] = true;
    if (is_variable && heap_has_length(target))
        add_member(search, holder, edge.target, true);
    if (is_variable && heap_is_collection(target))
        holder_at(search, holder)->entries_added += target->length;
    else if (!heap_has_length(from) && !is_internal && target->type != HEAP_STRING)
        holder_at(search, holder)->entries_added++;
    return holder;
}

static struct old_object describe_old(const struct search *search, uint32_t object,
                                      const struct edges *edges)
{
    struct old_object old = {.index = object};
    old.visible = visible_self(search, object, &old.is_internal);
    uint32_t new_names = 0;
    for (uint32_t i = 0; i < edges->name_count; i++)
        new_names += search->changes->ages[edges->names[i].target] == AGE_NEW;
    old.has_many_new_names = new_names > MAX_NEW_NAMES && object != search->heap->root &&
                             !heap_is_stack(search->heap, object);
    return old;
}

/* Returns whether it holds new objects by the other kind of edge too. */
static bool claim_from_old(struct search *search, uint32_t object, bool internal)
{
    struct edges edges = edges_of(search->heap, object);
    struct old_object old = {0};
    bool has_others = false;
    for (uint64_t i = 0; i < edges.count; i++) {
        struct heap_name edge = edge_at(&edges, i);
        if (search->changes->ages[edge.target] != AGE_NEW ||
            search->counted_by[edge.target] == object ||
            edge_tier(search->heap, object, edge) == TIER_STACK)
            continue;
        if (!old.index)
            old = describe_old(search, object, &edges);
        if (is_internal_edge(search, &old, edge) != internal) {
            has_others = true;
        } else if (!internal || !search->holders->first[edge.target]) {
            search->counted_by[edge.target] = object;
            claim_all_from(search, holder_of_edge(search, &old, edge, internal), edge.target);
        }
    }
    return has_others;
}

static void add_growth_in_place(struct search *search, const struct resized *change)
{
    const struct heap *heap = search->heap;
    uint32_t object = change->object;
    if (!change->length && !change->bytes)
        return;
    bool is_internal = heap_at(heap, object)->type == HEAP_DATA &&
                       search->changes->routes->tiers[object] == TIER_INTERNAL;
    uint32_t visible = visible_self(search, object, &is_internal);
    uint32_t index = holder_for(search, path_to(search->paths, object), visible, is_internal);
    struct holder *holder = holder_at(search, index);
    add_member(search, index, object, change->length > 0);
    /* A variable that gets a longer copy each time is stored into, and its value never is. */
    add_member(search, index, search->changes->routes->to[object].parent, false);
    holder->own_bytes += change->bytes;
    /* A shared root's growth is already in the length of the Array or String that uses it. */
    if (visible == object || heap_at(heap, search->changes->routes->to[object].parent)->type !=
                                 heap_at(heap, object)->type)
        holder->entries_added += change->length;
}

struct holders *holders_find(const struct changes *changes, struct paths *paths)
{
    uint32_t size = heap_size(changes->heap);
    struct holders *holders = g_new0(struct holders, 1);
    holders->list = g_array_set_size(g_array_new(FALSE, TRUE, sizeof(struct holder)), 1);
    holders->members = g_array_new(FALSE, FALSE, sizeof(struct holder_member));
    holders->is_entry = g_new0(bool, size);
    holders->first = g_new0(uint32_t, size);
    holders->second = g_new0(uint32_t, size);
    g_autoptr(GHashTable) by_path = g_hash_table_new(NULL, NULL);
    g_autofree uint32_t *counted_by = g_new0(uint32_t, size);
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autofree bool *is_counted = g_new0(bool, size);
    struct search search = {changes->heap, changes,    paths,      holders,
                            by_path,       counted_by, is_counted, pending};

    /* The VM's caches come last, and get only what nothing else holds. */
    g_autoptr(GArray) internal = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (uint32_t i = 0; i < changes->routes->count; i++) {
        uint32_t object = changes->routes->order[i];
        if (changes->ages[object] == AGE_OLD && claim_from_old(&search, object, false))
            g_array_append_val(internal, object);
    }
    for (guint i = 0; i < internal->len; i++)
        claim_from_old(&search, g_array_index(internal, uint32_t, i), true);
    for (guint i = 0; i < changes->resized->len; i++)
        add_growth_in_place(&search, &g_array_index(changes->resized, struct resized, i));
    return holders;
}

void holders_destroy(struct holders *holders)
{
    g_array_unref(holders->list);
    g_array_unref(holders->members);
    g_free(holders->is_entry);
    g_free(holders->first);
    g_free(holders->second);
    g_free(holders);
}
