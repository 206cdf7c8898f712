/* The text report. */
#include <string.h>

#include "views/report/formats/text_parts.h"
#include "views/report/header.h"
#include "views/report/native_report.h"
#include "views/report/require_report.h"
#include "views/report/traces_report.h"

/* A row beyond --top is still shown if it is the first in bytes, or has this part of them. */
#define LEADING_PERCENT 20

static void write_header(const struct report *report, FILE *out)
{
    struct facts facts = {.out = out, .name_width = REPORT_FACT_WIDTH};
    g_autofree char *process = sentence_of_process(report->profile);
    facts_add(&facts, "Process", "%s", process);
    report_add_facts(report, &facts);
}

static void write_processes(const struct report *report, const struct terminal *terminal)
{
    static const struct table_column others[] = {
        {"_pid", "PID", .align_right = true},
        {"_state", "State", .align_right = true},
        {"seconds", "Recorded", .unit = UNIT_NANOSECONDS},
        {"_unobserved", "Unobserved", .unit = UNIT_NANOSECONDS},
        {"title", "Process", .unit = UNIT_TEXT},
    };
    if (report->profile->processes->len < 2)
        return;
    const struct totals *totals = &report->totals;
    struct count_columns counts =
        count_columns_choose(totals->known, totals->after_gc, report->options.sort, 3, terminal);
    const char *headings[SORT_COUNT];
    count_columns_headings(&counts, headings);
    struct table_column columns[SORT_COUNT + G_N_ELEMENTS(others) + 1] = {0};
    for (size_t i = 0; i < counts.count; i++)
        columns[i] = column_of_measure(counts.measures[i], headings[i]);
    memcpy(&columns[counts.count], others, sizeof(others));
    SCOPED(table) processes = table_of_processes(report->profile);
    fputc('\n', terminal->out);
    table_write_text(processes, columns, terminal->out);
}

/* The places in the ranking (guint) of the first rows, and of any others that lead in bytes. */
static GArray *choose_rows(const struct report *report)
{
    guint all = ranking_size(report->groups), first[SORT_COUNT] = {0};
    struct group most = {0}, sum = {0};
    for (guint i = 0; i < all; i++) {
        struct group row = ranking_counts(report->groups, i);
        counts_add(sum.counts, row.counts);
        for (enum report_sort measure = 0; measure < SORT_COUNT; measure++) {
            first[measure] = row.counts[measure] > most.counts[measure] ? i : first[measure];
            most.counts[measure] = MAX(most.counts[measure], row.counts[measure]);
        }
    }
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(guint));
    for (guint i = 0; i < all; i++) {
        struct group row = ranking_counts(report->groups, i);
        bool is_shown = i < report->shown;
        for (enum report_sort measure = 0; measure < SORT_COUNT; measure++) {
            is_shown |= measure_kinds[measure].is_bytes && report->totals.known[measure] &&
                        measure != report->options.sort && row.counts[measure] > 0 &&
                        (i == first[measure] ||
                         row.counts[measure] > sum.counts[measure] / (100 / LEADING_PERCENT));
        }
        if (is_shown)
            g_array_append_val(rows, i);
    }
    return rows;
}

static void write_left_out(const struct report *report, const GArray *shown,
                           const struct terminal *terminal)
{
    struct group rest = {0};
    guint all = ranking_size(report->groups), leaders = shown->len - report->shown;
    for (guint i = 0, next = 0; i < all; i++) {
        if (next < shown->len && g_array_index(shown, guint, next) == i)
            next++;
        else
            counts_add(rest.counts, ranking_counts(report->groups, i).counts);
    }
    if (leaders == 1)
        terminal_line(terminal, NULL, STYLE_DIM, "The last row is added since it leads in bytes.");
    else if (leaders)
        terminal_line(terminal, NULL, STYLE_DIM,
                      "The last %u rows are added since they lead in bytes.", leaders);
    guint count = all - shown->len;
    if (!count)
        return;
    const bool *known = report->totals.known;
    enum report_sort made = known[SORT_ALLOCATED_BYTES] ? SORT_ALLOCATED_BYTES : SORT_ALLOCATED;
    enum report_sort held = known[SORT_BYTES] ? SORT_BYTES : SORT_RETAINED;
    g_autofree char *retained = g_strdup_printf(
        " and %s retained", figure_measure(held, rest.counts[held], report->groups_estimated).text);
    terminal_line(terminal, NULL, STYLE_DIM,
                  "%s more row%s left out, with %s allocated%s; --top %u shows all.",
                  figure_count(count).text, plural(count),
                  figure_measure(made, rest.counts[made], report->groups_estimated).text,
                  known[held] ? retained : "", all);
}

