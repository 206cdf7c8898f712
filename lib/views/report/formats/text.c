/* The text report. */
#include "analysis/counts.h"
#include "views/report/formats/text_parts.h"
#include "views/report/header.h"
#include "views/report/native_report.h"
#include "views/report/traces_report.h"

static void write_header(const struct report *report, FILE *out)
{
    static const struct table_column columns[] = {
        {"allocated", "Allocated", .unit = UNIT_COUNT},
        {"retained", "Retained", .unit = UNIT_COUNT},
        {"_pid", "PID", .align_right = true},
        {"state", "State", .align_right = true},
        {"seconds", "Recorded", .unit = UNIT_NANOSECONDS},
        {"_unobserved", "Unobserved", .unit = UNIT_NANOSECONDS},
        {"command", "Command", .unit = UNIT_TEXT},
        {0}};
    struct facts facts = {.out = out, .name_width = REPORT_FACT_WIDTH};
    g_autofree char *process = sentence_of_process(report->profile);
    facts_add(&facts, "Process", "%s", process);
    report_add_facts(report, &facts);
    if (report->profile->processes->len < 2)
        return;
    SCOPED(table) processes = table_of_processes(report->profile);
    fputc('\n', out);
    table_write_text(processes, columns, out);
}

static struct figure allocated_of(const struct report *report, const struct group *group)
{
    return figure_estimate(group->allocated, report->groups_estimated);
}

static struct figure retained_of(const struct report *report, const struct group *group)
{
    return figure_retained(&report->totals, group->retained, report->groups_estimated);
}

static void write_left_out(const struct report *report, const struct terminal *terminal)
{
    struct group rest = {0};
    guint all = ranking_size(report->groups);
    for (guint i = report->shown; i < all; i++) {
        struct group counts = ranking_counts(report->groups, i);
        rest.allocated = count_sum(rest.allocated, counts.allocated);
        rest.retained = count_sum(rest.retained, counts.retained);
    }
    guint count = all - report->shown;
    g_autofree char *retained =
        g_strdup_printf(" and %s retained", retained_of(report, &rest).text);
    terminal_line(terminal, NULL, STYLE_DIM,
                  "%s more row%s left out, with %s allocated%s; --top %u shows all.",
                  figure_count(count).text, plural(count), allocated_of(report, &rest).text,
                  report->totals.retained_known ? retained : "", all);
}

static void write_estimate_note(const struct report *report, const struct terminal *terminal)
{
    bool from_stacks = !report->totals.sampled;
    uint32_t interval =
        profile_interval(report->profile, grouping_needs_stacks(report->options.by));
    if (interval > 1)
        terminal_line(terminal, NULL, STYLE_DIM,
                      "~ marks an estimate, scaled up from %s1 allocation in %s.",
                      from_stacks ? "the stacks of " : "", figure_count(interval).text);
    else
        terminal_line(terminal, NULL, STYLE_DIM, "~ marks an estimate, scaled up from samples.");
}

static void write_groups(const struct report *report, const struct terminal *terminal)
{
    bool with_bytes = report->totals.after_gc;
    const char *const headings[] = {"ALLOCATED", "RETAINED", with_bytes ? "BYTES" : NULL, NULL};
    SCOPED(grid) grid = grid_create_for_groups(headings, report->options.by);
    g_autofree const struct group **rows = g_new(const struct group *, report->shown);
    g_autofree struct group *groups = g_new(struct group, report->shown);
    for (guint i = 0; i < report->shown; i++) {
        /* The grid copies its names, and only its stack is looked at later. */
        groups[i] = ranking_group(report->groups, i);
        const struct group *group = rows[i] = &groups[i];
        grid_add(grid, allocated_of(report, group).text);
        grid_add(grid, retained_of(report, group).text);
        if (with_bytes)
            grid_add(grid, figure_size(group->retained_bytes, report->groups_estimated).text);
        grid_add_group(grid, group);
    }
    grid_write_groups_of(report, grid, rows, terminal->out);

    bool left_out = report->shown < ranking_size(report->groups);
    if (left_out || report->groups_estimated)
        fputc('\n', terminal->out);
    if (left_out)
        write_left_out(report, terminal);
    if (report->groups_estimated)
        write_estimate_note(report, terminal);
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
    if (report->options.native) {
        text_write_native(report, out);
        return NULL;
    }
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
