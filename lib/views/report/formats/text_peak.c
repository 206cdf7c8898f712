/* "At the peak": the lines that held most then, and the stacks that led to the first of them. */
#include "views/report/formats/text_parts.h"

#define MAX_SITES 5
#define MAX_SITES_WITH_STACK 2
/* After the first, a site needs this part of the peak to be listed, and a stack to be shown. */
#define MIN_PERCENT 2
#define MIN_PERCENT_FOR_STACK 20

struct listing {
    const struct report *report;
    struct group sites[MAX_SITES];
};

static bool holds_percent(const struct report *report, const struct group *site, unsigned percent)
{
    return site->peak_bytes >= report->totals.peak_bytes / 100 * percent;
}

static void write_largest_stack(const void *context, size_t row, G_GNUC_UNUSED bool is_last,
                                FILE *out)
{
    const struct listing *listing = context;
    const struct report *report = listing->report;
    if (row == 0 || row > MAX_SITES_WITH_STACK ||
        (row > 1 && !holds_percent(report, &listing->sites[row - 1], MIN_PERCENT_FOR_STACK)))
        return;
    g_autoptr(GArray) stacks = groups_collect_stacks_of(report->profile, report->catalog, BY_SITE,
                                                        &listing->sites[row - 1]);
    groups_sort(stacks, SORT_PEAK);
    const struct group *all = (const void *)stacks->data;
    guint holding = 0;
    while (holding < stacks->len && all[holding].peak_bytes)
        holding++;
    if (holding > 1) {
        struct terminal terminal = terminal_of(out);
        terminal_line(&terminal, NULL, STYLE_DIM,
                      "    The largest of %s stacks, with %s:", figure_count(holding).text,
                      figure_size(all[0].peak_bytes, report->totals.stacks_sampled).text);
    }
    if (holding)
        text_write_brief_stack(all[0].stack, out);
}

void text_write_peak(const struct report *report, FILE *out)
{
    const struct totals *totals = &report->totals;
    if (!totals->known[SORT_PEAK] || !totals->peak_bytes)
        return;
    SCOPED(ranking) ranking = ranking_create(report->profile, report->catalog, BY_SITE, SORT_PEAK);
    SCOPED(grid)
    grid = grid_create_for_groups((const char *[]){"AT THE PEAK", "SHARE", NULL}, BY_SITE);
    struct listing listing = {.report = report};
    for (guint i = 0; i < MIN(ranking_size(ranking), MAX_SITES); i++) {
        struct group site = ranking_raw_group(ranking, i);
        if (i > 0 && (!site.peak_bytes || !holds_percent(report, &site, MIN_PERCENT)))
            break;
        site.place = catalog_intern(report->catalog, site.place->bytes);
        site.class_name = catalog_intern(report->catalog, site.class_name->bytes);
        listing.sites[i] = site;
        grid_add(grid, figure_size(site.peak_bytes, totals->sampled).text);
        grid_add(grid, figure_share(site.peak_bytes, totals->peak_bytes).text);
        grid_add_group(grid, &site);
    }
    fputc('\n', out);
    grid_write_with(grid, write_largest_stack, &listing, out);
}
