#include "leaks/survivor_log.h"

#include "base/clock.h"
#include "base/numbers.h"

#define FIRST_INTERVAL SECONDS(2)
#define MIN_INTERVAL_PER_COUNT 10
/* At this many counts, every other one is dropped, so that a wait of days takes no more room. */
#define MAX_COUNTS 12

struct row_survivors {
    uint32_t row;
    uint32_t survivors;
};

struct survivor_log {
    struct live *live;
    struct census *first; /* NULL if the recording began with the wait */
    struct census *last;
    GPtrArray *counts; /* a GArray of struct row_survivors for each, with the rows that have any */
    uint64_t interval;
    uint64_t due;
};

static struct census *count(struct survivor_log *log)
{
    uint64_t began = clock_monotonic();
    struct census *census =
        live_count_retained(log->live) ? g_steal_pointer(&log->live->census) : NULL;
    uint64_t now = clock_monotonic();
    log->due = now + MAX(log->interval, MIN_INTERVAL_PER_COUNT * (now - began));
    if (!census)
        return NULL;
    if (log->counts->len == MAX_COUNTS) {
        for (guint i = 1; i < log->counts->len; i++)
            g_ptr_array_remove_index(log->counts, i);
        log->interval *= 2;
    }
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(struct row_survivors));
    for (uint32_t row = 1; row < census->row_capacity; row++) {
        struct row_survivors entry = {row, census_row(census, row).survivors};
        if (entry.survivors)
            g_array_append_val(rows, entry);
    }
    g_ptr_array_add(log->counts, rows);
    return census;
}

struct survivor_log *survivor_log_create(struct live *live, bool is_new)
{
    struct survivor_log *log = g_new(struct survivor_log, 1);
    *log = (struct survivor_log){.live = live,
                                 .counts =
                                     g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref),
                                 .interval = FIRST_INTERVAL,
                                 .due = clock_monotonic() + FIRST_INTERVAL};
    if (is_new)
        g_ptr_array_add(log->counts, g_array_new(FALSE, FALSE, sizeof(struct row_survivors)));
    else
        log->first = count(log);
    return log;
}

void survivor_log_destroy(struct survivor_log *log)
{
    g_clear_pointer(&log->first, census_destroy);
    g_clear_pointer(&log->last, census_destroy);
    g_ptr_array_unref(log->counts);
    g_free(log);
}

void survivor_log_poll(struct survivor_log *log, bool is_last)
{
    struct census *census = is_last || clock_monotonic() >= log->due ? count(log) : NULL;
    if (!census)
        return;
    /* If the first count failed, this one stands for it. */
    struct census **kept = log->counts->len == 1 ? &log->first : &log->last;
    g_clear_pointer(kept, census_destroy);
    *kept = census;
}

/* The rows of one site differ in their stacks. */
struct site_sum {
    struct leak_site site;
    struct row_count first;
    struct row_count last;
    uint32_t most_retained; /* in one row, which gives the stack */
    uint64_t survivors[MAX_COUNTS];
};

static void add_count(struct row_count *sum, struct row_count more)
{
    sum->retained += more.retained;
    sum->survivors += more.survivors;
    sum->bytes += more.bytes;
    sum->survivor_bytes += more.survivor_bytes;
}

/* Sets `sum_of`, by row, for the rows that have objects at the first count or the last. */
static struct error *sum_rows(const struct survivor_log *log, const struct table_source *source,
                              struct leaks *leaks, const struct process_profile *named,
                              GHashTable *sums, struct site_sum **sum_of)
{
    for (uint32_t index = 1; index < named->rows->len; index++) {
        const struct profile_row *row = &g_array_index(named->rows, struct profile_row, index);
        struct row_count first = census_row(log->first, index);
        struct row_count last = census_row(log->last, index);
        if (!row->file || !(first.retained || last.retained))
            continue;
        struct agent_row agent_row;
        TRY(tables_read_row(source, index, &agent_row));
        void *key = GSIZE_TO_POINTER((gsize)row->class_name << 32 | agent_row.site);
        struct site_sum *sum = g_hash_table_lookup(sums, key);
        if (!sum) {
            sum = g_new0(struct site_sum, 1);
            sum->site =
                (struct leak_site){.file = g_string_chunk_insert_const(
                                       leaks->texts, process_profile_name(named, row->file)),
                                   .line = row->line,
                                   .class_name = g_string_chunk_insert_const(
                                       leaks->texts, process_profile_name(named, row->class_name)),
                                   .origin = agent_row.site};
            g_hash_table_insert(sums, key, sum);
        }
        sum_of[index] = sum;
        add_count(&sum->first, first);
        add_count(&sum->last, last);
        if (agent_row.stack && agent_row.stack < STACK_EMPTY &&
            last.retained > sum->most_retained) {
            sum->most_retained = last.retained;
            sum->site.stack = agent_row.stack;
        }
    }
    return NULL;
}

/* Survivors fall only when a major GC frees old garbage, so a large fall means no leak. */
static bool is_rising(const uint64_t *survivors, guint count)
{
    uint64_t highest = 0;
    for (guint i = 0; i < count; i++) {
        highest = MAX(highest, survivors[i]);
        if (survivors[i] < highest - rise(survivors[0], highest) / 5)
            return false;
    }
    uint64_t lately = rise(survivors[(count - 1) / 2], survivors[count - 1]);
    return lately > rise(survivors[0], survivors[count - 1]) / 5;
}

struct error *survivor_log_sites(const struct survivor_log *log, const struct table_source *source,
                                 struct leaks *leaks, GArray **result)
{
    if (!log->last)
        return error_create("the heap could not be read from outside");
    SCOPED(process_profile) named = NULL;
    TRY(tables_name_rows(source, &named));
    g_autoptr(GHashTable) sums = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    g_autofree struct site_sum **sum_of = g_new0(struct site_sum *, named->rows->len);
    TRY(sum_rows(log, source, leaks, named, sums, sum_of));
    for (guint i = 0; i < log->counts->len; i++) {
        const GArray *rows = log->counts->pdata[i];
        for (guint k = 0; k < rows->len; k++) {
            struct row_survivors entry = g_array_index(rows, struct row_survivors, k);
            if (entry.row < named->rows->len && sum_of[entry.row])
                sum_of[entry.row]->survivors[i] += entry.survivors;
        }
    }
    GArray *sites = *result = g_array_new(FALSE, FALSE, sizeof(struct survivor_site));
    uint64_t scale = MAX(named->sample, 1);
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, sums);
    for (void *item; g_hash_table_iter_next(&iterator, NULL, &item);) {
        const struct site_sum *sum = item;
        struct survivor_site site = {
            .site = sum->site,
            .present = {rise(sum->first.retained, sum->last.retained) * scale,
                        rise(sum->first.bytes, sum->last.bytes) * scale},
            .is_rising = is_rising(sum->survivors, log->counts->len)};
        site.site.retained = rise(sum->first.survivors, sum->last.survivors) * scale;
        site.site.bytes = rise(sum->first.survivor_bytes, sum->last.survivor_bytes) * scale;
        if (site.site.retained || site.present.objects)
            g_array_append_val(sites, site);
    }
    return NULL;
}
