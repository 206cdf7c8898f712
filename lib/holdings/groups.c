#include "holdings/groups.h"

#include "base/numbers.h"

/* While a row is sorted, `row_of` has this and a group's index for each member of a group. */
#define IN_GROUP 0x80000000U
#define ABSORBED UINT32_MAX
#define CACHE_BITS 8
/* A row with less than this part of the heap gets no children. */
#define MIN_SHARE 2000

/* How often a class must recur, within so many steps down, to make a linked structure. */
#define MAX_CHAIN_STEPS 24
#define MIN_LINKS 3
#define MIN_LINKS_OF_COLLECTIONS 8 /* more, since collections nest without being linked */
#define MAX_STEPS_BETWEEN_NODES 3

#define MIN_ALIKE_KEYS 4
#define MIN_SHARE_OF_KEY 10
/* Beyond so many groups, small entries lose their keys at once, which bounds the memory. */
#define MAX_GROUPS_WITH_KEYS 20000
#define MIN_ALIKE_CONSTANTS 100

/* The key of the cache: everything that decides the path to an object. */
struct likeness {
    uint32_t path_of_parent;
    uint32_t label;
    uint32_t classes[2];
    uint32_t details[2];
    uint32_t tiers;
    uint32_t is_direct;
};

struct sorting {
    const struct grouping *grouping;
    const struct heap *heap;
    const struct routes *routes;
    struct tree_row *row;
    uint32_t path; /* with which the paths of its children start */
    uint32_t class_name;
    index_list pending; /* objects whose children are to be sorted */
    group_list groups;
    GHashTable *by_name;
    struct {
        struct likeness likeness;
        uint32_t group;
    } cache[1U << CACHE_BITS];
};

void grouping_init(struct grouping *grouping, const struct dominators *dominators, uint32_t *row_of)
{
    const struct routes *routes = dominators->routes;
    const struct heap *heap = routes->heap;
    *grouping = (struct grouping){.heap = heap,
                                  .dominators = dominators,
                                  .paths = paths_create(routes),
                                  .first_child = large_new(uint32_t, heap_size(heap)),
                                  .next = large_new(uint32_t, heap_size(heap)),
                                  .heaviest_child = large_new(uint32_t, heap_size(heap)),
                                  .row_of = row_of,
                                  .min_bytes = dominators->retained[heap->root] / MIN_SHARE};
    for (uint32_t i = routes->count; i-- > 1;) {
        uint32_t object = routes->order[i];
        uint32_t parent = dominators->parent[object];
        grouping->next[object] = grouping->first_child[parent];
        grouping->first_child[parent] = object;
        if (dominators->retained[object] >= dominators->retained[grouping->heaviest_child[parent]])
            grouping->heaviest_child[parent] = object;
    }
}

void grouping_deinit(struct grouping *grouping)
{
    paths_destroy(grouping->paths);
    large_free(grouping->first_child);
    large_free(grouping->next);
    large_free(grouping->heaviest_child);
}

static uint32_t resolve(const struct sorting *sorting, uint32_t index)
{
    struct holder_group *groups = sorting->groups.at;
    uint32_t last = index;
    while (groups[last].merged_into)
        last = groups[last].merged_into;
    if (last != index)
        groups[index].merged_into = last;
    return last;
}

/* Finds or makes the group that has the path, the class and the `is_opened` of `wanted`. */
static uint32_t group_like(struct sorting *sorting, struct holder_group wanted)
{
    /* GLib hashes only the low half of a pointer. */
    uint32_t low = (wanted.class_name << 1 | wanted.is_opened) ^ wanted.path * 0x9e3779b1U;
    void *key = GSIZE_TO_POINTER((gsize)wanted.path << 32 | low);
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(sorting->by_name, key));
    if (index)
        return resolve(sorting, index);
    list_push(&sorting->groups, wanted);
    g_hash_table_insert(sorting->by_name, key, GUINT_TO_POINTER(sorting->groups.count - 1));
    return sorting->groups.count - 1;
}

static void append(const struct sorting *sorting, struct holder_group *group,
                   const struct holder_group *more)
{
    const uint64_t *retained = sorting->grouping->dominators->retained;
    *(group->count ? &sorting->grouping->next[group->last] : &group->first) = more->first;
    if (!group->count || retained[more->largest] > retained[group->largest])
        group->largest = more->largest;
    group->last = more->last;
    group->count += more->count;
    group->links += more->links;
    group->bytes += more->bytes;
}

