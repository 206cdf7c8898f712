#include "leaks/merge.h"

#include "leaks/join.h"

static void merge_site(GArray *sites, const struct leak_site *more)
{
    for (guint i = 0; i < sites->len; i++) {
        struct leak_site *site = &g_array_index(sites, struct leak_site, i);
        if (site->line == more->line && g_strcmp0(site->file, more->file) == 0 &&
            g_str_equal(site->class_name, more->class_name)) {
            site->retained += more->retained;
            site->bytes += more->bytes;
            return;
        }
    }
    g_array_append_vals(sites, more, 1);
}

static void merge_row(struct leak *sum, const struct leak *more)
{
    sum->trend = MAX(sum->trend, more->trend);
    sum->holders += more->holders;
    sum->entries_added += more->entries_added;
    sum->objects += more->objects;
    sum->bytes += more->bytes;
    sum->native_bytes += more->native_bytes;
    sum->bytes_per_hour += more->bytes_per_hour;
    sum->shared_objects += more->shared_objects;
    sum->shared_bytes += more->shared_bytes;
    g_array_append_vals(sum->pids, more->pids->data, more->pids->len);
    for (guint i = 0; i < more->sites->len; i++)
        merge_site(sum->sites, &g_array_index(more->sites, struct leak_site, i));
    for (guint i = 0; i < more->stores->len; i++) {
        struct leak_store store = g_array_index(more->stores, struct leak_store, i);
        g_array_ref(store.frames);
        leak_add_store(sum, store);
    }
    leak_sort_sites(sum);
    leak_sort_stores(sum);
}

/* A holder that leaks in one worker and is bounded in another keeps a row for each. */
static char *key_of(const struct leak *leak)
{
    if (!leak->holder && leak->stores->len) {
        const struct leak_store *store = &g_array_index(leak->stores, struct leak_store, 0);
        return g_strdup_printf("%d %d %s:%d %s:%d", leak_standing(leak), store->observed,
                               store->place.file ? store->place.file : "", store->place.line,
                               store->app_place.file ? store->app_place.file : "",
                               store->app_place.line);
    }
    if (!leak->holder)
        return g_strdup_printf("%p", (const void *)leak->members);
    return g_strdup_printf("%d %s", leak_standing(leak), leak->holder);
}

void leaks_merge(struct leaks *total, struct leaks *other)
{
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < total->rows->len; i++)
        g_hash_table_insert(by_key, key_of(leak_at(total, i)), GUINT_TO_POINTER(i + 1));
    for (guint i = 0; i < other->rows->len; i++) {
        struct leak *leak = leak_at(other, i);
        g_autofree char *key = key_of(leak);
        guint number = GPOINTER_TO_UINT(g_hash_table_lookup(by_key, key));
        if (number) {
            merge_row(leak_at(total, number - 1), leak);
        } else {
            g_array_append_vals(total->rows, leak, 1);
            *leak = (struct leak){0};
        }
    }
    for (guint i = 0; i < other->findings->len; i++) {
        struct leak_finding *finding = finding_at(other, i);
        g_array_append_vals(total->findings, finding, 1);
        finding->frames = NULL;
    }
    g_array_append_vals(total->pids, other->pids->data, other->pids->len);
    heap_totals_add(&total->before, other->before);
    heap_totals_add(&total->after, other->after);
    heap_totals_add(&total->in_flight, other->in_flight);
    total->lacks_snapshot |= other->lacks_snapshot;
    total->pause = MAX(total->pause, other->pause);
    total->rss_before += other->rss_before;
    total->rss_after += other->rss_after;
    total->outside_bytes += other->outside_bytes;
    g_ptr_array_add(total->merged, other);
}
