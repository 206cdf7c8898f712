/* "Over time": a few columns of the timeline, enough to tell a leak from warm-up. */
#include "analysis/counts.h"
#include "views/report/formats/text_parts.h"

#define MIN_COLUMNS 3
#define MAX_COLUMNS 6
#define COLUMN_WIDTH 11
#define TITLE_WIDTH 36
#define SITES_PER_PERIOD 3

struct column {
    const struct moment *moment;
    GArray *sites;         /* struct group, by name */
    uint64_t max_unlisted; /* the most that a site which is not among them can have retained */
};

struct columns {
    struct column at[MAX_COLUMNS];
    size_t count;
};

static void column_init(struct column *column, const struct moment *moment)
{
    uint64_t listed = 0, least = UINT64_MAX;
    for (guint i = 0; i < moment->sites->len; i++) {
        least = g_array_index(moment->sites, struct group, i).retained;
        listed = count_sum(listed, least);
    }
    column->moment = moment;
    column->max_unlisted = MIN(least, moment->retained - MIN(listed, moment->retained));
    column->sites = g_array_copy(moment->sites);
    g_array_sort(column->sites, group_compare_names);
}

static const struct group *column_find(const struct column *column, const struct group *site)
{
    guint index;
    if (!g_array_binary_search(column->sites, site, group_compare_names, &index))
        return NULL;
    return &g_array_index(column->sites, struct group, index);
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a > b ? a - b : b - a;
}

/* The first moment, the last, and those nearest to even steps between them. */
static void choose_columns(const GArray *timeline, size_t most, struct columns *columns)
{
    const struct moment *moments = (const void *)timeline->data;
    columns->count = MIN(timeline->len, most);
    uint64_t step = (moments[timeline->len - 1].at - moments[0].at) / (columns->count - 1);
    size_t index = 0;
    for (size_t i = 0; i < columns->count; i++, index++) {
        uint64_t wanted = moments[0].at + i * step;
        size_t latest = timeline->len - (columns->count - i);
        if (i == columns->count - 1)
            index = latest;
        while (i > 0 && index < latest &&
               distance(moments[index + 1].at, wanted) <= distance(moments[index].at, wanted))
            index++;
        column_init(&columns->at[i], &moments[index]);
    }
}

/* Adds to `chosen` the few other sites that are known to have grown most between two columns. */
static void choose_sites(GPtrArray *chosen, const struct column *from, const struct column *to)
{
    for (int round = 0; round < SITES_PER_PERIOD; round++) {
        struct group *best = NULL;
        uint64_t best_growth = 0;
        for (guint i = 0; i < to->sites->len; i++) {
            struct group *site = &g_array_index(to->sites, struct group, i);
            const struct group *earlier = column_find(from, site);
            uint64_t before = earlier ? earlier->retained : from->max_unlisted;
            uint64_t growth = site->retained - MIN(before, site->retained);
            if (growth > best_growth && !g_ptr_array_find(chosen, site, NULL)) {
                best = site;
                best_growth = growth;
            }
        }
        if (best)
            g_ptr_array_add(chosen, best);
    }
}

static void add_totals(struct grid *grid, const struct columns *columns,
                       const struct totals *totals)
{
    for (size_t i = 0; i < columns->count; i++)
        grid_add_styled(grid, STYLE_HEADING, figure_duration(columns->at[i].moment->at).text);
    grid_add(grid, "");
    for (size_t i = 0; i < columns->count; i++)
        grid_add(grid, figure_bytes(columns->at[i].moment->rss_bytes).text);
    grid_add(grid, "RSS");
    for (size_t i = 0; i < columns->count; i++)
        grid_add(grid, figure_count(columns->at[i].moment->live_objects).text);
    grid_add(grid, "live objects in the heap");
    for (size_t i = 0; i < columns->count; i++)
        grid_add(grid, figure_estimate(columns->at[i].moment->allocated, totals->sampled).text);
    grid_add(grid, "allocated");
    for (size_t i = 0; i < columns->count; i++)
        grid_add(grid,
                 figure_retained(totals, columns->at[i].moment->retained, totals->sampled).text);
    grid_add(grid, "retained");
}

/* Returns whether any of its counts is unknown. */
static bool add_site(struct grid *grid, const struct columns *columns, const struct group *site,
                     bool estimated)
{
    bool any_unknown = false;
    for (size_t i = 0; i < columns->count; i++) {
        const struct group *then = column_find(&columns->at[i], site);
        bool unknown = !then && columns->at[i].max_unlisted > 0;
        grid_add(grid, unknown ? figure_unknown().text
                               : figure_estimate(then ? then->retained : 0, estimated).text);
        any_unknown |= unknown;
    }
    g_autofree char *place = text_of_place(site->place, site->line);
    g_autofree char *title = g_strdup_printf("  %s  %s", site->class_name->shown, place);
    grid_add(grid, title);
    return any_unknown;
}

void text_write_timeline(const struct report *report, FILE *out)
{
    g_autoptr(GArray) moments = timeline_whole_moments(report->timeline, report->profile);
    if (moments->len < MIN_COLUMNS)
        return;
    struct columns columns;
    struct terminal terminal = terminal_of(out);
    int room = terminal.width ? (terminal.width - TITLE_WIDTH) / COLUMN_WIDTH : MAX_COLUMNS;
    choose_columns(moments, CLAMP(room, MIN_COLUMNS, MAX_COLUMNS), &columns);

    g_autoptr(GPtrArray) sites = g_ptr_array_new();
    if (report->totals.retained_known) {
        const struct column *last = &columns.at[columns.count - 1];
        choose_sites(sites, &columns.at[0], last);
        /* Warm-up can outweigh a slow leak, but seldom in the second half. */
        choose_sites(sites, &columns.at[(columns.count - 1) / 2], last);
    }

    struct grid *grid = grid_create(columns.count);
    add_totals(grid, &columns, &report->totals);
    bool any_unknown = false;
    for (guint i = 0; i < sites->len; i++)
        any_unknown |= add_site(grid, &columns, sites->pdata[i], report->totals.sampled);

    fputc('\n', out);
    terminal_line(&terminal, NULL, STYLE_HEADING, "Over time");
    grid_write(grid, out);
    if (sites->len > 0) {
        fputc('\n', out);
        terminal_line(&terminal, NULL, STYLE_DIM,
                      "Under \"retained\" are the sites that grew most. Warm-up levels off; a leak "
                      "keeps rising.");
    }
    if (any_unknown)
        terminal_line(&terminal, NULL, STYLE_DIM,
                      "- means that the site was not among the largest then.");

    grid_destroy(grid);
    for (size_t i = 0; i < columns.count; i++)
        g_array_unref(columns.at[i].sites);
}
