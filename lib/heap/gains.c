/* Adds up what each holder has gained, and judges it. */
#include "heap/holders.h"

/* Any code that is loaded brings methods and Symbols. Fewer count only if they come steadily. */
#define SIGNIFICANT_DEFINITIONS 2000
#define MAX_SHARERS 5
#define MAX_SAMPLED_ENTRIES 64
/* A row's members stay in memory, and this many are enough to find the lines that add to it. */
#define MAX_MEMBERS 100000

struct site_count {
    uint32_t row;
    uint32_t file;
    int32_t line;
    uint32_t class_name;
    /* Not part of the key. */
    uint64_t objects;
    uint64_t bytes;
    uint64_t entries;
    uint32_t origin;
    uint32_t stack;
    uint64_t votes; /* for `stack`, by Boyer and Moore's majority vote */
};

struct row_notes {
    enum holder_kind kind;
    bool is_thread;
    uint64_t dead_threads;
};

struct gains {
    const struct heap *heap;
    const struct changes *changes;
    const struct holders *holders;
    struct leaks *leaks;
    uint32_t *rows; /* of each holder */
    GHashTable *sites;
    struct site_count *last_site;
    GArray *notes; /* struct row_notes, for each row */
};

static const char *keep_text(const struct gains *gains, uint32_t text)
{
    return g_string_chunk_insert_const(gains->leaks->texts, heap_text(gains->heap, text));
}

static struct weighed_path *fold_paths(const struct gains *gains, struct paths *paths)
{
    const struct holders *holders = gains->holders;
    struct weighed_path *folded = g_new0(struct weighed_path, holders->list.count);
    for (guint i = 1; i < holders->list.count; i++) {
        const struct holder *holder = &holders->list.at[i];
        folded[i] = (struct weighed_path){holder->path, (uint64_t)MAX(holder->own_bytes, 0)};
    }
    for (uint32_t i = 1; i < gains->heap->first_root; i++) {
        if (holders->first[i])
            folded[holders->first[i]].weight += heap_at(gains->heap, i)->bytes;
    }
    paths_fold_alike(paths, folded + 1, holders->list.count - 1);
    return folded;
}

static void add_row(const struct gains *gains, const struct holder *holder,
                    const struct paths *paths, uint32_t path)
{
    static const char *const suffixes[HOLDER_KIND_COUNT] = {
        [HOLDER_CONSTANTS] = SUFFIX_OF_CONSTANTS,
        [HOLDER_ANCESTORS] = SUFFIX_OF_ANCESTORS,
        [HOLDER_METHODS] = SUFFIX_OF_METHODS,
        [HOLDER_INTERNAL] = SUFFIX_OF_CACHES};
    g_autofree char *whole_path = path_text(paths, path);
    g_autofree char *last_name = path_owner(paths, path);
    g_autofree char *name = g_strconcat(whole_path, suffixes[holder->kind], NULL);
    g_autofree char *owner = g_strconcat(last_name, suffixes[holder->kind], NULL);
    struct leak leak = {.holder = g_string_chunk_insert(gains->leaks->texts, name),
                        .owner = g_string_chunk_insert(gains->leaks->texts, owner),
                        .class_name =
                            keep_text(gains, heap_class_name(gains->heap, holder->object)),
                        .address = heap_at(gains->heap, holder->object)->address,
                        .origin = heap_site(gains->heap, holder->object)->origin,
                        .is_internal = holder->kind == HOLDER_INTERNAL,
                        .renewal = gains->changes->renewals[holder->object],
                        .is_stack_word = holder->kind == HOLDER_STACK,
                        .on_stack = holder->kind >= HOLDER_LOCAL,
                        .is_string = heap_at(gains->heap, holder->object)->type == HEAP_STRING};
    struct row_notes notes = {.kind = holder->kind,
                              .is_thread = heap_is_thread(gains->heap, holder->object)};
    g_array_append_val(gains->notes, notes);
    leaks_add_row(gains->leaks, leak);
}

