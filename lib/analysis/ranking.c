/*
 * Rows and names are numbered through all the processes. Each process has one more row than its
 * profile, for the objects that were dropped.
 */
#include "analysis/ranking.h"

#include <string.h>

#include "analysis/gem.h"

/* The first name numbers are for stand-ins, which belong to no process. */
enum {
    NAME_NO_RUBY_FRAME,
    NAME_UNATTRIBUTED,
    NAME_NO_APP_FRAME,
    OWN_NAMES,
};

/* With this bit an entry is the index of a sum, and without it the number of a group's only row. */
#define ENTRY_SUM 0x80000000U

struct sum {
    uint32_t row; /* any of its rows */
    uint64_t counts[SORT_COUNT];
};

struct span {
    const struct process_profile *process;
    uint32_t first_row;
    uint32_t first_name;
    uint32_t *app_frames; /* only under --by app */
};

struct ranking {
    GArray *groups; /* struct group; if it is set, the rest is not */

    enum report_grouping by;
    enum report_sort sort;
    struct span *spans;
    guint span_count;
    GPtrArray *texts; /* const char *, by name; under --by gem, that name's gem */
    uint32_t *ranks;  /* by name, in the order of `texts`; the same for the same text */
    GArray *entries;  /* uint32_t */
    GArray *sums;     /* struct sum */
    /* The place and the class of the group that was last asked for. */
    struct name whole_names[2];
    struct name raw_names[2];
};

struct key {
    uint32_t place;
    int32_t line;
    uint32_t class_name;
};

static inline const struct span *span_of(const struct ranking *ranking, uint32_t row)
{
    guint low = 0;
    for (guint high = ranking->span_count; high - low > 1;) {
        guint middle = low + (high - low) / 2;
        *(ranking->spans[middle].first_row <= row ? &low : &high) = middle;
    }
    return &ranking->spans[low];
}

/* NULL for the dropped objects. */
static const struct profile_row *row_in(const struct span *span, uint32_t row)
{
    const GArray *rows = span->process->rows;
    uint32_t index = row - span->first_row;
    return index < rows->len ? &g_array_index(rows, struct profile_row, index) : NULL;
}

static struct key app_key_of(const struct span *span, const struct profile_row *row)
{
    struct key key = {NAME_NO_APP_FRAME, 0, span->first_name + row->class_name};
    uint32_t index = span->app_frames[row->stack];
    const struct profile_frame *frame =
        &g_array_index(span->process->frames, struct profile_frame, index);
    if (index) {
        key.place = span->first_name + frame->file;
        key.line = frame->line;
    } else if (row_lost_its_stack(span->process, row)) {
        key.place = NAME_UNATTRIBUTED;
    }
    return key;
}

static bool has_lines(const struct ranking *ranking)
{
    return grouping_kinds[ranking->by].has_lines;
}

static inline struct key key_of(const struct ranking *ranking, uint32_t number)
{
    const struct span *span = span_of(ranking, number);
    const struct profile_row *row = row_in(span, number);
    if (!row)
        return (struct key){NAME_UNATTRIBUTED, 0, NAME_UNATTRIBUTED};
    if (span->app_frames)
        return app_key_of(span, row);
    return (struct key){row->file ? span->first_name + row->file : NAME_NO_RUBY_FRAME, row->line,
                        span->first_name + row->class_name};
}

static int compare_keys(const void *left, const void *right, void *context)
{
    const struct ranking *ranking = context;
    struct key a = key_of(ranking, *(const uint32_t *)left);
    struct key b = key_of(ranking, *(const uint32_t *)right);
    const uint32_t *ranks = ranking->ranks;
    int order = ranking->by == BY_CLASS ? 0 : COMPARE(ranks[a.place], ranks[b.place]);
    if (!order && has_lines(ranking))
        order = COMPARE(a.line, b.line);
    if (!order && (has_lines(ranking) || ranking->by == BY_CLASS))
        order = COMPARE(ranks[a.class_name], ranks[b.class_name]);
    return order;
}

