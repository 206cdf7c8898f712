#include "leaks/join.h"

#include "base/numbers.h"
#include "leaks/frames.h"

#define MAX_INFERRED 3
#define MAX_HITS_AN_ENTRY 8
/* A line with this many times fewer stores than the first is noise, as from racing Ractors. */
#define NOISE_FACTOR 50

/* A store whose stack is yet to be named. */
struct candidate {
    guint row;
    const struct leak_site *site; /* if it is inferred */
    bool line_is_stale;
    uint64_t count;
    bool is_by_rate;
};

struct joining {
    struct leaks *leaks;
    const struct store_log *log;
    uint32_t *first_site; /* by holder; with the next, a list of its sites */
    uint32_t *next_site;
    GArray *candidates;
    GArray *stacks; /* uint32_t: the agent's node of each candidate */
};

static void propose(struct joining *joining, struct candidate candidate, uint32_t stack)
{
    g_array_append_val(joining->candidates, candidate);
    g_array_append_val(joining->stacks, stack);
}

static bool is_site_of_entries(const struct leak *leak, uint32_t origin)
{
    for (guint i = 0; origin && i < leak->sites->len; i++) {
        const struct leak_site *site = &g_array_index(leak->sites, struct leak_site, i);
        if (site->entries && site->origin == origin)
            return true;
    }
    return origin && origin == leak->origin;
}

/* The agent sees a store's effect only at the next one, so the last comes from the snapshot. */
static uint64_t added_by(const struct store_log *log, uint32_t index,
                         const struct leak_member *member)
{
    const struct store_site *site = &g_array_index(log->sites, struct store_site, index);
    const struct store_holder *holder =
        &g_array_index(log->holders, struct store_holder, site->holder);
    /* Another line may have added since the log was read, so this one must be a likely cause. */
    bool is_last = holder->pending_site == index && member->length > holder->length &&
                   (site->added || holder->length == holder->first_length);
    return site->added + (is_last ? member->length - holder->length : 0);
}

/*
 * A collection blames the lines that lengthened it. Any other object blames those that stored what
 * it still holds. Returns whether a line is known.
 */
static bool propose_observed(struct joining *joining, guint row, bool by_length)
{
    const struct leak *leak = leak_at(joining->leaks, row);
    const struct store_log *log = joining->log;
    bool has_line = false;
    for (guint i = 0; log && i < leak->members->len; i++) {
        const struct leak_member *member = &g_array_index(leak->members, struct leak_member, i);
        uint32_t holder = store_log_find(log, member->address, member->row);
        for (uint32_t at = holder && member->has_grown == by_length ? joining->first_site[holder]
                                                                    : 0;
             at; at = joining->next_site[at]) {
            const struct store_site *site = &g_array_index(log->sites, struct store_site, at);
            uint64_t count = by_length ? added_by(log, at, member)
                             : is_site_of_entries(leak, site->value_site) ? site->hits
                                                                          : 0;
            if (!count || !site->stack)
                continue;
            propose(joining, (struct candidate){row, NULL, site->line_is_stale, count, false},
                    site->stack);
            has_line |= !site->line_is_stale;
        }
    }
    return has_line;
}

/* Samples can miss every entry. This suspects the lines that stored about as often as one came. */
static bool propose_by_rate(struct joining *joining, guint row)
{
    const struct leak *leak = leak_at(joining->leaks, row);
    const struct store_log *log = joining->log;
    uint64_t entries = (uint64_t)MAX(leak->entries_added, 0);
    guint before = joining->candidates->len;
    for (guint i = 0; log && log->is_sampled && i < leak->members->len; i++) {
        const struct leak_member *member = &g_array_index(leak->members, struct leak_member, i);
        uint32_t holder = member->has_grown ? 0 : store_log_find(log, member->address, member->row);
        for (uint32_t at = holder ? joining->first_site[holder] : 0; at;
             at = joining->next_site[at]) {
            const struct store_site *site = &g_array_index(log->sites, struct store_site, at);
            if (!site->stack || is_site_of_entries(leak, site->value_site) ||
                site->hits <= entries / 2 || site->hits > entries * MAX_HITS_AN_ENTRY)
                continue;
            uint64_t closeness = entries * MIN(entries, site->hits) / MAX(entries, site->hits);
            propose(joining, (struct candidate){row, NULL, site->line_is_stale, closeness, true},
                    site->stack);
        }
    }
    return joining->candidates->len > before;
}

/* The lines that lengthened the sampled entries, once those were old enough to be watched. */
static bool propose_within(struct joining *joining, guint row)
{
    const GArray *entries = leak_at(joining->leaks, row)->entries;
    guint before = joining->candidates->len;
    for (guint i = 0; joining->log && i < entries->len; i++) {
        const struct leak_entry *entry = &g_array_index(entries, struct leak_entry, i);
        uint32_t holder = store_log_find(joining->log, entry->address, entry->row);
        for (uint32_t at = holder ? joining->first_site[holder] : 0; at;
             at = joining->next_site[at]) {
            const struct store_site *site =
                &g_array_index(joining->log->sites, struct store_site, at);
            if (site->added && site->stack)
                propose(joining,
                        (struct candidate){row, NULL, site->line_is_stale, site->added, false},
                        site->stack);
        }
    }
    return joining->candidates->len > before;
}

