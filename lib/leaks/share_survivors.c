#include "leaks/share_survivors.h"

#include "leaks/frames.h"
#include "leaks/join.h"
#include "leaks/native_lines.h"

/* A row that has gained fewer entries gets only the sites that are plainly its own. */
#define MIN_ENTRIES_FOR_GUESS 10
#define MIN_UNPLACED_OBJECTS 100
#define MIN_UNPLACED_OF_SITE 10
/* What a cache evicts is old garbage, which can make a process grow by this much. */
#define USUAL_OLD_GARBAGE (8U << 20)

enum kinship {
    KIN_NONE,
    KIN_METHOD, /* it was allocated within the application's method that stores */
    KIN_LINE,   /* within the storing line */
    KIN_ENTRY,  /* it is what was stored */
};

struct sharing {
    struct leaks *leaks;
    GHashTable *by_origin; /* the row, plus one, that most stores the objects of that site */
    GHashTable *by_line;   /* likewise, by "file:line" */
    GHashTable *by_method; /* and by "file method" */
    uint64_t *added;       /* by row: all that was ever put in, and may have been taken out */
};

static char *method_key(const char *file, const char *method)
{
    return g_strconcat(file, " ", method, NULL);
}

/* Of the rows that have a key, the one that stores the most gets it. */
static void offer(const struct sharing *sharing, GHashTable *table, void *key, guint row)
{
    guint other = GPOINTER_TO_UINT(g_hash_table_lookup(table, key));
    bool wins = !other || sharing->added[row] > sharing->added[other - 1];
    g_hash_table_insert(table, key, GUINT_TO_POINTER(wins ? row + 1 : other));
}

static void index_stores(const struct sharing *sharing, const struct store_log *log)
{
    const GArray *rows = sharing->leaks->rows;
    g_autofree guint *row_of = g_new0(guint, log->holders->len + 1);
    for (guint row = 0; row < rows->len; row++) {
        const GArray *members = leak_at(sharing->leaks, row)->members;
        for (guint i = 0; i < members->len; i++) {
            const struct leak_member *member = &g_array_index(members, struct leak_member, i);
            row_of[store_log_find(log, member->address, member->row)] = row + 1;
        }
    }
    row_of[0] = 0;
    const struct store_site *sites = (const void *)log->sites->data;
    /* An entry that overwrites another adds nothing to the length, and passes up to two hooks. */
    for (guint i = 1; i < log->sites->len; i++) {
        if (row_of[sites[i].holder])
            sharing->added[row_of[sites[i].holder] - 1] += sites[i].added        ? sites[i].added
                                                           : sites[i].value_site ? sites[i].hits / 2
                                                                                 : 0;
    }
    for (guint i = 1; i < log->sites->len; i++) {
        if (row_of[sites[i].holder] && sites[i].value_site)
            offer(sharing, sharing->by_origin, GUINT_TO_POINTER(sites[i].value_site),
                  row_of[sites[i].holder] - 1);
    }
}

static bool has_grown_lately(const struct leak *leak, const struct store_log *log)
{
    for (guint i = 0; i < leak->members->len; i++) {
        const struct leak_member *member = &g_array_index(leak->members, struct leak_member, i);
        uint32_t holder = store_log_find(log, member->address, member->row);
        if (store_log_span(log, holder).last >= log->ticks->len - log->ticks->len / 4)
            return true;
    }
    return false;
}

static void index_places(const struct sharing *sharing, guint row, const struct store_log *log)
{
    const struct leak *leak = leak_at(sharing->leaks, row);
    /* One method can do many things, and a row that stands still explains no site that rises. */
    bool may_guess = leak->entries_added >= MIN_ENTRIES_FOR_GUESS && has_grown_lately(leak, log);
    for (guint i = 0; !leak->is_string && i < leak->stores->len; i++) {
        const struct leak_store *store = &g_array_index(leak->stores, struct leak_store, i);
        const struct leak_frame *app = store_main_place(store);
        if (store->place.file)
            offer(sharing, sharing->by_line, place_key(store->place.file, store->place.line), row);
        if (app->file && app->method && may_guess)
            offer(sharing, sharing->by_method, method_key(app->file, app->method), row);
    }
}

/* Takes the key. */
static guint look_up(GHashTable *table, char *key)
{
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(table, key));
    g_free(key);
    return number;
}

/* Gives the row plus one in `number`. */
static enum kinship find_kin(const struct sharing *sharing, const struct leak_site *site,
                             const struct stack *stack, guint *number)
{
    *number =
        GPOINTER_TO_UINT(g_hash_table_lookup(sharing->by_origin, GUINT_TO_POINTER(site->origin)));
    if (*number)
        return KIN_ENTRY;
    *number = look_up(sharing->by_line, place_key(site->file, site->line));
    for (const struct stack *at = stack; at && !*number; at = at->caller)
        *number = look_up(sharing->by_line, place_key(at->frame->file->bytes, at->frame->line));
    if (*number)
        return KIN_LINE;
    for (const struct stack *at = stack; at && !*number; at = at->caller)
        *number = look_up(sharing->by_method,
                          method_key(at->frame->file->bytes, at->frame->method->bytes));
    return *number ? KIN_METHOD : KIN_NONE;
}