static void merge(const struct sorting *sorting, uint32_t into, uint32_t from)
{
    if (into == from)
        return;
    append(sorting, &sorting->groups.at[into], &sorting->groups.at[from]);
    sorting->groups.at[from] = (struct holder_group){.merged_into = into};
}

static void add_member(const struct sorting *sorting, uint32_t index, uint32_t object,
                       uint64_t bytes)
{
    struct holder_group one = {
        .first = object, .last = object, .largest = object, .count = 1, .bytes = bytes};
    sorting->grouping->next[object] = 0;
    sorting->grouping->row_of[object] = IN_GROUP | index;
    append(sorting, &sorting->groups.at[resolve(sorting, index)], &one);
}

static void absorb(struct sorting *sorting, uint32_t object)
{
    sorting->grouping->row_of[object] = sorting->row->number;
    list_push(&sorting->pending, object);
}

static uint32_t group_of(const struct sorting *sorting, uint32_t object)
{
    uint32_t row = sorting->grouping->row_of[object];
    return row & IN_GROUP ? resolve(sorting, row & ~IN_GROUP) : 0;
}

/* How many objects of the class are on the heaviest way down from `object`, not counting it. */
static int count_links(const struct sorting *sorting, uint32_t object, int max_steps)
{
    int links = 0;
    while (max_steps-- && (object = sorting->grouping->heaviest_child[object]))
        links += heap_class_name(sorting->heap, object) == sorting->class_name;
    return links;
}

static bool starts_chain(const struct sorting *sorting, const struct holder_group *members)
{
    bool is_collection = heap_is_collection(heap_at(sorting->heap, members->largest));
    return members->links >= MIN_LINKS ||
           count_links(sorting, members->largest, MAX_CHAIN_STEPS) >=
               (is_collection ? MIN_LINKS_OF_COLLECTIONS : MIN_LINKS);
}

/*
 * No node of a list with two ends dominates another, so they are all siblings. Each joins the node
 * through which it was reached, and where the two halves meet they become one group.
 */
static bool join_chain(struct sorting *sorting, uint32_t object)
{
    const struct heap *heap = sorting->heap;
    struct route route = sorting->routes->to[object];
    uint32_t class_name = heap_class_name(heap, object);
    uint32_t index = group_of(sorting, route.parent);
    if (!index || sorting->groups.at[index].is_opened ||
        heap_class_name(heap, route.parent) != class_name ||
        (heap_is_collection(heap_at(heap, object)) && !label_is_name(route.label)))
        return false;
    bool is_node = sorting->groups.at[index].links > 0;
    uint32_t count;
    const uint32_t *references = heap_references(heap, object, &count);
    for (uint32_t i = 0; i < count; i++) {
        if (heap_class_name(heap, references[i]) != class_name)
            continue;
        is_node = true;
        uint32_t other = group_of(sorting, references[i]);
        if (other && other != index && sorting->groups.at[other].links) {
            merge(sorting, MIN(index, other), MAX(index, other));
            index = MIN(index, other);
        }
    }
    if (is_node) {
        add_member(sorting, index, object, sorting->grouping->dominators->retained[object]);
        sorting->groups.at[index].links++;
    }
    return is_node;
}

static uint32_t detail_of(const struct heap *heap, uint32_t object)
{
    return heap_has_length(heap_at(heap, object)) ? 0 : heap_at(heap, object)->detail;
}

static bool is_key(const struct heap *heap, uint32_t label)
{
    return label_is_name(label) && heap_text(heap, label)[0] == '[';
}

/* Gives ABSORBED for an object that adds nothing to the row's path. */
static uint32_t group_by_path(struct sorting *sorting, uint32_t object)
{
    const struct heap *heap = sorting->heap;
    struct paths *paths = sorting->grouping->paths;
    struct route route = sorting->routes->to[object];
    if (sorting->groups.count > MAX_GROUPS_WITH_KEYS && is_key(heap, route.label) &&
        sorting->grouping->dominators->retained[object] < sorting->grouping->min_bytes)
        route.label = 0;
    bool is_direct =
        sorting->row->parent && sorting->grouping->row_of[route.parent] == sorting->row->number;
    struct likeness likeness = {
        .path_of_parent = is_direct ? sorting->path : path_to(paths, route.parent),
        .label = route.label,
        .classes = {heap_class_name(heap, object), heap_class_name(heap, route.parent)},
        .details = {detail_of(heap, object), detail_of(heap, route.parent)},
        .tiers = sorting->routes->tiers[object] << 8 | sorting->routes->tiers[route.parent],
        .is_direct = is_direct};
    uint32_t hash = (likeness.label * 31 + likeness.classes[0]) * 31 + likeness.path_of_parent;
    __auto_type known = &sorting->cache[hash * 0x9e3779b1U >> (32 - CACHE_BITS)];
    if (known->group && memcmp(&known->likeness, &likeness, sizeof(likeness)) == 0)
        return known->group;

    struct holder_group wanted = {.path = path_after(paths, likeness.path_of_parent, route.parent,
                                                     (struct heap_name){object, route.label}),
                                  .class_name = likeness.classes[0],
                                  .is_direct = is_direct};
    known->likeness = likeness;
    known->group =
        is_direct && wanted.path == sorting->path ? ABSORBED : group_like(sorting, wanted);
    return known->group;
}

