#include "heap/why.h"

#include <inttypes.h>

#include "heap/paths.h"

struct inquiry {
    const struct heap *heap;
    bool *subjects;
    struct routes *routes;
    struct routes *around; /* those that pass through no subject */
    bool *counted;
    GArray *pending;
    GHashTable *by_path;
    struct why *result;
};

static void inquiry_deinit(struct inquiry *inquiry)
{
    g_free(inquiry->subjects);
    g_free(inquiry->counted);
    routes_destroy(inquiry->routes);
    g_clear_pointer(&inquiry->around, routes_destroy);
    g_array_unref(inquiry->pending);
    g_hash_table_unref(inquiry->by_path);
    g_clear_pointer(&inquiry->result, why_destroy);
}

#define SCOPED_INQUIRY __attribute__((cleanup(inquiry_deinit))) struct inquiry

static struct inquiry inquiry_begin(const struct heap *heap)
{
    struct why *result = g_new0(struct why, 1);
    result->paths = g_array_new(FALSE, TRUE, sizeof(struct holder_path));
    result->texts = g_string_chunk_new(4096);
    return (struct inquiry){.heap = heap,
                            .subjects = g_new0(bool, heap_size(heap)),
                            .routes = routes_create(heap, NULL),
                            .counted = g_new0(bool, heap_size(heap)),
                            .pending = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
                            .by_path = g_hash_table_new(NULL, NULL),
                            .result = result};
}

static void add_totals(struct heap_totals *sum, struct heap_totals more)
{
    sum->objects += more.objects;
    sum->bytes += more.bytes;
}

/* What several subjects hold between them goes to the first that is weighed. */
static struct heap_totals weigh(struct inquiry *inquiry, uint32_t subject)
{
    const struct heap *heap = inquiry->heap;
    struct heap_totals totals = {0};
    GArray *pending = g_array_append_val(inquiry->pending, subject);
    while (pending->len) {
        uint32_t object = g_array_index(pending, uint32_t, --pending->len);
        add_totals(&totals, (struct heap_totals){1, heap_at(heap, object)->bytes});
        struct edges edges = edges_of(heap, object);
        for (uint64_t i = 0; i < edges.count; i++) {
            uint32_t target = edge_at(&edges, i).target;
            if (inquiry->around->tiers[target] || inquiry->subjects[target] ||
                inquiry->counted[target])
                continue;
            inquiry->counted[target] = true;
            g_array_append_val(pending, target);
        }
    }
    add_totals(&inquiry->result->own, (struct heap_totals){1, heap_at(heap, subject)->bytes});
    add_totals(&inquiry->result->retained, totals);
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
    add_totals(&g_array_index(list, struct holder_path, number - 1).retained, more.retained);
}

static void add_referrers(struct inquiry *inquiry, struct paths *paths, uint32_t subject,
                          enum route_tier tier)
{
    const struct heap *heap = inquiry->heap;
    const struct routes *routes = inquiry->around;
    for (uint32_t i = 0; i < routes->count; i++) {
        uint32_t parent = routes->order[i];
        struct edges edges = edges_of(heap, parent);
        uint64_t at = 0;
        while (at < edges.count && edge_at(&edges, at).target != subject)
            at++;
        if (at == edges.count || parent == subject ||
            MAX(edge_tier(heap, parent, edge_at(&edges, at)), routes->tiers[parent]) != tier)
            continue;
        add_path(inquiry, paths, path_along(paths, parent, edge_at(&edges, at)),
                 (struct holder_path){.count = 1, .address = heap_at(heap, parent)->address});
    }
}

static const char *keep_text(const struct inquiry *inquiry, uint32_t text)
{
    return text ? g_string_chunk_insert(inquiry->result->texts, heap_text(inquiry->heap, text))
                : NULL;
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
    inquiry.around = routes_create(heap, inquiry.subjects);
    struct why *result = inquiry.result;
    result->address = address;
    result->class_name = keep_text(&inquiry, heap_class_name(heap, subject));
    result->file = keep_text(&inquiry, heap_site(heap, subject)->file);
    result->line = heap_site(heap, subject)->line;
    weigh(&inquiry, subject);

    SCOPED(paths) paths = paths_create(inquiry.around);
    if (inquiry.around->to[subject].label == LABEL_OWN_NAME && !heap->has_names)
        add_path(&inquiry, paths, path_to(paths, subject), (struct holder_path){.count = 1});
    for (enum route_tier tier = TIER_NAMED; tier <= TIER_STACK; tier++)
        add_referrers(&inquiry, paths, subject, tier);
    *why = g_steal_pointer(&inquiry.result);
    return NULL;
}

static bool has_class(const struct heap *heap, uint32_t name)
{
    for (uint32_t i = 1; name && i < heap->first_root; i++) {
        if (heap_class_name(heap, i) == name ||
            (heap_is_module(heap_at(heap, i)) && heap_detail(heap, i)->name == name))
            return true;
    }
    return false;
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

struct error *why_of_class(const struct heap *heap, const char *name, struct why **why)
{
    uint32_t text = heap_find_text(heap, g_str_has_prefix(name, "::") ? name + 2 : name);
    if (!has_class(heap, text))
        return error_create("there is no class %s; give its full name, as in Net::HTTP, or an "
                            "address that starts with 0x",
                            name);
    SCOPED_INQUIRY inquiry = inquiry_begin(heap);
    inquiry.result->class_name = keep_text(&inquiry, text);
    for (uint32_t i = 1; i < heap->first_root; i++) {
        inquiry.subjects[i] = heap_class_name(heap, i) == text;
        if (inquiry.subjects[i] && !inquiry.routes->tiers[i])
            add_totals(&inquiry.result->unrooted, (struct heap_totals){1, heap_at(heap, i)->bytes});
    }
    inquiry.around = routes_create(heap, inquiry.subjects);

    SCOPED(paths) paths = paths_create(inquiry.routes);
    for (uint32_t i = 0; i < inquiry.routes->count; i++) {
        uint32_t object = inquiry.routes->order[i];
        if (inquiry.subjects[object])
            add_path(&inquiry, paths, path_to(paths, object),
                     (struct holder_path){.count = 1,
                                          .address = heap_at(heap, object)->address,
                                          .retained = weigh(&inquiry, object)});
    }
    fold_paths(&inquiry, paths);
    *why = g_steal_pointer(&inquiry.result);
    return NULL;
}

void why_destroy(struct why *why)
{
    g_array_unref(why->paths);
    g_string_chunk_free(why->texts);
    g_free(why);
}
