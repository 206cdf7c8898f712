#include "heap/why.h"

#include <inttypes.h>

#include "heap/paths.h"
#include "heap/subjects.h"

struct inquiry {
    const struct heap *heap;
    bool *subjects;
    struct routes *routes;
    struct routes *around; /* those that pass through no subject */
    bool *counted;
    index_list pending;
    struct class_totals *classes;
    GHashTable *by_path;
    struct why *result;
};

static void inquiry_deinit(struct inquiry *inquiry)
{
    large_free(inquiry->subjects);
    large_free(inquiry->counted);
    routes_destroy(inquiry->routes);
    g_clear_pointer(&inquiry->around, routes_destroy);
    large_free(inquiry->pending.at);
    class_totals_destroy(inquiry->classes);
    g_hash_table_unref(inquiry->by_path);
    g_clear_pointer(&inquiry->result, why_destroy);
}

#define SCOPED_INQUIRY __attribute__((cleanup(inquiry_deinit))) struct inquiry

static struct inquiry inquiry_begin(const struct heap *heap)
{
    struct why *result = g_new0(struct why, 1);
    result->heap = heap;
    result->paths = g_array_new(FALSE, TRUE, sizeof(struct holder_path));
    result->texts = g_string_chunk_new(4096);
    return (struct inquiry){.heap = heap,
                            .subjects = large_new(bool, heap_size(heap)),
                            .routes = routes_create(heap, NULL),
                            .counted = large_new(bool, heap_size(heap)),
                            .classes = class_totals_create(),
                            .by_path = g_hash_table_new(NULL, NULL),
                            .result = result};
}

static struct why *inquiry_finish(struct inquiry *inquiry)
{
    inquiry->result->classes = class_totals_list(inquiry->classes);
    return g_steal_pointer(&inquiry->result);
}

/* Whether every way to it that avoids the subjects is worse than its route, if there is any. */
static bool depends_on_subjects(const struct inquiry *inquiry, uint32_t object)
{
    uint8_t tier = inquiry->around->tiers[object];
    return !tier || tier > inquiry->routes->tiers[object];
}

/* What several subjects hold between them goes to the first that is weighed. */
static struct heap_totals weigh(struct inquiry *inquiry, uint32_t subject)
{
    const struct heap *heap = inquiry->heap;
    struct why *result = inquiry->result;
    struct heap_totals totals = {0};
    list_push(&inquiry->pending, subject);
    while (inquiry->pending.count) {
        uint32_t object = list_pop(&inquiry->pending);
        struct heap_totals own = heap_totals_of(heap, object);
        bool would_go = object == subject || !inquiry->around->tiers[object];
        heap_totals_add(would_go ? &totals : &result->shared_with_vm, own);
        if (would_go)
            class_totals_add(inquiry->classes, heap_class_name(heap, object), own);
        struct edges edges = edges_of(heap, object);
        for (uint64_t i = 0; i < edges.count; i++) {
            uint32_t target = edge_at(&edges, i).target;
            if (!depends_on_subjects(inquiry, target) || inquiry->subjects[target] ||
                inquiry->counted[target])
                continue;
            inquiry->counted[target] = true;
            list_push(&inquiry->pending, target);
        }
    }
    heap_totals_add(&result->own, heap_totals_of(heap, subject));
    heap_totals_add(&result->retained, totals);
    return totals;
}

static void add_path(struct inquiry *inquiry, const struct paths *paths, uint32_t path,
                     struct holder_path more)
{
    GArray *list = inquiry->result->paths;
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(inquiry->by_path, GUINT_TO_POINTER(path)));
    if (!number) {
        g_autofree char *text = path_text(paths, path);
        more.path = g_string_chunk_insert(inquiry->result->texts, text);
        g_array_append_val(list, more);
        g_hash_table_insert(inquiry->by_path, GUINT_TO_POINTER(path), GUINT_TO_POINTER(list->len));
        return;
    }
    g_array_index(list, struct holder_path, number - 1).count += more.count;
    heap_totals_add(&g_array_index(list, struct holder_path, number - 1).retained, more.retained);
}

