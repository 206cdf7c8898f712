#include "leaks/history.h"

#include "base/clock.h"
#include "base/log.h"

/* Even a holder that rises in step with the work must gain this much to count as a leak. */
#define MIN_LINEAR_ENTRIES 15
#define MIN_LINEAR_OBJECTS 30
#define MIN_TURNOVER_SAMPLE 4

struct past_row {
    int64_t bytes;
    GArray *entries; /* struct leak_entry */
    double turnover; /* by the next snapshot */
};

struct stage {
    struct trend_point point;
    uint64_t compactions;
    GPtrArray *rows;
    /* A holder's name can change as its routes do, and its address in a compaction. */
    GHashTable *by_name;
    GHashTable *by_address;
};

struct leak_history {
    GArray *stages;
};

static void past_row_destroy(void *item)
{
    g_array_unref(((struct past_row *)item)->entries);
    g_free(item);
}

static void stage_clear(void *item)
{
    struct stage *stage = item;
    g_ptr_array_unref(stage->rows);
    g_hash_table_unref(stage->by_name);
    g_hash_table_unref(stage->by_address);
}

static struct stage *add_stage(struct leak_history *history, uint64_t at, uint64_t work)
{
    struct stage stage = {.point = {.at = at, .work = work},
                          .rows = g_ptr_array_new_with_free_func(past_row_destroy),
                          .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          .by_address = g_hash_table_new(NULL, NULL)};
    g_array_append_val(history->stages, stage);
    return &g_array_index(history->stages, struct stage, history->stages->len - 1);
}

struct leak_history *leak_history_create(uint64_t at, uint64_t work)
{
    struct leak_history *history = g_new0(struct leak_history, 1);
    history->stages = g_array_new(FALSE, FALSE, sizeof(struct stage));
    g_array_set_clear_func(history->stages, stage_clear);
    add_stage(history, at, work);
    return history;
}

void leak_history_destroy(struct leak_history *history)
{
    g_array_unref(history->stages);
    g_free(history);
}

/* An entry lasts if its slot still has an object of the same row, in the same holder or not. */
static void measure_turnover(const struct stage *stage, const struct heap *heap)
{
    g_autoptr(GHashTable) rows_at = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < stage->rows->len; i++) {
        const GArray *entries = ((struct past_row *)stage->rows->pdata[i])->entries;
        for (guint k = 0; k < entries->len; k++)
            g_hash_table_insert(rows_at,
                                (void *)g_array_index(entries, struct leak_entry, k).address, NULL);
    }
    for (uint32_t object = 1; object < heap->first_root; object++) {
        void *address = (void *)(uint64_t)heap_at(heap, object)->address;
        if (g_hash_table_contains(rows_at, address))
            g_hash_table_insert(rows_at, address,
                                GSIZE_TO_POINTER(heap_site(heap, object)->row + 1ULL));
    }
    for (guint i = 0; i < stage->rows->len; i++) {
        struct past_row *row = stage->rows->pdata[i];
        guint gone = 0;
        for (guint k = 0; k < row->entries->len; k++) {
            const struct leak_entry *entry = &g_array_index(row->entries, struct leak_entry, k);
            gone += GPOINTER_TO_SIZE(g_hash_table_lookup(rows_at, (void *)entry->address)) !=
                    entry->row + 1ULL;
        }
        row->turnover =
            row->entries->len >= MIN_TURNOVER_SAMPLE ? (double)gone / row->entries->len : 0;
    }
}

static int64_t all_bytes(const struct leak *leak)
{
    return leak->bytes + (int64_t)leak->shared_bytes;
}

void leak_history_add(struct leak_history *history, const struct leaks *leaks,
                      const struct snapshot *snapshot, uint64_t work)
{
    struct stage *stage = add_stage(history, snapshot->taken_since_boot, work);
    stage->compactions = snapshot->compactions;
    if (stage[-1].compactions == stage->compactions)
        measure_turnover(&stage[-1], snapshot->heap);
    for (guint i = 0; i < leaks->rows->len; i++) {
        const struct leak *leak = &g_array_index(leaks->rows, struct leak, i);
        struct past_row *row = g_new0(struct past_row, 1);
        row->bytes = all_bytes(leak);
        row->entries = g_array_ref(leak->entries);
        g_ptr_array_add(stage->rows, row);
        g_hash_table_insert(stage->by_name, g_strdup(leak->holder), row);
        if (leak->address && !leak->is_internal && !leak->on_stack)
            g_hash_table_insert(stage->by_address, (void *)leak->address, row);
    }
}

static struct trend_verdict judge_by_snapshots(const struct leak *leak,
                                               const struct leak_history *history)
{
    guint count = history ? history->stages->len : 0;
    g_autofree struct trend_point *points = g_new0(struct trend_point, count);
    double turnover = 0;
    for (guint i = 0; i < count; i++) {
        const struct stage *stage = &g_array_index(history->stages, struct stage, i);
        const struct past_row *row = g_hash_table_lookup(stage->by_name, leak->holder);
        if (!row && !leak->is_internal)
            row = g_hash_table_lookup(stage->by_address, (void *)leak->address);
        points[i] = stage->point;
        points[i].size = row ? row->bytes : 0;
        if (row && i + 1 < count)
            turnover = row->turnover;
    }
    struct trend_verdict verdict = trend_of_snapshots(points, count, turnover);
    verdict.is_linear &= leak->objects + leak->shared_objects >= MIN_LINEAR_OBJECTS;
    return verdict;
}

/* False if the hooks saw too little of the row's growth for its lengths to say anything. */
static bool judge_by_lengths(const struct leak *leak, const struct store_log *log,
                             struct trend_verdict *verdict)
{
    guint count = log ? log->ticks->len : 0;
    if (count < 2 || leak->entries_added <= 0)
        return false;
    g_autofree struct trend_point *points = g_memdup2(log->ticks->data, count * sizeof(*points));
    for (guint i = 0; i < leak->members->len; i++) {
        const struct leak_member *member = &g_array_index(leak->members, struct leak_member, i);
        uint32_t holder = member->has_grown ? store_log_find(log, member->address, member->row) : 0;
        if (holder)
            store_log_add_changes(log, holder, points);
    }
    int64_t highest = 0;
    for (guint i = 1; i < count; i++) {
        points[i].size += points[i - 1].size;
        highest = MAX(highest, points[i].size - points[0].size);
    }
    if (highest < MAX(leak->entries_added / 2, 1))
        return false;
    *verdict = trend_of_lengths(points, count);
    verdict->is_linear &= leak->entries_added >= MIN_LINEAR_ENTRIES;
    return true;
}

void leaks_judge(struct leaks *leaks, const struct leak_history *history,
                 const struct store_log *log)
{
    for (guint i = 0; i < leaks->rows->len; i++) {
        struct leak *leak = &g_array_index(leaks->rows, struct leak, i);
        struct trend_verdict verdict;
        bool has_lengths = judge_by_lengths(leak, log, &verdict);
        if (!has_lengths)
            verdict = judge_by_snapshots(leak, history);
        leak->trend = verdict.trend;
        leak->significant |= verdict.is_linear && !leak->is_internal;
        if (leak->significant)
            log_debug("%s: %s, by its %s", leak->holder ? leak->holder : "a holder",
                      leak_trend_name(leak->trend),
                      has_lengths ? "lengths" : "size in the snapshots");
    }
    leaks_rank(leaks);
}