static void sort_object(struct sorting *sorting, uint32_t object)
{
    if (sorting->row->is_linked) {
        bool is_node = heap_class_name(sorting->heap, object) == sorting->class_name;
        sorting->row->count += is_node;
        if (is_node || count_links(sorting, object, MAX_STEPS_BETWEEN_NODES)) {
            absorb(sorting, object);
            return;
        }
    }
    if (join_chain(sorting, object))
        return;
    uint32_t index = group_by_path(sorting, object);
    if (index == ABSORBED)
        absorb(sorting, object);
    else
        add_member(sorting, index, object, sorting->grouping->dominators->retained[object]);
}

/* Whether an object at the top is only the VM's way to the things that a programmer would know. */
static bool is_scaffolding(const struct sorting *sorting, uint32_t object)
{
    const struct heap *heap = sorting->heap;
    if (sorting->routes->tiers[object] == TIER_NAMED)
        return sorting->routes->to[object].label == LABEL_OWN_NAME;
    return !label_is_name(sorting->routes->to[object].label) &&
           (heap_is_hidden(heap, object) || heap_is_code(heap, object) ||
            heap_is_stack(heap, object) || heap_lists_threads(heap, object));
}

static void sort_top_object(struct sorting *sorting, uint32_t object)
{
    const struct heap *heap = sorting->heap;
    if (object >= heap->first_root) {
        absorb(sorting, object);
        return;
    }
    if (!is_scaffolding(sorting, object)) {
        sort_object(sorting, object);
        return;
    }
    struct holder_group wanted = {.is_opened = true};
    if (!heap_is_code(heap, object)) {
        wanted.path = path_to(sorting->grouping->paths, object);
        wanted.class_name = heap_class_name(heap, object);
    }
    /* A method's literals are part of its code. */
    uint64_t retained = sorting->grouping->dominators->retained[object];
    bool is_whole = heap_is_iseq(heap, object) && retained < sorting->grouping->min_bytes;
    add_member(sorting, group_like(sorting, wanted), object,
               is_whole ? retained : heap_at(heap, object)->bytes);
    if (!is_whole)
        list_push(&sorting->pending, object);
}

static void rename_group(struct sorting *sorting, uint32_t index, uint32_t path)
{
    const struct holder_group *group = &sorting->groups.at[index];
    struct holder_group wanted = {
        .path = path, .class_name = group->class_name, .is_direct = group->is_direct};
    if (path != group->path)
        merge(sorting, group_like(sorting, wanted), index);
}

/* A key is worth its name if it has much of the row, or if most of the row's Hashes have it. */
static bool has_minor_key(const struct sorting *sorting, const struct holder_group *group,
                          uint64_t row_bytes)
{
    if (!group->count || !group->is_direct)
        return false;
    return is_key(sorting->heap, sorting->routes->to[group->first].label) &&
           group->bytes < row_bytes / MIN_SHARE_OF_KEY &&
           (group->count == 1 || group->count <= sorting->row->count / 2);
}

static void fold_keys(struct sorting *sorting, uint64_t row_bytes)
{
    SCOPED_LARGE index_list minor = {0};
    for (uint32_t i = 1; i < sorting->groups.count; i++) {
        if (has_minor_key(sorting, &sorting->groups.at[i], row_bytes))
            list_push(&minor, i);
    }
    for (uint32_t i = 0; minor.count >= MIN_ALIKE_KEYS && i < minor.count; i++) {
        uint32_t object = sorting->groups.at[minor.at[i]].first;
        rename_group(sorting, minor.at[i],
                     path_after(sorting->grouping->paths, sorting->path,
                                sorting->routes->to[object].parent, (struct heap_name){object, 0}));
    }
}