static void make_rows(const struct gains *gains, struct paths *paths)
{
    const struct holders *holders = gains->holders;
    g_autofree struct weighed_path *folded = fold_paths(gains, paths);
    g_autoptr(GHashTable) by_path = g_hash_table_new(NULL, NULL);
    for (guint i = 1; i < holders->list.count; i++) {
        const struct holder *holder = &holders->list.at[i];
        void *key = holder_key(folded[i].path, holder->kind);
        if (!g_hash_table_contains(by_path, key)) {
            g_hash_table_insert(by_path, key, GUINT_TO_POINTER(gains->leaks->rows->len));
            add_row(gains, holder, paths, folded[i].path);
        }
        gains->rows[i] = GPOINTER_TO_UINT(g_hash_table_lookup(by_path, key));
        struct leak *leak = leak_at(gains->leaks, gains->rows[i]);
        leak->holders += holder->count;
        /* Keys and values can share a row, and a longer key's bytes are no entries. */
        if ((heap_at(gains->heap, holder->object)->type == HEAP_STRING) == leak->is_string)
            leak->entries_added += holder->entries_added;
        leak->bytes += holder->own_bytes;
    }
    for (guint i = 0; i < holders->members.count; i++) {
        const struct holder_member *member = &holders->members.at[i];
        const struct heap_object *object = heap_at(gains->heap, member->object);
        struct leak_member noted = {.address = object->address,
                                    .row = heap_site(gains->heap, member->object)->row,
                                    .length = heap_has_length(object) ? object->length : 0,
                                    .has_grown = member->has_grown};
        GArray *members = leak_at(gains->leaks, gains->rows[member->holder])->members;
        if (members->len < MAX_MEMBERS)
            g_array_append_val(members, noted);
    }
}

static guint site_hash(const void *item)
{
    const struct site_count *key = item;
    return ((key->row * 31U + key->file) * 1000003U + (guint)key->line) * 8191U + key->class_name;
}

static gboolean site_equal(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(struct site_count, objects)) == 0;
}

static void count_site(struct gains *gains, uint32_t row, uint32_t object)
{
    const struct heap_site *site = heap_site(gains->heap, object);
    struct site_count key = {.row = row,
                             .file = site->file,
                             .line = site->line,
                             .origin = site->origin,
                             .class_name = heap_class_name(gains->heap, object)};
    if (!gains->last_site || !site_equal(gains->last_site, &key))
        gains->last_site = g_hash_table_lookup(gains->sites, &key);
    if (!gains->last_site) {
        gains->last_site = g_memdup2(&key, sizeof(key));
        g_hash_table_add(gains->sites, gains->last_site);
    }
    struct site_count *count = gains->last_site;
    count->objects++;
    count->bytes += heap_at(gains->heap, object)->bytes;
    count->entries += gains->holders->is_entry[object];
    if (site->stack && !count->votes)
        count->stack = site->stack;
    if (site->stack)
        count->votes = site->stack == count->stack ? count->votes + 1 : count->votes - 1;
    GArray *sample = leak_at(gains->leaks, row)->entries;
    struct leak_entry entry = {heap_at(gains->heap, object)->address, site->row};
    /* A variable has one entry, which is too few to show whether all that it holds is replaced. */
    bool is_sampled = gains->holders->is_entry[object] || leak_at(gains->leaks, row)->on_stack;
    if (is_sampled && sample->len < MAX_SAMPLED_ENTRIES)
        g_array_append_val(sample, entry);
    g_array_index(gains->notes, struct row_notes, row).dead_threads +=
        heap_is_dead_thread(gains->heap, object);
}

static void count_shared(struct gains *gains, uint32_t row, uint32_t other, uint32_t object)
{
    struct leak *leak = leak_at(gains->leaks, row);
    const char *name = leak_at(gains->leaks, other)->holder;
    leak->shared_objects++;
    leak->shared_bytes += heap_at(gains->heap, object)->bytes;
    if (leak->shared_with->len < MAX_SHARERS && !g_ptr_array_find(leak->shared_with, name, NULL))
        g_ptr_array_add(leak->shared_with, (void *)name);
    count_site(gains, row, object);
}