static void write_estimate_note(const struct report *report, const struct terminal *terminal)
{
    bool from_stacks = !report->totals.sampled;
    uint32_t interval =
        profile_interval(report->profile, grouping_needs_stacks(report->options.by));
    g_autofree char *later =
        report->totals.stacks_thinned
            ? g_strdup_printf(", and later 1 in %s",
                              figure_count((uint64_t)interval * THINNED_WEIGHT).text)
            : g_strdup("");
    if (interval > 1)
        terminal_line(terminal, NULL, STYLE_DIM,
                      "~ marks an estimate, scaled up from %s1 allocation in %s%s.",
                      from_stacks ? "the stacks of " : "", figure_count(interval).text, later);
    else
        terminal_line(terminal, NULL, STYLE_DIM, "~ marks an estimate, scaled up from samples.");
}

/* `shown` is NULL for a table that has said what it left out. */
static void write_notes(const struct report *report, const GArray *shown,
                        const struct terminal *terminal)
{
    bool left_out = shown && report->shown < ranking_size(report->groups);
    g_autofree char *coverage = report_stack_coverage(report->profile, &report->options);
    if (left_out || report->groups_estimated || coverage)
        fputc('\n', terminal->out);
    if (left_out)
        write_left_out(report, shown, terminal);
    if (report->groups_estimated)
        write_estimate_note(report, terminal);
    if (coverage)
        terminal_line(terminal, NULL, STYLE_WARNING, "Note: %s.", coverage);
}

static void write_groups(const struct report *report, const struct terminal *terminal)
{
    if (report->options.by == BY_REQUIRE) {
        text_write_requires(report, terminal);
        write_notes(report, NULL, terminal);
        return;
    }
    struct count_columns columns = count_columns_choose(
        report->totals.known, report->totals.after_gc, report->options.sort, 0, terminal);
    const char *headings[SORT_COUNT + 1] = {0};
    count_columns_headings(&columns, headings);
    SCOPED(grid) grid = grid_create_for_groups(headings, report->options.by);
    g_autoptr(GArray) shown = choose_rows(report);
    g_autofree const struct group **rows = g_new(const struct group *, shown->len);
    g_autofree struct group *groups = g_new(struct group, shown->len);
    for (guint i = 0; i < shown->len; i++) {
        /* The grid copies its names, and only its stack is looked at later. */
        groups[i] = ranking_group(report->groups, g_array_index(shown, guint, i));
        rows[i] = &groups[i];
        for (size_t j = 0; j < columns.count; j++) {
            enum report_sort measure = columns.measures[j];
            grid_add(
                grid,
                figure_measure(measure, groups[i].counts[measure], report->groups_estimated).text);
        }
        grid_add_group(grid, rows[i]);
    }
    grid_write_groups_of(report, grid, rows, terminal->out);
    write_notes(report, shown, terminal);
}

const char *report_why_empty(const struct report *report)
{
    const struct totals *totals = &report->totals;
    if (totals->allocated > 0 && totals->stacks_sampled)
        return "no allocation had its stack taken. Use --by site, record for longer, "
               "or record with --stacks all";
    if (totals->allocated > 0)
        return "no allocation had its stack taken. Use --by site";
    if (totals->seen > 0 && totals->sampled)
        return "no allocation was sampled. Record for longer, or with a smaller --sample";
    if (totals->seen > 0 || totals->vm_allocated > 0)
        return "the process allocated objects, but memprof recorded none of them. "
               "`memprof inspect` shows where it hooks this Ruby";
    if (report->first->state == STATE_ATTACHED && !report->first->incomplete)
        return "the process has allocated no objects since recording began. "
               "Give it some work, then report again";
    return "the process allocated no objects while it was recorded";
}

struct error *text_write(const struct report *report, FILE *out)
{
    struct terminal terminal = terminal_of(out);
    write_header(report, out);
    write_processes(report, &terminal);
    if (report->options.native) {
        text_write_native(report, out);
        return NULL;
    }
    if (report->options.by == BY_SITE && report->options.sort != SORT_PEAK)
        text_write_peak(report, out);
    fputc('\n', out);
    if (ranking_size(report->groups) > 0)
        write_groups(report, &terminal);
    else
        terminal_line(&terminal, NULL, STYLE_PLAIN, "Nothing to show: %s.",
                      report_why_empty(report));
    text_write_native(report, out);
    SCOPED(traces) traces = traces_of_profile(report->profile);
    text_write_traces(traces, report->options.top, false, out);
    text_write_timeline(report, out);
    return NULL;
}