static inline struct sum sum_of(const struct ranking *ranking, uint32_t entry)
{
    if (entry & ENTRY_SUM)
        return g_array_index(ranking->sums, struct sum, entry & ~ENTRY_SUM);
    const struct span *span = span_of(ranking, entry);
    const struct profile_row *row = row_in(span, entry);
    struct sum sum = {.row = entry};
    if (row)
        counts_add_row(sum.counts, span->process, row,
                       (span->app_frames ? row_stack_weight : row_site_weight)(span->process, row));
    else if (!span->app_frames)
        counts_add_dropped(sum.counts, span->process);
    return sum;
}

/* As groups_sort() does. The sort is stable, so ties stay in the order of their names. */
static int compare_counts(const void *left, const void *right, void *context)
{
    const struct ranking *ranking = context;
    struct sum a = sum_of(ranking, *(const uint32_t *)left);
    struct sum b = sum_of(ranking, *(const uint32_t *)right);
    return counts_compare(a.counts, b.counts, ranking->sort);
}

static GArray *numbers_below(uint32_t count)
{
    GArray *numbers = g_array_sized_new(FALSE, FALSE, sizeof(uint32_t), count);
    g_array_set_size(numbers, count);
    for (uint32_t i = 0; i < count; i++)
        g_array_index(numbers, uint32_t, i) = i;
    return numbers;
}

static void number_rows_and_names(struct ranking *ranking, const struct profile *profile)
{
    ranking->span_count = profile->processes->len;
    ranking->spans = g_new(struct span, ranking->span_count);
    ranking->texts = g_ptr_array_new();
    g_ptr_array_add(ranking->texts, (char *)NO_RUBY_FRAME);
    g_ptr_array_add(ranking->texts, (char *)UNATTRIBUTED);
    g_ptr_array_add(ranking->texts, (char *)NO_APP_FRAME);
    uint32_t rows = 0;
    for (guint i = 0; i < ranking->span_count; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        ranking->spans[i] = (struct span){process, rows, ranking->texts->len, NULL};
        g_ptr_array_extend(ranking->texts, process->names, NULL, NULL);
        rows += process->rows->len + 1;
    }
    ranking->entries = numbers_below(rows);
}

static void replace_files_by_gems(const struct ranking *ranking, struct catalog *catalog)
{
    for (guint i = OWN_NAMES; i < ranking->texts->len; i++) {
        void **text = &ranking->texts->pdata[i];
        g_autofree char *gem = g_str_equal(*text, NO_RUBY_FRAME) ? NULL : gem_of_path(*text);
        if (gem)
            *text = catalog_intern(catalog, gem)->bytes;
    }
}

static int compare_texts(const void *left, const void *right, void *texts)
{
    const char *const *all = texts;
    return strcmp(all[*(const uint32_t *)left], all[*(const uint32_t *)right]);
}

static void rank_names(struct ranking *ranking)
{
    g_autoptr(GArray) order = numbers_below(ranking->texts->len);
    g_array_sort_with_data(order, compare_texts, ranking->texts->pdata);
    const uint32_t *names = (const void *)order->data;
    ranking->ranks = g_new(uint32_t, order->len);
    for (uint32_t i = 0, rank = 0; i < order->len; i++) {
        rank += i > 0 && compare_texts(&names[i - 1], &names[i], ranking->texts->pdata) != 0;
        ranking->ranks[names[i]] = rank;
    }
}

/* Leaves one entry for each group that has any count, in the order of their names. */
static void merge_entries(struct ranking *ranking)
{
    g_array_sort_with_data(ranking->entries, compare_keys, ranking);
    uint32_t *entries = (void *)ranking->entries->data;
    guint count = ranking->entries->len, kept = 0;
    for (guint first = 0, end = 1; first < count; first = end++) {
        struct sum sum = sum_of(ranking, entries[first]);
        for (; end < count && compare_keys(&entries[first], &entries[end], ranking) == 0; end++) {
            struct sum more = sum_of(ranking, entries[end]);
            counts_add(sum.counts, more.counts);
        }
        if (counts_are_zero(sum.counts))
            continue;
        bool is_alone = end - first == 1;
        entries[kept++] = is_alone ? sum.row : ENTRY_SUM | ranking->sums->len;
        if (!is_alone)
            g_array_append_val(ranking->sums, sum);
    }
    g_array_set_size(ranking->entries, kept);
}