static void add_referrers(struct inquiry *inquiry, struct paths *paths, uint32_t subject,
                          enum route_tier tier)
{
    const struct heap *heap = inquiry->heap;
    const struct routes *routes = inquiry->around;
    for (uint32_t i = 0; i < routes->count; i++) {
        uint32_t parent = routes->order[i];
        struct edges edges = edges_of(heap, parent);
        /* Each name is a path. The plain references repeat them, and else count as one. */
        bool found = false;
        for (uint64_t at = 0; at < edges.count && parent != subject; at++) {
            struct heap_name edge = edge_at(&edges, at);
            if (edge.target != subject || (found && !label_is_name(edge.label)))
                continue;
            found = true;
            if (MAX(edge_tier(heap, parent, edge), routes->tiers[parent]) == tier)
                add_path(
                    inquiry, paths, path_along(paths, parent, edge),
                    (struct holder_path){.count = 1, .address = heap_at(heap, parent)->address});
        }
    }
}

static const char *text_or_null(const struct heap *heap, uint32_t text)
{
    return text ? heap_text(heap, text) : NULL;
}

static void explain_one(struct inquiry *inquiry, uint32_t subject)
{
    const struct heap *heap = inquiry->heap;
    inquiry->around = routes_create(heap, inquiry->subjects);
    struct why *result = inquiry->result;
    result->address = heap_at(heap, subject)->address;
    result->class_name = text_or_null(heap, heap_class_name(heap, subject));
    result->file = text_or_null(heap, heap_site(heap, subject)->file);
    result->line = heap_site(heap, subject)->line;
    weigh(inquiry, subject);

    SCOPED(paths) paths = paths_create(inquiry->around);
    if (inquiry->around->to[subject].label == LABEL_OWN_NAME && !heap->has_names)
        add_path(inquiry, paths, path_to(paths, subject), (struct holder_path){.count = 1});
    for (enum route_tier tier = TIER_NAMED; tier <= TIER_STACK; tier++)
        add_referrers(inquiry, paths, subject, tier);
}

struct error *why_of_address(const struct heap *heap, uint64_t address, struct why **why)
{
    uint32_t subject = 1;
    while (subject < heap->first_root && heap_at(heap, subject)->address != address)
        subject++;
    SCOPED_INQUIRY inquiry = inquiry_begin(heap);
    if (subject < heap->first_root && !inquiry.routes->tiers[subject])
        return error_create("the object at 0x%" PRIx64
                            " is in the dump, but no root reaches it: it is garbage, or is held in "
                            "a way that the dump does not show",
                            address);
    if (subject == heap->first_root)
        return error_create("nothing keeps an object at 0x%" PRIx64 " alive: it is garbage, was "
                            "moved by a compaction, or was never there. Try the name of its class",
                            address);
    inquiry.subjects[subject] = true;
    explain_one(&inquiry, subject);
    *why = inquiry_finish(&inquiry);
    return NULL;
}

static int compare_paths(const void *left, const void *right)
{
    const struct holder_path *a = left;
    const struct holder_path *b = right;
    if (a->retained.bytes != b->retained.bytes)
        return a->retained.bytes > b->retained.bytes ? -1 : 1;
    return strcmp(a->path, b->path);
}

/* Makes the list again, with alike paths as one. */
static void fold_paths(struct inquiry *inquiry, struct paths *paths)
{
    g_autoptr(GArray) apart = g_steal_pointer(&inquiry->result->paths);
    g_autofree struct weighed_path *folded = g_new0(struct weighed_path, apart->len);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, inquiry->by_path);
    for (void *path, *number; g_hash_table_iter_next(&iterator, &path, &number);) {
        guint i = GPOINTER_TO_UINT(number) - 1;
        folded[i] = (struct weighed_path){
            GPOINTER_TO_UINT(path), g_array_index(apart, struct holder_path, i).retained.bytes};
    }
    paths_fold_alike(paths, folded, apart->len);
    g_hash_table_remove_all(inquiry->by_path);
    inquiry->result->paths = g_array_new(FALSE, TRUE, sizeof(struct holder_path));
    for (guint i = 0; i < apart->len; i++)
        add_path(inquiry, paths, folded[i].path, g_array_index(apart, struct holder_path, i));
    g_array_sort(inquiry->result->paths, compare_paths);
}

