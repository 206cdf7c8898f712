#include "views/diff/changes.h"
#include "views/report/formats/text_parts.h"
#include "views/report/header.h"
#include "views/report/traces_report.h"

#define DEFAULT_NATIVE_ROWS 5
#define DEFAULT_NATIVE_FRAMES 8

/* How to write one kind of figure. */
struct notation {
    struct figure (*figure)(uint64_t value, bool estimated);
    bool estimated;
    bool known;
};

static struct figure figure_of_change(int64_t change, struct notation notation)
{
    if (!notation.known)
        return figure_unknown();
    return figure_signed(change, notation.figure((uint64_t)ABS(change), false), notation.estimated);
}

static void add_change(struct grid *grid, int64_t change, struct notation notation)
{
    enum style style = !change || !notation.known ? STYLE_DIM : change > 0 ? STYLE_BAD : STYLE_GOOD;
    grid_add_styled(grid, style, figure_of_change(change, notation).text);
}

static void write_side(const struct facts *facts, const char *name, const struct side *side)
{
    g_autofree char *process = sentence_of_process(side->profile);
    g_autofree char *recording = sentence_of_recording(side->profile);
    facts_add(facts, name, "%s; %s", process, recording);
}

static void write_total(const struct facts *facts, const char *name, const struct change *totals,
                        enum report_sort measure, struct notation notation)
{
    uint64_t before = totals->before.counts[measure];
    uint64_t after = totals->after.counts[measure];
    int64_t change = change_in(totals, measure);
    g_autoptr(GString) line = g_string_new(figure_of_change(change, notation).text);
    if (before && change)
        g_string_append_printf(line, " (%s %s)", change > 0 ? "up" : "down",
                               figure_share((uint64_t)ABS(change), before).text);
    g_string_append_printf(line, ", from %s to %s",
                           notation.figure(before, notation.estimated).text,
                           notation.figure(after, notation.estimated).text);
    facts_add(facts, name, "%s", notation.known ? line->str : "not counted in both");
}

static void write_header(const struct diff *diff, FILE *out)
{
    struct facts facts = {.out = out, .name_width = REPORT_FACT_WIDTH};
    struct change totals = change_of_totals(diff);
    write_side(&facts, "Before", &diff->before);
    write_side(&facts, "After", &diff->after);
    write_total(&facts, "Allocated", &totals, SORT_ALLOCATED,
                (struct notation){figure_estimate, diff->sampled, true});
    write_total(&facts, "Retained", &totals, SORT_RETAINED,
                (struct notation){figure_estimate, diff->sampled, diff->retained_known});
    if (diff->after_gc)
        write_total(&facts, "Bytes", &totals, SORT_BYTES,
                    (struct notation){figure_size, diff->sampled, true});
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
    const struct notation notations[SORT_COUNT] = {
        {native ? figure_size : figure_estimate, estimated, true},
        {native ? figure_size : figure_estimate, estimated, native || diff->retained_known},
        {figure_size, estimated, true},
    };
    static const char *const without_bytes[] = {"ALLOCATED", "RETAINED", "BEFORE", "AFTER", NULL};
    static const char *const with_bytes[] = {"ALLOCATED", "RETAINED", "BYTES",
                                             "BEFORE",    "AFTER",    NULL};
    static const char *const of_native[] = {
        "ALLOCATED", "RETAINED", "BEFORE", "AFTER", "NATIVE STACK, INNERMOST FIRST", NULL};
    enum report_sort last = diff->after_gc && !native ? SORT_BYTES : SORT_RETAINED;
    enum report_sort sort = diff->options.sort;
    SCOPED(grid)
    grid = native ? grid_create_headed(of_native)
                  : grid_create_for_groups(last == SORT_BYTES ? with_bytes : without_bytes,
                                           diff->options.by);
    g_autofree const struct group **rows = g_new(const struct group *, shown);
    for (guint i = 0; i < shown; i++) {
        const struct change *change = &g_array_index(changes, struct change, i);
        for (enum report_sort measure = SORT_ALLOCATED; measure <= last; measure++)
            add_change(grid, change_in(change, measure), notations[measure]);
        grid_add(grid, notations[sort].figure(change->before.counts[sort], estimated).text);
        grid_add(grid, notations[sort].figure(change->after.counts[sort], estimated).text);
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
    static const char *const measures[] = {"allocated objects", "retained objects", "bytes"};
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
                  measures[diff->options.sort]);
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