struct ranking *ranking_create(const struct profile *profile, struct catalog *catalog,
                               enum report_grouping by, enum report_sort sort)
{
    struct ranking *ranking = g_new0(struct ranking, 1);
    if (by >= BY_STACK) {
        ranking->groups = groups_collect(profile, catalog, by);
        groups_sort(ranking->groups, sort);
        return ranking;
    }
    ranking->by = by;
    ranking->sort = sort;
    ranking->sums = g_array_new(FALSE, FALSE, sizeof(struct sum));
    number_rows_and_names(ranking, profile);
    if (by == BY_GEM)
        replace_files_by_gems(ranking, catalog);
    for (guint i = 0; by == BY_APP && i < ranking->span_count; i++)
        ranking->spans[i].app_frames = catalog_app_frames(catalog, i);
    rank_names(ranking);
    merge_entries(ranking);
    g_clear_pointer(&ranking->ranks, g_free);
    g_array_sort_with_data(ranking->entries, compare_counts, ranking);
    return ranking;
}

void ranking_destroy(struct ranking *ranking)
{
    g_clear_pointer(&ranking->groups, g_array_unref);
    g_clear_pointer(&ranking->entries, g_array_unref);
    g_clear_pointer(&ranking->sums, g_array_unref);
    g_clear_pointer(&ranking->texts, g_ptr_array_unref);
    name_clear(&ranking->whole_names[0]);
    name_clear(&ranking->whole_names[1]);
    for (guint i = 0; i < ranking->span_count; i++)
        g_free(ranking->spans[i].app_frames);
    g_free(ranking->spans);
    g_free(ranking);
}

guint ranking_size(const struct ranking *ranking)
{
    return ranking->groups ? ranking->groups->len : ranking->entries->len;
}

static struct sum sum_at(const struct ranking *ranking, guint index)
{
    return sum_of(ranking, g_array_index(ranking->entries, uint32_t, index));
}

struct group ranking_counts(const struct ranking *ranking, guint index)
{
    if (ranking->groups)
        return g_array_index(ranking->groups, struct group, index);
    struct sum sum = sum_at(ranking, index);
    struct group group = {0};
    counts_add(group.counts, sum.counts);
    return group;
}

static const struct name *reuse_name(struct name *name, const char *bytes)
{
    if (!name->bytes || !g_str_equal(name->bytes, bytes)) {
        name_clear(name);
        name_init(name, bytes);
    }
    return name;
}

static const struct name *raw_name(struct name *name, const char *bytes)
{
    name->bytes = (char *)bytes;
    return name;
}

static struct group named_group(const struct ranking *ranking, guint index, struct name names[2],
                                const struct name *(*name_as)(struct name *, const char *))
{
    struct group group = ranking_counts(ranking, index);
    if (ranking->groups)
        return group;
    struct key key = key_of(ranking, sum_at(ranking, index).row);
    if (ranking->by != BY_CLASS)
        group.place = name_as(&names[0], ranking->texts->pdata[key.place]);
    if (has_lines(ranking))
        group.line = key.line;
    if (has_lines(ranking) || ranking->by == BY_CLASS)
        group.class_name = name_as(&names[1], ranking->texts->pdata[key.class_name]);
    return group;
}

struct group ranking_group(struct ranking *ranking, guint index)
{
    return named_group(ranking, index, ranking->whole_names, reuse_name);
}

struct group ranking_raw_group(struct ranking *ranking, guint index)
{
    return named_group(ranking, index, ranking->raw_names, raw_name);
}
