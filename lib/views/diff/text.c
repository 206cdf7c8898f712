#include "views/diff/changes.h"
#include "views/report/formats/text_parts.h"
#include "views/report/header.h"
#include "views/report/traces_report.h"

#define DEFAULT_NATIVE_ROWS 5
#define DEFAULT_NATIVE_FRAMES 8

static struct figure figure_of_change(const struct change *change, enum report_sort measure,
                                      bool estimated)
{
    int64_t size = change_in(change, measure);
    return figure_signed(size, figure_measure(measure, (uint64_t)ABS(size), false), estimated);
}

static void add_change(struct grid *grid, const struct change *change, enum report_sort measure,
                       bool estimated)
{
    int64_t size = change_in(change, measure);
    enum style style = !size ? STYLE_DIM : size > 0 ? STYLE_BAD : STYLE_GOOD;
    grid_add_styled(grid, style, figure_of_change(change, measure, estimated).text);
}

static void write_side(const struct facts *facts, const char *name, const struct side *side)
{
    g_autofree char *process = sentence_of_process(side->profile);
    g_autofree char *recording = sentence_of_recording(side->profile);
    facts_add(facts, name, "%s; %s", process, recording);
}

/* Returns whether the two profiles are compared in that figure. */
static bool write_total(const struct diff *diff, const struct facts *facts, const char *name,
                        enum report_sort measure, const char *remark)
{
    if (!diff->compared[measure])
        return false;
    struct change totals = change_of_totals(diff);
    uint64_t before = totals.before.counts[measure], after = totals.after.counts[measure];
    int64_t change = change_in(&totals, measure);
    g_autoptr(GString) line = g_string_new(figure_of_change(&totals, measure, diff->sampled).text);
    if (!measure_kinds[measure].is_bytes)
        g_string_append_printf(line, " object%s", plural((uint64_t)ABS(change)));
    if (before && change)
        g_string_append_printf(line, " (%s %s)", change > 0 ? "up" : "down",
                               figure_share((uint64_t)ABS(change), before).text);
    facts_add(facts, name, "%s, from %s to %s%s", line->str,
              figure_measure(measure, before, diff->sampled).text,
              figure_measure(measure, after, diff->sampled).text, remark);
    return true;
}

static void write_pair(const struct diff *diff, const struct facts *facts, const char *name,
                       enum report_sort bytes, enum report_sort objects, const char *remark)
{
    bool has_bytes = write_total(diff, facts, name, bytes, remark);
    write_total(diff, facts, has_bytes ? "" : name, objects, has_bytes ? "" : remark);
}

static uint64_t garbage_at_peaks(const struct profile *profile)
{
    uint64_t bytes = 0;
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        bytes = count_sum(bytes, process->peak.garbage_bytes);
    }
    return bytes;
}

static void write_header(const struct diff *diff, FILE *out)
{
    struct facts facts = {.out = out, .name_width = REPORT_FACT_WIDTH};
    write_side(&facts, "Before", &diff->before);
    write_side(&facts, "After", &diff->after);
    uint64_t before = garbage_at_peaks(diff->before.profile),
             after = garbage_at_peaks(diff->after.profile);
    g_autofree char *garbage =
        g_strdup_printf(", of which %s and %s were garbage", figure_size(before, true).text,
                        figure_size(after, true).text);
    write_total(diff, &facts, "Peak", SORT_PEAK, before || after ? garbage : "");
    write_pair(diff, &facts, "Allocated", SORT_ALLOCATED_BYTES, SORT_ALLOCATED, "");
    write_pair(diff, &facts, "Retained", SORT_BYTES, SORT_RETAINED,
               diff->after_gc ? ""
                              : "; this includes garbage, so it depends on when the GC last ran");
    if (!diff->after_gc)
        write_pair(diff, &facts, "Survivors", SORT_SURVIVOR_BYTES, SORT_SURVIVORS, "");
    if (!diff->known[SORT_RETAINED])
        facts_add(&facts, "Retained", "not counted in both");
}

static void write_left_out(const struct terminal *terminal, guint all, guint shown)
{
    if (shown < all)
        terminal_line(terminal, NULL, STYLE_DIM, "%s more row%s changed; --top %u shows all.",
                      figure_count(all - shown).text, plural(all - shown), all);
}