static void explain_many(struct inquiry *inquiry)
{
    const struct heap *heap = inquiry->heap;
    inquiry->around = routes_create(heap, inquiry->subjects);
    SCOPED(paths) paths = paths_create(inquiry->routes);
    for (uint32_t i = 0; i < inquiry->routes->count; i++) {
        uint32_t object = inquiry->routes->order[i];
        if (inquiry->subjects[object])
            add_path(inquiry, paths, path_to(paths, object),
                     (struct holder_path){.count = 1,
                                          .address = heap_at(heap, object)->address,
                                          .retained = weigh(inquiry, object)});
    }
    fold_paths(inquiry, paths);
}

/* Gives struct class_total for the subjects that a root reaches. */
static GArray *classes_of_subjects(const struct inquiry *inquiry)
{
    const struct heap *heap = inquiry->heap;
    SCOPED(class_totals) classes = class_totals_create();
    for (uint32_t i = 1; i < heap->first_root; i++) {
        if (inquiry->subjects[i] && inquiry->routes->tiers[i])
            class_totals_add(classes, heap_class_name(heap, i), heap_totals_of(heap, i));
    }
    return class_totals_list(classes);
}

static void explain_class(struct inquiry *inquiry, uint32_t name, bool with_subclasses)
{
    const struct heap *heap = inquiry->heap;
    struct why *result = inquiry->result;
    result->class_name = heap_text(heap, name);
    result->with_subclasses = with_subclasses;
    if (with_subclasses)
        subjects_mark_descendants(heap, name, inquiry->subjects);
    for (uint32_t i = 1; i < heap->first_root; i++) {
        inquiry->subjects[i] |= heap_class_name(heap, i) == name;
        if (inquiry->subjects[i] && !inquiry->routes->tiers[i])
            heap_totals_add(&result->unrooted, heap_totals_of(heap, i));
    }
    explain_many(inquiry);
    if (result->own.objects || with_subclasses)
        return;
    subjects_mark_descendants(heap, name, inquiry->subjects);
    result->subclasses = classes_of_subjects(inquiry);
}

static struct error *explain_holder(struct inquiry *inquiry, const char *name)
{
    const struct heap *heap = inquiry->heap;
    uint32_t count = subjects_mark_holder(inquiry->routes, name, inquiry->subjects);
    if (!count)
        return error_create(
            "there is no class %s, and no such holder; give a class's full name, as "
            "in Net::HTTP, a holder as `memprof heap` prints it, in quotes, or an "
            "address that starts with 0x",
            name);
    inquiry->result->holder = g_string_chunk_insert(inquiry->result->texts, name);
    if (count == 1) {
        const bool *subject = memchr(inquiry->subjects, true, heap_size(heap));
        explain_one(inquiry, (uint32_t)(subject - inquiry->subjects));
        return NULL;
    }
    g_autoptr(GArray) classes = classes_of_subjects(inquiry);
    if (classes->len == 1)
        inquiry->result->class_name =
            heap_text(heap, g_array_index(classes, struct class_total, 0).name);
    explain_many(inquiry);
    return NULL;
}

static bool knows_superclasses(const struct heap *heap)
{
    for (uint32_t i = 0; i < heap->details.count; i++) {
        if (heap->details.at[i].superclass)
            return true;
    }
    return false;
}

struct error *why_of_name(const struct heap *heap, const char *name, bool with_subclasses,
                          struct why **why)
{
    uint32_t text = heap_find_text(heap, g_str_has_prefix(name, "::") ? name + 2 : name);
    bool is_class = subjects_has_class(heap, text);
    if (with_subclasses && !is_class)
        return error_create("there is no class %s; give its full name, as in Net::HTTP", name);
    if (with_subclasses && !knows_superclasses(heap))
        return error_create("this dump does not say what each class's superclass is; make one with "
                            "`memprof dump`, or leave out --subclasses");
    SCOPED_INQUIRY inquiry = inquiry_begin(heap);
    if (is_class)
        explain_class(&inquiry, text, with_subclasses);
    else
        TRY(explain_holder(&inquiry, name));
    *why = inquiry_finish(&inquiry);
    return NULL;
}

void why_destroy(struct why *why)
{
    g_array_unref(why->paths);
    g_clear_pointer(&why->classes, g_array_unref);
    g_clear_pointer(&why->subclasses, g_array_unref);
    g_string_chunk_free(why->texts);
    g_free(why);
}
