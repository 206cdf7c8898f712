/* "Over time": a few columns of the timeline, enough to tell a leak from warm-up. */
#include "analysis/growth.h"
#include "views/report/formats/text_parts.h"

#define MIN_COLUMNS 3
#define MAX_COLUMNS 6
#define COLUMN_WIDTH 11
#define TITLE_WIDTH 36
#define MAX_SITES 6

struct columns {
    const struct moment *at[MAX_COLUMNS];
    size_t count;
};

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
        columns->at[i] = &moments[index];
    }
}

static void add_total(struct grid *grid, const struct columns *columns, const struct report *report,
                      enum report_sort measure)
{
    if (!report->timeline_known[measure])
        return;
    for (size_t i = 0; i < columns->count; i++)
        grid_add(
            grid,
            figure_measure(measure, columns->at[i]->counts[measure], report->totals.sampled).text);
    grid_add(grid, measure_kinds[measure].noun);
}

static void add_totals(struct grid *grid, const struct columns *columns,
                       const struct report *report, enum report_sort growth)
{
    for (size_t i = 0; i < columns->count; i++)
        grid_add_styled(grid, STYLE_HEADING, figure_duration(columns->at[i]->at).text);
    grid_add(grid, "");
    for (size_t i = 0; i < columns->count; i++)
        grid_add(grid, figure_bytes(columns->at[i]->rss_bytes).text);
    grid_add(grid, "RSS");
    for (size_t i = 0; i < columns->count; i++)
        grid_add(grid, figure_count(columns->at[i]->live_objects).text);
    grid_add(grid, "objects in the whole heap");
    add_total(grid, columns, report,
              report->timeline_known[SORT_ALLOCATED_BYTES] ? SORT_ALLOCATED_BYTES : SORT_ALLOCATED);
    if (growth == SORT_SURVIVOR_BYTES) {
        add_total(grid, columns, report, SORT_BYTES);
        add_total(grid, columns, report, SORT_SURVIVORS);
    }
    add_total(grid, columns, report, growth);
}

/* Returns whether any of its figures is unknown. */
static bool add_site(struct grid *grid, const struct columns *columns, const struct group *site,
                     enum report_sort measure, bool estimated)
{
    bool any_unknown = false;
    for (size_t i = 0; i < columns->count; i++) {
        uint64_t figure;
        bool known = moment_site_figure(columns->at[i], site, measure, &figure);
        grid_add(grid,
                 (known ? figure_measure(measure, figure, estimated) : figure_unknown()).text);
        any_unknown |= !known;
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

    enum report_sort growth = growth_measure(report->timeline_known);
    g_autoptr(GArray) sites =
        growing_sites(moments, growth, report->timeline_known[growth] ? MAX_SITES : 0);
    SCOPED(grid) grid = grid_create(columns.count);
    add_totals(grid, &columns, report, growth);
    bool any_unknown = false;
    for (guint i = 0; i < sites->len; i++)
        any_unknown |= add_site(grid, &columns, &g_array_index(sites, struct group, i), growth,
                                report->totals.sampled);

    fputc('\n', out);
    terminal_line(&terminal, NULL, STYLE_HEADING, "Over time");
    grid_write(grid, out);
    g_autofree char *sums = timeline_sentence_of_sums(report->profile);
    if (sums || sites->len > 0)
        fputc('\n', out);
    if (sums)
        terminal_line(&terminal, NULL, STYLE_DIM, "%s", sums);
    if (sites->len > 0) {
        terminal_line(&terminal, NULL, STYLE_DIM,
                      "The sites are those whose %s grew most, lately first. Warm-up levels off; a "
                      "leak keeps rising.%s",
                      measure_kinds[growth].noun,
                      growth == SORT_RETAINED ? " These counts include garbage." : "");
    }
    if (any_unknown)
        terminal_line(&terminal, NULL, STYLE_DIM,
                      "- means that the site was not among the largest then.");
}