static void write_start_of_stack(const void *groups, size_t row, bool is_last, FILE *out)
{
    if (row)
        text_write_some_frames(((const struct group *const *)groups)[row - 1]->stack,
                               DEFAULT_NATIVE_FRAMES, out);
    if (row && !is_last)
        fputc('\n', out);
}

/* Each row has its changes, and then the two figures of the measure that it is sorted by. */
static void write_rows(const struct diff *diff, const GArray *changes, guint shown, FILE *out)
{
    bool native = changes == diff->native_changes;
    bool estimated = native || diff->rows_estimated;
    enum report_sort sort = native ? native_measure(diff->options.sort) : diff->options.sort;
    struct terminal terminal = terminal_of(out);
    struct count_columns columns = {{SORT_ALLOCATED_BYTES, SORT_BYTES}, 2};
    if (!native)
        columns = count_columns_choose(diff->compared, diff->after_gc, sort, 2, &terminal);
    const char *headings[SORT_COUNT + 4] = {0};
    count_columns_headings(&columns, headings);
    headings[columns.count] = "BEFORE";
    headings[columns.count + 1] = "AFTER";
    headings[columns.count + 2] = native ? "NATIVE STACK, INNERMOST FIRST" : NULL;
    SCOPED(grid)
    grid =
        native ? grid_create_headed(headings) : grid_create_for_groups(headings, diff->options.by);
    g_autofree const struct group **rows = g_new(const struct group *, shown);
    for (guint i = 0; i < shown; i++) {
        const struct change *change = &g_array_index(changes, struct change, i);
        for (size_t j = 0; j < columns.count; j++)
            add_change(grid, change, columns.measures[j], estimated);
        grid_add(grid, figure_measure(sort, change->before.counts[sort], estimated).text);
        grid_add(grid, figure_measure(sort, change->after.counts[sort], estimated).text);
        rows[i] = &change->after;
        grid_add_group(grid, rows[i]);
    }
    if (native && diff->options.by != BY_STACK)
        grid_write_with(grid, write_start_of_stack, rows, out);
    else
        grid_write_groups(grid, rows, out);
}

static void write_objects(const struct diff *diff, const struct terminal *terminal)
{
    guint shown = rows_to_show(&diff->options, diff->changes->len);
    if (!shown) {
        bool empty = !diff->before.totals.allocated && !diff->after.totals.allocated;
        terminal_line(terminal, NULL, STYLE_PLAIN, "Nothing to show: %s.",
                      empty ? "neither profile has any objects"
                            : "every row has the same counts in both profiles");
        return;
    }
    write_rows(diff, diff->changes, shown, terminal->out);
    fputc('\n', terminal->out);
    terminal_line(terminal, NULL, STYLE_DIM, "BEFORE and AFTER are %s.",
                  measure_kinds[diff->options.sort].noun);
    write_left_out(terminal, diff->changes->len, shown);
    if (diff->rows_estimated)
        terminal_line(terminal, NULL, STYLE_DIM,
                      "~ marks an estimate from samples, so a small change may be chance.");
}

static void write_native(const struct diff *diff, const struct terminal *terminal)
{
    const GArray *changes = diff->native_changes;
    guint shown =
        (guint)MIN(diff->options.top ? diff->options.top : DEFAULT_NATIVE_ROWS, changes->len);
    fputc('\n', terminal->out);
    terminal_line(terminal, NULL, STYLE_HEADING, "Native memory%s", shown ? "" : ": no change");
    if (!shown)
        return;
    write_rows(diff, changes, shown, terminal->out);
    fputc('\n', terminal->out);
    write_left_out(terminal, changes->len, shown);
    terminal_line(terminal, NULL, STYLE_DIM, "~ marks an estimate from samples.%s",
                  diff->options.by == BY_STACK ? "" : " --by stack shows the stacks whole.");
}

void diff_write_text(const struct diff *diff, FILE *out)
{
    struct terminal terminal = terminal_of(out);
    write_header(diff, out);
    fputc('\n', out);
    write_objects(diff, &terminal);
    if (diff->native_changes)
        write_native(diff, &terminal);
    text_write_traces(diff->traces, diff->options.top, true, out);
}
