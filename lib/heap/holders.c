#include "heap/holders.h"

/* An object that gains more names than this, as by const_set, is being used as a collection. */
#define MAX_NEW_NAMES 8

/* A word on the stack of a new thread or fiber. */
struct stack_word {
    uint32_t holder;
    uint32_t target;
};

struct search {
    const struct heap *heap;
    const struct changes *changes;
    struct paths *paths;
    struct holders *holders;
    GHashTable *by_path;
    uint32_t *counted_by; /* the old object that last counted this new one as its own entry */
    bool *is_counted;     /* by object: whether it is in some holder's `count` */
    index_list pending;
    LARGE_LIST(struct stack_word) stack_words; /* claimed after the plain holders */
    bool may_share;
    uint32_t symbols_label; /* or 0 */
};

static struct holder *holder_at(const struct search *search, uint32_t index)
{
    return &search->holders->list.at[index];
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

static uint32_t holder_for(struct search *search, uint32_t path, uint32_t object,
                           enum holder_kind kind)
{
    void *key = holder_key(path, kind);
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(search->by_path, key));
    if (!index) {
        index = search->holders->list.count;
        struct holder holder = {.path = path, .object = object, .kind = kind};
        list_push(&search->holders->list, holder);
        g_hash_table_insert(search->by_path, key, GUINT_TO_POINTER(index));
    }
    holder_at(search, index)->count += !search->is_counted[object];
    search->is_counted[object] = true;
    return index;
}

static void add_member(const struct search *search, uint32_t holder, uint32_t object,
                       bool has_grown)
{
    struct holders *holders = search->holders;
    const struct holder_member *last =
        holders->members.count ? &holders->members.at[holders->members.count - 1] : NULL;
    struct holder_member member = {holder, object, has_grown};
    if (!last || last->holder != holder || last->object != object || last->has_grown != has_grown)
        list_push(&holders->members, member);
}

/* Returns whether what it holds is to be visited too. */
static bool claim(struct search *search, uint32_t holder, uint32_t object)
{
    struct holders *holders = search->holders;
    if (search->changes->ages[object] != AGE_NEW || holders->first[object] == holder)
        return false;
    if (!holders->first[object])
        holders->first[object] = holder;
    else if (holders->second[object] || !search->may_share)
        return false;
    else
        holders->second[object] = holder;
    return true;
}

/* An entry's successor may be from any line, since JIT code and the interpreter can disagree. */
static bool is_next_node(const struct search *search, uint32_t start, uint32_t parent,
                         uint32_t object)
{
    const struct heap *heap = search->heap;
    return heap_class_name(heap, object) == heap_class_name(heap, start) &&
           (search->holders->is_entry[parent] ||
            (heap_site(heap, object)->file == heap_site(heap, start)->file &&
             heap_site(heap, object)->line == heap_site(heap, start)->line));
}

static void count_entry(const struct search *search, uint32_t holder, uint32_t object)
{
    search->holders->is_entry[object] = true;
    holder_at(search, holder)->entries_added++;
}

/* With `is_node`, objects like `start` are taken for further nodes of a linked structure. */
static void claim_all_from(struct search *search, uint32_t holder, uint32_t start, bool is_node)
{
    const struct heap *heap = search->heap;
    bool wants_names = holder_at(search, holder)->kind == HOLDER_SYMBOLS;
    index_list *pending = &search->pending;
    if (claim(search, holder, start))
        list_push(pending, start);
    while (pending->count) {
        uint32_t object = list_pop(pending);
        if (wants_names && heap_at(heap, object)->type == HEAP_STRING)
            count_entry(search, holder, object);
        struct edges edges = edges_of(heap, object);
        bool waits = search->may_share && heap_is_stack(heap, object);
        for (uint64_t i = 0; i < edges.count; i++) {
            uint32_t target = edge_at(&edges, i).target;
            if (waits && edge_tier(heap, object, edge_at(&edges, i)) >= TIER_LOCAL) {
                list_push(&search->stack_words, (struct stack_word){holder, target});
            } else if (claim(search, holder, target)) {
                list_push(pending, target);
                if (is_node && is_next_node(search, start, object, target))
                    count_entry(search, holder, target);
            }
        }
    }
}

struct old_object {
    uint32_t index;
    uint32_t visible;
    bool is_internal;
    bool has_many_new_names;
};

static bool is_symbol_table(const struct search *search, uint32_t object)
{
    return search->symbols_label &&
           search->changes->routes->to[object].label == search->symbols_label;
}

/* The module whose methods it has, or 0. After a `prepend` they are in a hidden class. */
static uint32_t owner_of_methods(const struct heap *heap, uint32_t object)
{
    const struct heap_object *at = heap_at(heap, object);
    if (at->type == HEAP_ICLASS && heap_at(heap, at->class_object)->type == HEAP_CLASS)
        return at->class_object;
    return heap_is_module(at) ? object : 0;
}

/* Each module that is included or prepended is a hidden class in the chain of superclasses. */
static bool has_ancestors(const struct heap *heap, uint32_t object)
{
    return heap_is_module(heap_at(heap, object)) || heap_at(heap, object)->type == HEAP_ICLASS;
}

