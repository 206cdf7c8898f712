#include "heap/leaks.h"

#include <string.h>

#include "base/numbers.h"

/*
 * Caches go on warming up for a long time, and a larger program has larger ones. So growth counts
 * from a share of the heap, but within bounds: a small program has noise too, and a leak in a huge
 * one is still a leak.
 */
#define SIGNIFICANT_BYTES(heap) CLAMP((heap).bytes / 400, 16U << 10, 256U << 10)
#define SIGNIFICANT_OBJECTS(heap) CLAMP((heap).objects / 100, 100, 5000)
#define SIGNIFICANT_ENTRIES(heap) CLAMP((heap).objects / 4000, 10, 200)

static void store_clear(void *item)
{
    g_array_unref(((struct leak_store *)item)->frames);
}

static void finding_clear(void *item)
{
    g_clear_pointer(&((struct leak_finding *)item)->frames, g_array_unref);
}

static void leak_clear(void *item)
{
    struct leak *leak = item;
    GArray **lists[] = {&leak->sites, &leak->stores, &leak->pids, &leak->members, &leak->entries};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        g_clear_pointer(lists[i], g_array_unref);
    g_clear_pointer(&leak->shared_with, g_ptr_array_unref);
}

static GArray *list_of(size_t item_size, GDestroyNotify clear)
{
    GArray *list = g_array_sized_new(FALSE, FALSE, (guint)item_size, 1);
    g_array_set_clear_func(list, clear);
    return list;
}

struct leaks *leaks_create(void)
{
    struct leaks *leaks = g_new0(struct leaks, 1);
    leaks->texts = g_string_chunk_new(4096);
    leaks->rows = list_of(sizeof(struct leak), leak_clear);
    leaks->findings = list_of(sizeof(struct leak_finding), finding_clear);
    leaks->pids = list_of(sizeof(int), NULL);
    leaks->merged = g_ptr_array_new_with_free_func((GDestroyNotify)leaks_destroy);
    return leaks;
}

void leaks_add_row(struct leaks *leaks, struct leak leak)
{
    leak.shared_with = g_ptr_array_new();
    leak.sites = list_of(sizeof(struct leak_site), NULL);
    leak.stores = list_of(sizeof(struct leak_store), store_clear);
    leak.pids = list_of(sizeof(int), NULL);
    leak.members = list_of(sizeof(struct leak_member), NULL);
    leak.entries = list_of(sizeof(struct leak_entry), NULL);
    leak.trend = TREND_UNCLEAR;
    g_array_append_val(leaks->rows, leak);
}

void leaks_destroy(struct leaks *leaks)
{
    g_array_unref(leaks->rows);
    g_array_unref(leaks->findings);
    g_array_unref(leaks->pids);
    g_ptr_array_unref(leaks->merged);
    g_string_chunk_free(leaks->texts);
    g_free(leaks);
}

enum leak_standing leak_standing(const struct leak *leak)
{
    if (!leak->significant)
        return LEAK_SLIGHT;
    return leak->trend >= TREND_UNCLEAR ? LEAK_GROWING : LEAK_BOUNDED;
}

bool leak_is_significant(const struct leak *leak, struct heap_totals heap)
{
    uint64_t bytes = (uint64_t)MAX(leak_heap_bytes(leak), 0);
    if (leak->is_internal)
        return bytes >= SIGNIFICANT_INTERNAL_BYTES;
    return bytes >= SIGNIFICANT_BYTES(heap) ||
           leak->objects + leak->shared_objects >= SIGNIFICANT_OBJECTS(heap) ||
           (leak->entries_added >= (int64_t)SIGNIFICANT_ENTRIES(heap) && !leak->is_string);
}

const char *finding_kind_name(enum finding_kind kind)
{
    static const char *const names[FINDING_KIND_COUNT] = {[FINDING_NATIVE] = "native",
                                                          [FINDING_GARBAGE] = "garbage",
                                                          [FINDING_GC_DISABLED] = "gc_disabled",
                                                          [FINDING_FRAGMENTATION] =
                                                              "fragmentation"};
    return names[kind];
}

const char *leak_trend_name(enum leak_trend trend)
{
    static const char *const names[] = {[TREND_LEVELLED] = "levelled",
                                        [TREND_CYCLIC] = "cyclic",
                                        [TREND_UNCLEAR] = "unclear",
                                        [TREND_RISING] = "rising"};
    return names[trend];
}

static int compare_sites(const void *left, const void *right)
{
    const struct leak_site *a = left;
    const struct leak_site *b = right;
    if (a->retained != b->retained)
        return a->retained > b->retained ? -1 : 1;
    int order = g_strcmp0(a->file, b->file);
    if (!order && a->line != b->line)
        return a->line < b->line ? -1 : 1;
    return order ? order : strcmp(a->class_name, b->class_name);
}

void leak_sort_sites(struct leak *leak)
{
    g_array_sort(leak->sites, compare_sites);
}

static int compare_leaks(const void *left, const void *right)
{
    const struct leak *a = left;
    const struct leak *b = right;
    if (leak_standing(a) != leak_standing(b))
        return leak_standing(a) < leak_standing(b) ? -1 : 1;
    /* Survivors that no store accounts for may well be kept by one of the other rows. */
    if (!a->class_name != !b->class_name)
        return a->class_name ? -1 : 1;
    int64_t more = a->bytes + (int64_t)a->native_bytes - b->bytes - (int64_t)b->native_bytes;
    return more ? (more > 0 ? -1 : 1) : g_strcmp0(a->holder, b->holder);
}

static int compare_findings(const void *left, const void *right)
{
    uint64_t a = ((const struct leak_finding *)left)->bytes;
    uint64_t b = ((const struct leak_finding *)right)->bytes;
    return COMPARE(b, a);
}

void leaks_rank(struct leaks *leaks)
{
    leaks->significant = leaks->bounded = 0;
    for (guint i = leaks->rows->len; i-- > 0;) {
        const struct leak *leak = leak_at(leaks, i);
        if (!leak->significant && leak_heap_bytes(leak) <= 0) {
            g_array_remove_index_fast(leaks->rows, i);
            continue;
        }
        if (leak_is_work_in_progress(leak)) {
            leaks->in_flight.objects += leak->objects;
            leaks->in_flight.bytes += (uint64_t)MAX(leak->bytes, 0);
            leaks->on_stacks += leak->objects;
            g_array_remove_index_fast(leaks->rows, i);
            continue;
        }
        leaks->significant += leak_standing(leak) == LEAK_GROWING;
        leaks->bounded += leak_standing(leak) == LEAK_BOUNDED;
    }
    g_array_sort(leaks->rows, compare_leaks);
    g_array_sort(leaks->findings, compare_findings);
}