/* Suspects the lines that allocated the entries or, with `within`, what the entries hold. */
static bool propose_inferred(struct joining *joining, guint row, bool within)
{
    guint before = joining->candidates->len;
    const GArray *sites = leak_at(joining->leaks, row)->sites;
    for (guint i = 0; i < sites->len && joining->candidates->len - before < MAX_INFERRED; i++) {
        const struct leak_site *site = &g_array_index(sites, struct leak_site, i);
        if (site->file && (within ? site->retained > site->entries : site->entries > 0))
            propose(joining, (struct candidate){row, site, false, site->retained, false},
                    site->stack);
    }
    return joining->candidates->len > before;
}

static void propose_for_row(struct joining *joining, guint row)
{
    if (leak_at(joining->leaks, row)->grows_within &&
        (propose_within(joining, row) || propose_inferred(joining, row, true)))
        return;
    if (propose_observed(joining, row, true))
        return;
    bool is_observed = propose_observed(joining, row, false);
    if (!propose_by_rate(joining, row) && !is_observed)
        propose_inferred(joining, row, false);
}

static bool is_same_place(const struct leak_frame *a, const struct leak_frame *b)
{
    return a->line == b->line && g_strcmp0(a->file, b->file) == 0 &&
           (a->line || g_strcmp0(a->method, b->method) == 0);
}

void leak_add_store(struct leak *leak, struct leak_store store)
{
    for (guint i = 0; i < leak->stores->len; i++) {
        struct leak_store *other = &g_array_index(leak->stores, struct leak_store, i);
        if (other->observed == store.observed && is_same_place(&other->place, &store.place) &&
            is_same_place(&other->app_place, &store.app_place)) {
            other->count += store.count;
            g_array_unref(store.frames);
            return;
        }
    }
    g_array_append_val(leak->stores, store);
}

static int compare_stores(const void *left, const void *right)
{
    const struct leak_store *a = left;
    const struct leak_store *b = right;
    if (a->observed != b->observed)
        return a->observed ? -1 : 1;
    return COMPARE(b->count, a->count);
}

void leak_sort_stores(struct leak *leak)
{
    g_array_sort(leak->stores, compare_stores);
    const struct leak_store *stores = (const struct leak_store *)(void *)leak->stores->data;
    for (guint i = leak->stores->len; i-- > 1;) {
        /* The few stores from before a method was compiled give the line that the rest lack. */
        bool gives_line =
            !stores[0].place.line && g_strcmp0(stores[i].place.method, stores[0].place.method) == 0;
        if (stores[i].observed && !gives_line && stores[i].count < stores[0].count / NOISE_FACTOR)
            g_array_remove_index(leak->stores, i);
    }
}

static void forget_line(struct leak_store *store)
{
    if (is_same_place(&store->place, &store->app_place))
        store->app_place.line = 0;
    store->place.line = g_array_index(store->frames, struct leak_frame, 0).line = 0;
}

static void add_candidate(struct leaks *leaks, const struct candidate *candidate,
                          const struct stack *stack, struct catalog *catalog)
{
    if (!stack && !candidate->site)
        return;
    if (!stack)
        stack = catalog_place(catalog, candidate->site->file, candidate->site->line);
    struct leak_store store = leak_store_at(leaks, catalog, stack);
    store.observed = !candidate->site && !candidate->is_by_rate;
    store.is_by_rate = candidate->is_by_rate;
    store.count = candidate->count;
    if (candidate->line_is_stale)
        forget_line(&store);
    leak_add_store(leak_at(leaks, candidate->row), store);
}

struct error *leaks_join_stores(struct leaks *leaks, const struct store_log *log,
                                const struct table_source *source)
{
    g_autoptr(GArray) candidates = g_array_new(FALSE, FALSE, sizeof(struct candidate));
    g_autoptr(GArray) stacks = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autofree uint32_t *first_site = g_new0(uint32_t, log ? log->holders->len : 0);
    g_autofree uint32_t *next_site = g_new0(uint32_t, log ? log->sites->len : 0);
    for (guint i = 1; log && i < log->sites->len; i++) {
        uint32_t holder = g_array_index(log->sites, struct store_site, i).holder;
        next_site[i] = first_site[holder];
        first_site[holder] = i;
    }
    struct joining joining = {leaks, log, first_site, next_site, candidates, stacks};
    for (guint row = 0; row < leaks->rows->len; row++)
        propose_for_row(&joining, row);

    SCOPED(named_stacks) named = NULL;
    TRY(named_stacks_create(source, stacks, &named));
    for (guint i = 0; i < candidates->len; i++)
        add_candidate(leaks, &g_array_index(candidates, struct candidate, i), named_stack(named, i),
                      named->catalog);
    for (guint row = 0; row < leaks->rows->len; row++)
        leak_sort_stores(leak_at(leaks, row));
    return NULL;
}