/* A machine stack goes on holding a collection that its variable has dropped. */
static bool is_stack_word(const struct search *search, uint32_t object)
{
    const struct routes *routes = search->changes->routes;
    return search->heap->names_locals && routes->tiers[object] == TIER_STACK &&
           !routes->to[object].label && heap_has_length(heap_at(search->heap, object)) &&
           heap_is_stack(search->heap, routes->to[object].parent);
}

static enum holder_kind kind_of_edge(const struct search *search, const struct old_object *old,
                                     struct heap_name edge)
{
    const struct heap *heap = search->heap;
    enum route_tier tier = edge_tier(heap, old->index, edge);
    if (tier >= TIER_LOCAL)
        return tier == TIER_LOCAL ? HOLDER_LOCAL : HOLDER_STACK;
    if (is_stack_word(search, old->visible))
        return HOLDER_STACK;
    if (is_symbol_table(search, old->visible))
        return HOLDER_SYMBOLS;
    if (label_is_name(edge.label))
        return old->has_many_new_names && heap_text(heap, edge.label)[0] == ':' ? HOLDER_CONSTANTS
                                                                                : HOLDER_PLAIN;
    if (heap_is_thread(heap, edge.target) || heap_is_program_root(heap, old->index))
        return HOLDER_PLAIN;
    if (heap_at(heap, edge.target)->type == HEAP_ICLASS && has_ancestors(heap, old->index))
        return HOLDER_ANCESTORS;
    if (owner_of_methods(heap, old->index) && heap_is_method_entry(heap, edge.target))
        return HOLDER_METHODS;
    return old->is_internal || tier == TIER_INTERNAL ? HOLDER_INTERNAL : HOLDER_PLAIN;
}

/* Ruby keeps an object's finalizers in a hidden Array, and before 3.0 each in one more. */
static uint32_t first_finalizer(const struct heap *heap, uint32_t object)
{
    for (int depth = 0; depth < 2; depth++) {
        uint32_t count;
        const uint32_t *references = heap_references(heap, object, &count);
        if (!count || heap_at(heap, object)->type != HEAP_ARRAY)
            break;
        object = references[0];
    }
    return object;
}

/* A collection is the holder of its entries. Each variable of anything else is one by itself. */
static bool is_variable(const struct heap *heap, const struct old_object *old,
                        struct heap_name edge, enum holder_kind kind)
{
    const struct heap_object *from = heap_at(heap, old->index);
    if (kind != HOLDER_PLAIN)
        return kind >= HOLDER_LOCAL && !heap_has_length(from);
    if (label_is_name(edge.label))
        return heap_text(heap, edge.label)[0] != '[' && !old->has_many_new_names;
    return !heap_has_length(from) && !heap_is_hidden(heap, edge.target) &&
           (from->type != HEAP_DATA || heap_is_thread(heap, edge.target));
}

static uint32_t path_of_variable(const struct search *search, uint32_t parent,
                                 struct heap_name edge)
{
    /* Its name must not depend on whether its fiber happens to be running. */
    if (heap_is_stack(search->heap, parent) && label_is_local(search->heap, edge.label))
        return path_along(search->paths, search->heap->root, edge);
    /* A captured variable of a method that still runs is better known by that method. */
    const struct routes *routes = search->changes->routes;
    if (heap_is_hidden(search->heap, parent) && routes->tiers[parent] == TIER_STACK &&
        label_is_local(search->heap, routes->to[edge.target].label))
        return path_to(search->paths, edge.target);
    return path_along(search->paths, parent, edge);
}

/*
 * A linked structure is reached from both ends, and from its last old node. Gives the holder that
 * has claimed its new nodes already, or 0.
 */
static uint32_t holder_of_chain(const struct search *search, uint32_t parent, struct heap_name edge)
{
    const struct heap *heap = search->heap;
    uint32_t first = search->holders->first[edge.target];
    if (!first || !holder_at(search, first)->first_node ||
        heap_class_name(heap, holder_at(search, first)->first_node) !=
            heap_class_name(heap, edge.target))
        return 0;
    bool is_other_end = holder_at(search, first)->parent == parent &&
                        holder_at(search, first)->first_node != edge.target;
    bool is_node = heap_class_name(heap, parent) == heap_class_name(heap, edge.target) ||
                   path_is_in_chain(search->paths, path_to(search->paths, parent));
    return is_other_end || is_node ? first : 0;
}