/* The module, if the group is a constant that is too small to matter alone. Else 0. */
static uint32_t module_of_minor_constant(const struct sorting *sorting,
                                         const struct holder_group *group)
{
    if (!group->count || group->is_opened || group->bytes >= sorting->grouping->min_bytes)
        return 0;
    struct route route = sorting->routes->to[group->first];
    return label_is_name(route.label) && heap_text(sorting->heap, route.label)[0] == ':'
               ? route.parent
               : 0;
}

/* A module that gets its constants from const_set is being used as a collection. */
static void fold_constants(struct sorting *sorting)
{
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    uint32_t end = sorting->groups.count;
    for (uint32_t i = 1; i < end; i++) {
        void *module = GUINT_TO_POINTER(module_of_minor_constant(sorting, &sorting->groups.at[i]));
        guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, module));
        g_hash_table_insert(counts, module, GUINT_TO_POINTER(count + 1));
    }
    for (uint32_t i = 1; i < end; i++) {
        uint32_t module = module_of_minor_constant(sorting, &sorting->groups.at[i]);
        if (!module || GPOINTER_TO_UINT(g_hash_table_lookup(counts, GUINT_TO_POINTER(module))) <
                           MIN_ALIKE_CONSTANTS)
            continue;
        struct holder_group wanted = {.path = path_to(sorting->grouping->paths, module),
                                      .class_name = sorting->groups.at[i].class_name,
                                      .is_opened = true,
                                      .is_constants = true};
        merge(sorting, group_like(sorting, wanted), i);
    }
}

/* A shared object is named after its own route, which can have a key at any step. */
static void fold_shared(struct sorting *sorting)
{
    SCOPED_LARGE index_list shared = {0};
    SCOPED_LARGE LARGE_LIST(struct weighed_path) paths = {0};
    for (uint32_t i = 1; i < sorting->groups.count; i++) {
        const struct holder_group *group = &sorting->groups.at[i];
        if (group->count && !group->is_opened && !group->is_direct) {
            list_push(&shared, i);
            list_push(&paths, (struct weighed_path){group->path, group->bytes});
        }
    }
    if (shared.count < MIN_ALIKE_KEYS)
        return;
    paths_fold_alike(sorting->grouping->paths, paths.at, paths.count);
    for (uint32_t i = 0; i < shared.count; i++) {
        if (sorting->groups.at[shared.at[i]].count)
            rename_group(sorting, shared.at[i], paths.at[i].path);
    }
}

static int compare_groups(const void *left, const void *right)
{
    const struct holder_group *a = left;
    const struct holder_group *b = right;
    if (a->bytes != b->bytes)
        return a->bytes > b->bytes ? -1 : 1;
    return COMPARE(a->first, b->first);
}

static group_list sorted_groups(group_list groups)
{
    uint32_t kept = 0;
    for (uint32_t i = 0; i < groups.count; i++) {
        if (groups.at[i].count)
            groups.at[kept++] = groups.at[i];
    }
    groups.count = kept;
    list_sort(&groups, compare_groups);
    return groups;
}

group_list groups_below(struct grouping *grouping, struct tree_row *row,
                        const struct holder_group *members)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(NULL, NULL);
    g_autofree struct sorting *sorting = g_new0(struct sorting, 1);
    sorting->grouping = grouping;
    sorting->heap = grouping->heap;
    sorting->routes = grouping->dominators->routes;
    sorting->row = row;
    sorting->class_name = members->class_name;
    sorting->by_name = by_name;
    row->is_linked = row->parent && starts_chain(sorting, members);
    sorting->path = row->is_linked ? path_and_so_on(grouping->paths, members->path) : members->path;
    list_push(&sorting->groups, (struct holder_group){0});

    for (uint32_t object = members->first; object; object = grouping->next[object])
        list_push(&sorting->pending, object);
    for (uint32_t i = 0; i < sorting->pending.count; i++) {
        for (uint32_t child = grouping->first_child[sorting->pending.at[i]], next; child;
             child = next) {
            next = grouping->next[child];
            (row->parent ? sort_object : sort_top_object)(sorting, child);
        }
    }
    large_free(sorting->pending.at);
    fold_keys(sorting, members->bytes);
    if (!row->parent)
        fold_constants(sorting);
    fold_shared(sorting);
    return sorted_groups(sorting->groups);
}