static void count_object(struct gains *gains, uint32_t object)
{
    uint64_t bytes = heap_at(gains->heap, object)->bytes;
    uint32_t first = gains->holders->first[object];
    uint32_t second = gains->holders->second[object];
    uint32_t row = gains->rows[first];
    if (!first) {
        heap_totals_add(&gains->leaks->in_flight, heap_totals_of(gains->heap, object));
    } else if (second && gains->rows[second] != row) {
        count_shared(gains, row, gains->rows[second], object);
        count_shared(gains, gains->rows[second], row, object);
    } else {
        leak_at(gains->leaks, row)->objects++;
        leak_at(gains->leaks, row)->bytes += (int64_t)bytes;
        count_site(gains, row, object);
    }
}

static void hand_out_sites(const struct gains *gains)
{
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, gains->sites);
    for (void *item; g_hash_table_iter_next(&iterator, &item, NULL);) {
        const struct site_count *count = item;
        struct leak_site site = {count->file ? keep_text(gains, count->file) : NULL,
                                 count->line,
                                 keep_text(gains, count->class_name),
                                 count->objects,
                                 count->bytes,
                                 count->entries,
                                 count->origin,
                                 count->stack};
        g_array_append_val(leak_at(gains->leaks, count->row)->sites, site);
    }
}

static void mention_dead_threads(struct leaks *leaks, struct leak *leak)
{
    g_autofree char *owner = g_strconcat(leak->owner, " (dead Threads)", NULL);
    leak->owner = g_string_chunk_insert(leaks->texts, owner);
}

static void judge(const struct gains *gains)
{
    struct leaks *leaks = gains->leaks;
    for (guint i = leaks->rows->len; i-- > 0;) {
        struct leak *leak = leak_at(leaks, i);
        leak_sort_sites(leak);
        const struct row_notes *notes = &g_array_index(gains->notes, struct row_notes, i);
        bool is_code = notes->kind == HOLDER_METHODS || notes->kind == HOLDER_SYMBOLS;
        leak->significant = is_code ? leak->entries_added >= SIGNIFICANT_DEFINITIONS ||
                                          leak->bytes >= SIGNIFICANT_INTERNAL_BYTES
                                    : leak_is_significant(leak, leaks->before);
        /* A single Thread may only seem dead, since a new one has no stack until it starts. */
        if (notes->dead_threads > 1 && (int64_t)notes->dead_threads * 2 >= leak->entries_added)
            mention_dead_threads(leaks, leak);
        /* The last of a chain of Threads is in Thread.list too, which gains nothing by it. */
        if (notes->is_thread && !leak->objects && leak->entries_added <= 1)
            g_array_remove_index_fast(leaks->rows, i);
    }
}

struct leaks *changes_find_leaks(const struct changes *changes)
{
    struct leaks *leaks = leaks_create();
    leaks->before = changes->before;
    leaks->after = routes_totals(changes->routes);

    SCOPED(paths) paths = paths_create(changes->routes);
    SCOPED(holders) holders = holders_find(changes, paths);
    g_autofree uint32_t *rows = g_new0(uint32_t, holders->list.count);
    g_autoptr(GHashTable) sites = g_hash_table_new_full(site_hash, site_equal, g_free, NULL);
    g_autoptr(GArray) notes = g_array_new(FALSE, FALSE, sizeof(struct row_notes));
    struct gains gains = {changes->heap, changes, holders, leaks, rows, sites, NULL, notes};
    make_rows(&gains, paths);
    for (uint32_t i = 1; i < changes->heap->first_root; i++) {
        if (changes->ages[i] != AGE_OLD)
            count_object(&gains, i);
        leaks->on_stacks += changes->ages[i] == AGE_NEW && !holders->first[i];
    }
    hand_out_sites(&gains);
    judge(&gains);
    leaks->unrooted = changes->unrooted.gained;
    struct leak unrooted = {.objects = leaks->unrooted.objects,
                            .bytes = (int64_t)leaks->unrooted.bytes};
    if (leak_is_significant(&unrooted, leaks->before))
        leaks->unrooted_class = keep_text(&gains, changes->unrooted.class_name);
    return leaks;
}