static void claim_edge(struct search *search, const struct old_object *old, struct heap_name edge,
                       enum holder_kind kind)
{
    const struct heap *heap = search->heap;
    uint32_t start = edge.target;
    uint32_t chain = kind == HOLDER_PLAIN ? holder_of_chain(search, old->index, edge) : 0;
    if (chain) {
        add_member(search, chain, old->index, false);
        return;
    }
    if (heap_is_program_root(heap, old->index) && heap_is_hidden(heap, start))
        edge.target = first_finalizer(heap, start);
    const struct heap_object *target = heap_at(heap, edge.target);
    bool variable = is_variable(heap, old, edge, kind);
    uint32_t named = kind == HOLDER_METHODS ? owner_of_methods(heap, old->index) : old->index;
    uint32_t index =
        variable ? holder_for(search, path_of_variable(search, old->index, edge), edge.target, kind)
                 : holder_for(search, path_to(search->paths, named), old->visible, kind);
    struct holder *holder = holder_at(search, index);
    add_member(search, index, old->index, false);
    search->holders->is_entry[edge.target] = true;
    if (variable && heap_has_length(target))
        add_member(search, index, edge.target, true);
    if (variable && heap_is_collection(target))
        holder->entries_added += target->length;
    else if (!heap_has_length(heap_at(heap, old->index)) && kind != HOLDER_INTERNAL &&
             kind != HOLDER_SYMBOLS && !(variable && target->type == HEAP_STRING))
        holder->entries_added++;
    bool is_node = variable && !heap_has_length(target) &&
                   (heap_at(heap, old->index)->type != HEAP_ROOT || label_is_name(edge.label));
    if (is_node && !holder->first_node) {
        holder->first_node = edge.target;
        holder->parent = old->index;
    }
    claim_all_from(search, index, start, is_node || kind == HOLDER_ANCESTORS);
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

/* Claims by the edges of the kinds from `first` to `last`. Returns whether it has later ones. */
static bool claim_from_old(struct search *search, uint32_t object, enum holder_kind first,
                           enum holder_kind last)
{
    struct edges edges = edges_of(search->heap, object);
    struct old_object old = {0};
    bool has_later = false;
    for (uint64_t i = 0; i < edges.count; i++) {
        struct heap_name edge = edge_at(&edges, i);
        if (search->changes->ages[edge.target] != AGE_NEW ||
            search->counted_by[edge.target] == object)
            continue;
        if (!old.index)
            old = describe_old(search, object, &edges);
        enum holder_kind kind = kind_of_edge(search, &old, edge);
        has_later |= kind > last;
        if (kind >= first && kind <= last &&
            (kind <= HOLDER_CONSTANTS || !search->holders->first[edge.target])) {
            search->counted_by[edge.target] = object;
            claim_edge(search, &old, edge, kind);
        }
    }
    return has_later;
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
    enum holder_kind kind = is_symbol_table(search, visible) ? HOLDER_SYMBOLS
                            : is_stack_word(search, visible) ? HOLDER_STACK
                            : is_internal                    ? HOLDER_INTERNAL
                                                             : HOLDER_PLAIN;
    uint32_t index = holder_for(search, path_to(search->paths, object), visible, kind);
    /* The lengths in the table of Symbols are those of its blocks, and not a count of Symbols. */
    if (kind == HOLDER_SYMBOLS)
        return;
    struct holder *holder = holder_at(search, index);
    add_member(search, index, object, change->length > 0);
    /* With `list += [entry]` the store is into the variable's owner, and never into the list. */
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
    list_push(&holders->list, (struct holder){0});
    holders->is_entry = large_new(bool, size);
    holders->first = large_new(uint32_t, size);
    holders->second = large_new(uint32_t, size);
    g_autoptr(GHashTable) by_path = g_hash_table_new(NULL, NULL);
    SCOPED_LARGE uint32_t *counted_by = large_new(uint32_t, size);
    SCOPED_LARGE bool *is_counted = large_new(bool, size);
    struct search search = {.heap = changes->heap,
                            .changes = changes,
                            .paths = paths,
                            .holders = holders,
                            .by_path = by_path,
                            .counted_by = counted_by,
                            .is_counted = is_counted,
                            .may_share = true,
                            .symbols_label = heap_find_text(changes->heap, SYMBOL_TABLE)};

    SCOPED_LARGE index_list later = {0};
    for (uint32_t i = 0; i < changes->routes->count; i++) {
        uint32_t object = changes->routes->order[i];
        if (changes->ages[object] == AGE_OLD &&
            claim_from_old(&search, object, HOLDER_PLAIN, HOLDER_CONSTANTS))
            list_push(&later, object);
    }
    /* From here on, nothing is shared: a stack has stale words, and the VM caches anything. */
    search.may_share = false;
    for (guint i = 0; i < search.stack_words.count; i++) {
        struct stack_word word = search.stack_words.at[i];
        claim_all_from(&search, word.holder, word.target, false);
    }
    for (enum holder_kind kind = HOLDER_ANCESTORS; kind < HOLDER_KIND_COUNT; kind++) {
        for (guint i = 0; i < later.count; i++)
            claim_from_old(&search, later.at[i], kind, kind);
    }
    for (guint i = 0; i < changes->resized.count; i++)
        add_growth_in_place(&search, &changes->resized.at[i]);
    large_free(search.pending.at);
    large_free(search.stack_words.at);
    return holders;
}

void holders_destroy(struct holders *holders)
{
    large_free(holders->list.at);
    large_free(holders->members.at);
    large_free(holders->is_entry);
    large_free(holders->first);
    large_free(holders->second);
    g_free(holders);
}
