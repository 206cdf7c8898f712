/* "At the peak": the lines that held most then, and the stacks that led to the first of them. */
#include "views/report/formats/text_parts.h"

#define MAX_SITES 5
#define MAX_SITES_WITH_STACK 2
/* After the first, a site needs this part of the peak to be listed. */
#define MIN_PERCENT 2
#define MIN_PERCENT_FOR_STACK 10
#define MIN_BYTES_FOR_STACK (1U << 20)
/* A stack with this part of its site stands for the site. */
#define WHOLE_PERCENT 90

struct listing {
    const struct report *report;
    struct group sites[MAX_SITES];
};

static bool holds_percent(const struct report *report, const struct group *site, unsigned percent)
{
    return site->peak_bytes >= report->totals.peak_bytes / 100 * percent;
}

static bool is_at_site(const struct process_profile *process, const struct profile_row *row,
                       const struct group *site)
{
    return row->line == site->line &&
           g_str_equal(process_profile_name(process, row->file), site->place->bytes) &&
           g_str_equal(process_profile_name(process, row->class_name), site->class_name->bytes);
}

/* Of any one process. Grouping by stack would take many times the profile's memory. */
static struct group largest_stack(const struct report *report, const struct group *site)
{
    struct group largest = {0};
    for (guint i = 0; i < report->profile->processes->len; i++) {
        const struct process_profile *process = report->profile->processes->pdata[i];
        g_autofree uint64_t *by_node = g_new0(uint64_t, process->nodes->len);
        uint32_t best = 0;
        for (guint j = 0; process->peak.known && j < process->rows->len; j++) {
            const struct profile_row *row = &g_array_index(process->rows, struct profile_row, j);
            if (!row->peak_bytes || !is_at_site(process, row, site))
                continue;
            count_add(&by_node[row->stack], row->peak_bytes, row_stack_weight(process, row));
            best = by_node[row->stack] > by_node[best] ? row->stack : best;
        }
        if (by_node[best] > largest.peak_bytes) {
            largest.peak_bytes = by_node[best];
            largest.stack = catalog_lone_stack(report->catalog, i, best);
        }
    }
    return largest;
}

static void write_largest_stack(const void *context, size_t row, G_GNUC_UNUSED bool is_last,
                                FILE *out)
{
    const struct listing *listing = context;
    const struct report *report = listing->report;
    if (row == 0 || row > MAX_SITES_WITH_STACK)
        return;
    const struct group *site = &listing->sites[row - 1];
    if (site->peak_bytes < MIN_BYTES_FOR_STACK ||
        !holds_percent(report, site, MIN_PERCENT_FOR_STACK))
        return;
    struct group largest = largest_stack(report, site);
    if (!largest.stack)
        return;
    if (largest.peak_bytes < site->peak_bytes / 100 * WHOLE_PERCENT) {
        struct terminal terminal = terminal_of(out);
        terminal_line(&terminal, NULL, STYLE_DIM, "    Its largest stack, with %s:",
                      figure_size(largest.peak_bytes, report->totals.stacks_sampled).text);
    }
    text_write_brief_stack(largest.stack, out);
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
