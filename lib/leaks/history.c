#include "leaks/history.h"

#include "base/log.h"

/* Even a holder that rises in step with the work must gain this much to count as a leak. */
#define MIN_LINEAR_ENTRIES 15
#define MIN_LINEAR_OBJECTS 30
#define MIN_TURNOVER_SAMPLE 4
/* Entries whose mean size rises by this factor between two snapshots are growing themselves. */
#define MIN_GROWTH_WITHIN 1.2

struct past_row {
    uint64_t address;
    int64_t bytes;
    int64_t entries_added;
    enum leak_renewal renewal;
    bool on_stack;
    struct past_row *namesake; /* the next row with the same name */
    guint min_sample;
    GArray *entries;  /* struct leak_entry */
    uint64_t lengths; /* of those entries */
    /* By the next snapshot. */
    double turnover;
    uint64_t later_lengths;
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

static struct stage *add_stage(struct leak_history *history, const struct snapshot *snapshot,
                               uint64_t work)
{
    struct stage stage = {.point = {.at = snapshot->taken_since_boot, .work = work},
                          .compactions = snapshot->compactions,
                          .rows = g_ptr_array_new_with_free_func(past_row_destroy),
                          .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          .by_address = g_hash_table_new(NULL, NULL)};
    g_array_append_val(history->stages, stage);
    return &g_array_index(history->stages, struct stage, history->stages->len - 1);
}

struct leak_history *leak_history_create(const struct snapshot *first, uint64_t work)
{
    struct leak_history *history = g_new0(struct leak_history, 1);
    history->stages = g_array_new(FALSE, FALSE, sizeof(struct stage));
    g_array_set_clear_func(history->stages, stage_clear);
    add_stage(history, first, work);
    return history;
}

void leak_history_destroy(struct leak_history *history)
{
    g_array_unref(history->stages);
    g_free(history);
}

static void add_addresses(const struct stage *stage, GHashTable *objects)
{
    for (guint i = 0; i < stage->rows->len; i++) {
        const GArray *entries = ((struct past_row *)stage->rows->pdata[i])->entries;
        for (guint k = 0; k < entries->len; k++)
            g_hash_table_insert(objects,
                                (void *)g_array_index(entries, struct leak_entry, k).address, NULL);
    }
}

/* An entry lasts if its slot still has an object of the same row, in the same holder or not. */
static guint count_lasting(const struct past_row *row, const struct heap *heap, GHashTable *objects,
                           uint64_t *lengths)
{
    guint lasting = 0;
    for (guint i = 0; i < row->entries->len; i++) {
        const struct leak_entry *entry = &g_array_index(row->entries, struct leak_entry, i);
        uint32_t object = GPOINTER_TO_UINT(g_hash_table_lookup(objects, (void *)entry->address));
        if (!object || heap_site(heap, object)->row != entry->row)
            continue;
        lasting++;
        *lengths += heap_has_length(heap_at(heap, object)) ? heap_at(heap, object)->length : 0;
    }
    return lasting;
}

/* Finds the sampled entries of this stage and of the one before in this stage's heap. */
static void measure_entries(const struct stage *stage, const struct heap *heap)
{
    const struct stage *before = stage - 1;
    g_autoptr(GHashTable) objects = g_hash_table_new(NULL, NULL);
    add_addresses(before, objects);
    add_addresses(stage, objects);
    for (uint32_t object = 1; object < heap->first_root; object++) {
        void *address = (void *)(uint64_t)heap_at(heap, object)->address;
        if (g_hash_table_contains(objects, address))
            g_hash_table_insert(objects, address, GUINT_TO_POINTER(object));
    }
    for (guint i = 0; i < stage->rows->len; i++) {
        struct past_row *row = stage->rows->pdata[i];
        count_lasting(row, heap, objects, &row->lengths);
    }
    for (guint i = 0; before->compactions == stage->compactions && i < before->rows->len; i++) {
        struct past_row *row = before->rows->pdata[i];
        guint lasting = count_lasting(row, heap, objects, &row->later_lengths);
        if (row->entries->len >= row->min_sample)
            row->turnover = 1 - (double)lasting / row->entries->len;
    }
}

void leak_history_add(struct leak_history *history, const struct leaks *leaks,
                      const struct snapshot *snapshot, uint64_t work)
{
    struct stage *stage = add_stage(history, snapshot, work);
    for (guint i = 0; i < leaks->rows->len; i++) {
        const struct leak *leak = leak_at(leaks, i);
        struct past_row *row = g_new0(struct past_row, 1);
        row->address = leak->address;
        row->bytes = MAX(leak_heap_bytes(leak), 0);
        row->renewal = leak->renewal;
        /* A stale stack word holds a single dead copy at a time, so one entry must be enough. */
        row->min_sample = leak->is_stack_word ? 1 : MIN_TURNOVER_SAMPLE;
        row->entries_added = leak->entries_added;
        row->entries = g_array_ref(leak->entries);
        g_ptr_array_add(stage->rows, row);
        row->on_stack = leak->on_stack;
        row->namesake = g_hash_table_lookup(stage->by_name, leak->holder);
        g_hash_table_insert(stage->by_name, g_strdup(leak->holder), row);
        if (leak->address && !leak->is_internal && !leak->on_stack)
            g_hash_table_insert(stage->by_address, (void *)leak->address, row);
    }
    measure_entries(stage, snapshot->heap);
}

static int likeness(const struct past_row *row, const struct leak *leak)
{
    return 2 * (row->on_stack == leak->on_stack) + (row->address == leak->address);
}

/* Rows can share a name, as a recursion does with an old String in its frames that has grown. */
static const struct past_row *find_past_row(const struct stage *stage, const struct leak *leak)
{
    const struct past_row *row = g_hash_table_lookup(stage->by_name, leak->holder);
    for (const struct past_row *other = row; other; other = other->namesake) {
        int closer = likeness(other, leak) - likeness(row, leak);
        if (closer > 0 || (!closer && other->bytes > row->bytes))
            row = other;
    }
    return row || leak->is_internal ? row
                                    : g_hash_table_lookup(stage->by_address, (void *)leak->address);
}

/* A Hash of a few lists stops getting longer, and leaks all the same. */
static bool entries_get_larger(const struct leak *leak, const struct leak_history *history)
{
    guint count = history->stages->len;
    const struct past_row *before =
        count > 2 ? find_past_row(&g_array_index(history->stages, struct stage, count - 2), leak)
                  : NULL;
    return before && !leak->is_string && before->entries_added > 0 && leak->entries_added > 0 &&
           (double)leak_heap_bytes(leak) / (double)leak->entries_added >=
               MIN_GROWTH_WITHIN * (double)before->bytes / (double)before->entries_added;
}

/* A String doubles its capacity, so its bytes can stand still for half of the wait. */
static bool entries_get_longer(const struct leak *leak, const struct leak_history *history)
{
    guint count = history->stages->len;
    if (count < 4)
        return false;
    for (guint i = count - 3; i < count - 1; i++) {
        const struct past_row *row =
            find_past_row(&g_array_index(history->stages, struct stage, i), leak);
        if (!row || !row->lengths ||
            (double)row->later_lengths < MIN_GROWTH_WITHIN * (double)row->lengths)
            return false;
    }
    return true;
}

static struct trend_verdict judge_by_snapshots(const struct leak *leak,
                                               const struct leak_history *history)
{
    guint count = history->stages->len;
    g_autofree struct trend_point *points = g_new0(struct trend_point, count);
    double turnover = 0;
    for (guint i = 0; i < count; i++) {
        const struct stage *stage = &g_array_index(history->stages, struct stage, i);
        const struct past_row *row = find_past_row(stage, leak);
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

/* What the snapshots say, as far back as no compaction has moved the holder. */
static enum leak_renewal renewal_in_snapshots(const struct leak *leak,
                                              const struct leak_history *history)
{
    const struct stage *first = &g_array_index(history->stages, struct stage, 0);
    const struct stage *last = first + history->stages->len - 1;
    enum leak_renewal renewal = RENEWAL_NONE;
    for (const struct stage *stage = first + 1; stage <= last; stage++) {
        const struct past_row *row = find_past_row(stage, leak);
        if (row && stage->compactions == first->compactions)
            renewal = MAX(renewal, row->renewal);
        if (row && stage->compactions == last->compactions && row->address != leak->address)
            renewal = MAX(renewal, RENEWAL_COPIED);
    }
    return renewal;
}

/*
 * Whether the collection was short when it was first seen, as after `@batch = []` and unlike
 * `@list += [entry]`. Snapshots can miss a new batch, since it reuses the slots of the last.
 */
static bool began_short(const struct leak *leak, const struct leak_member *self,
                        const struct store_log *log)
{
    for (guint i = 1; log && i < log->sites->len; i++) {
        const struct store_site *site = &g_array_index(log->sites, struct store_site, i);
        if (site->value == leak->address && site->value_site == leak->origin &&
            site->value_length < leak->entries_added / 4)
            return true;
    }
    uint32_t holder = log ? store_log_find(log, self->address, self->row) : 0;
    return holder &&
           g_array_index(log->holders, struct store_holder, holder).first_length < self->length / 4;
}

static enum leak_renewal renewal_of(const struct leak *leak, const struct leak_history *history,
                                    const struct store_log *log)
{
    /* The head of a linked list is replaced too, and is short. */
    const struct leak_member *self = NULL;
    for (guint i = 0; leak->holders == 1 && i < leak->members->len; i++) {
        const struct leak_member *member = &g_array_index(leak->members, struct leak_member, i);
        if (member->address == leak->address && member->has_grown)
            self = member;
    }
    enum leak_renewal renewal = self ? renewal_in_snapshots(leak, history) : RENEWAL_NONE;
    return renewal == RENEWAL_COPIED && leak->significant && began_short(leak, self, log)
               ? RENEWAL_BEGUN_ANEW
               : renewal;
}

static enum entry_growth entry_growth_of(const struct leak *leak,
                                         const struct leak_history *history,
                                         enum leak_trend by_snapshots)
{
    if (entries_get_longer(leak, history) ||
        (by_snapshots == TREND_RISING && entries_get_larger(leak, history)))
        return ENTRIES_GROWING;
    bool lacks_middle_snapshot = history->stages->len < 3;
    return lacks_middle_snapshot && !leak->is_string && leak->entries_added < MIN_LINEAR_ENTRIES
               ? ENTRIES_UNMEASURED
               : ENTRIES_STEADY;
}

static struct trend_evidence gather_evidence(const struct leak *leak,
                                             const struct leak_history *history,
                                             const struct store_log *log)
{
    struct trend_evidence evidence = {.by_snapshots.trend = TREND_UNCLEAR,
                                      .renewal = leak->renewal};
    evidence.has_lengths = judge_by_lengths(leak, log, &evidence.by_lengths);
    if (history) {
        evidence.by_snapshots = judge_by_snapshots(leak, history);
        evidence.renewal = renewal_of(leak, history, log);
        evidence.entry_growth = entry_growth_of(leak, history, evidence.by_snapshots.trend);
    }
    return evidence;
}

void leaks_judge(struct leaks *leaks, const struct leak_history *history,
                 const struct store_log *log)
{
    for (guint i = 0; i < leaks->rows->len; i++) {
        struct leak *leak = leak_at(leaks, i);
        struct trend_evidence evidence = gather_evidence(leak, history, log);
        struct trend_verdict verdict = trend_weigh(&evidence);
        leak->trend = verdict.trend;
        leak->grows_within = evidence.entry_growth == ENTRIES_GROWING;
        leak->significant |= verdict.is_linear && !leak->is_internal;
        if (leak->significant)
            log_debug("%s: %s; lengths: %s, snapshots: %s, renewal: %d, within: %d",
                      leak->holder ? leak->holder : "a holder", leak_trend_name(leak->trend),
                      evidence.has_lengths ? leak_trend_name(evidence.by_lengths.trend) : "none",
                      leak_trend_name(evidence.by_snapshots.trend), evidence.renewal,
                      leak->grows_within);
    }
    leaks_rank(leaks);
}