static void add_site(struct leak *leak, struct leak_site site)
{
    leak->objects += site.retained;
    leak->bytes += (int64_t)site.bytes;
    if (site.retained)
        g_array_append_val(leak->sites, site);
}

static void give_to_row(const struct sharing *sharing, guint row, enum kinship kinship,
                        const struct survivor_site *from)
{
    struct leak *leak = leak_at(sharing->leaks, row);
    uint64_t entries = (uint64_t)MAX(leak->entries_added, 0);
    /* What was taken out again still counts as a survivor, until a major GC. */
    double kept = MIN((double)entries / (double)MAX(sharing->added[row], 1), 1);
    struct leak_site site = from->site;
    site.retained = (uint64_t)((double)site.retained * kept);
    site.bytes = (uint64_t)((double)site.bytes * kept);
    /* The entries are known to be held, even if no GC has run. */
    uint64_t held = kinship == KIN_ENTRY ? MIN(entries, from->present.objects) : 0;
    if (held > site.retained) {
        site.bytes = from->site.retained ? from->site.bytes / from->site.retained * held
                                         : from->present.bytes / from->present.objects * held;
        site.retained = held;
    }
    add_site(leak, site);
}

static bool any_holder_evicts(const struct sharing *sharing, const struct store_log *log)
{
    /* A collection that is full has no row if the rows come from a snapshot. */
    for (guint i = 1; i < log->sites->len; i++) {
        const struct store_site *site = &g_array_index(log->sites, struct store_site, i);
        const struct store_holder *holder =
            &g_array_index(log->holders, struct store_holder, site->holder);
        if (site->value_site && site->hits >= MIN_UNPLACED_OBJECTS && holder->length &&
            holder->length <= holder->first_length)
            return true;
    }
    for (guint row = 0; row < sharing->leaks->rows->len; row++) {
        const struct leak *leak = leak_at(sharing->leaks, row);
        if (!leak->is_string && (leak->renewal || (int64_t)sharing->added[row] >=
                                                      leak->entries_added + MIN_UNPLACED_OBJECTS))
            return true;
    }
    return false;
}

/* Adds the row of survivors that fit no store. They may be old garbage, so its trend is unclear. */
static struct error *add_unplaced(const struct sharing *sharing, struct leaks *unplaced,
                                  const struct store_log *log, uint64_t rss_growth)
{
    struct leak *leak = leak_at(unplaced, 0);
    if (leak->objects < MIN_UNPLACED_OBJECTS)
        return NULL;
    leak_sort_sites(leak);
    TRY(leaks_join_stores(unplaced, NULL, &log->source));
    leak->significant = rss_growth >= (uint64_t)leak->bytes / 2 &&
                        (rss_growth >= USUAL_OLD_GARBAGE || !any_holder_evicts(sharing, log));
    g_array_append_vals(sharing->leaks->rows, leak, 1);
    *leak = (struct leak){0};
    return NULL;
}

struct error *leaks_share_survivors(struct leaks *leaks, const struct survivor_log *survivors,
                                    const struct store_log *log, uint64_t rss_growth)
{
    g_autoptr(GArray) sites = NULL;
    TRY(survivor_log_sites(survivors, &log->source, leaks, &sites));
    g_autoptr(GArray) stacks = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (guint i = 0; i < sites->len; i++)
        g_array_append_val(stacks, g_array_index(sites, struct survivor_site, i).site.stack);
    SCOPED(named_stacks) named = NULL;
    TRY(named_stacks_create(&log->source, stacks, &named));

    g_autoptr(GHashTable) by_origin = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) by_line = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) by_method = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autofree uint64_t *added = g_new0(uint64_t, leaks->rows->len);
    struct sharing sharing = {leaks, by_origin, by_line, by_method, added};
    index_stores(&sharing, log);
    for (guint row = 0; row < leaks->rows->len; row++)
        index_places(&sharing, row, log);

    struct leaks *unplaced = leaks_create();
    g_ptr_array_add(leaks->merged, unplaced);
    leaks_add_row(unplaced, (struct leak){0});
    for (guint i = 0; i < sites->len; i++) {
        struct survivor_site *site = &g_array_index(sites, struct survivor_site, i);
        guint number;
        enum kinship kinship = find_kin(&sharing, &site->site, named_stack(named, i), &number);
        site->site.entries = site->site.retained;
        if (kinship == KIN_ENTRY || (kinship && site->is_rising))
            give_to_row(&sharing, number - 1, kinship, site);
        /* The VM's caches have names in brackets, and go on filling for a long time. */
        else if (site->is_rising && site->site.retained >= MIN_UNPLACED_OF_SITE &&
                 *site->site.class_name != '(')
            add_site(leak_at(unplaced, 0), site->site);
    }
    for (guint row = 0; row < leaks->rows->len; row++)
        leak_sort_sites(leak_at(leaks, row));
    return add_unplaced(&sharing, unplaced, log, rss_growth);
}
