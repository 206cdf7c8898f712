#include "views/report/require_report.h"

#include "analysis/requires.h"
#include "views/report/formats/structured_parts.h"
#include "views/report/formats/text_parts.h"

/* More than other tables have, since the way down to each costly file takes rows too. */
#define DEFAULT_TREE_ROWS 40
#define DEFAULT_GEM_ROWS 10
#define MAX_INDENTED_DEPTH 24

static void add_counts(struct grid *grid, const struct report *report,
                       const struct count_columns *columns, const uint64_t *counts)
{
    for (size_t i = 0; i < columns->count; i++) {
        enum report_sort measure = columns->measures[i];
        grid_add(grid, figure_measure(measure, counts[measure], report->groups_estimated).text);
    }
}

static void write_tree(const struct report *report, const struct require_tree *tree,
                       const struct terminal *terminal)
{
    const struct report_options *options = &report->options;
    const bool *known = report->totals.known;
    enum report_sort own =
        !options->sort_given && known[SORT_ALLOCATED_BYTES] ? SORT_ALLOCATED_BYTES : options->sort;
    struct count_columns columns =
        count_columns_choose(known, report->totals.after_gc, options->sort, 2, terminal);
    const char *headings[SORT_COUNT + 2] = {0};
    count_columns_headings(&columns, headings);
    headings[columns.count] = "OWN";
    SCOPED(grid) grid = grid_create_for_groups(headings, BY_REQUIRE);

    g_autoptr(GPtrArray) loads = require_tree_top(
        tree, options->top ? (guint)MIN(options->top, G_MAXUINT) : DEFAULT_TREE_ROWS);
    for (guint i = 0; i < loads->len; i++) {
        const struct load *load = loads->pdata[i];
        add_counts(grid, report, &columns, load->total);
        grid_add(grid, figure_measure(own, load->own[own], report->groups_estimated).text);
        g_autofree char *title = g_strdup_printf(
            "%*s%s", 2 * (int)MIN(load->depth, MAX_INDENTED_DEPTH), "", load->file->shortened);
        grid_add(grid, title);
    }
    grid_write(grid, terminal->out);
    fputc('\n', terminal->out);
    terminal_line(terminal, NULL, STYLE_DIM,
                  "A file's figures include the files that it loaded. OWN is the %s of compiling "
                  "and running it alone.",
                  measure_kinds[own].noun);
    terminal_left_out(terminal, "file", loads->len, tree->loads->len);
}

static void write_gems(const struct report *report, const GArray *gems,
                       const struct terminal *terminal)
{
    struct count_columns columns = count_columns_choose(
        report->totals.known, report->totals.after_gc, report->options.sort, 0, terminal);
    const char *headings[SORT_COUNT + 2] = {0};
    count_columns_headings(&columns, headings);
    headings[columns.count] = "LOADING THE GEM'S OWN FILES";
    SCOPED(grid) grid = grid_create_headed(headings);
    guint shown =
        (guint)MIN(gems->len, report->options.top ? report->options.top : DEFAULT_GEM_ROWS);
    for (guint i = 0; i < shown; i++) {
        const struct group *gem = &g_array_index(gems, struct group, i);
        add_counts(grid, report, &columns, gem->counts);
        grid_add(grid, gem->place->shown);
    }
    fputc('\n', terminal->out);
    grid_write(grid, terminal->out);
    terminal_left_out(terminal, "gem", shown, gems->len);
}

void text_write_requires(const struct report *report, const struct terminal *terminal)
{
    SCOPED(require_tree)
    tree = require_tree_create(report->profile, report->catalog, report->options.sort);
    write_tree(report, tree, terminal);
    if (tree->gems->len)
        write_gems(report, tree->gems, terminal);
}

static void emit_load(struct emitter *emitter, const struct load *load, const bool *known)
{
    emit_map_begin(emitter, NULL);
    emit_string(emitter, "file", load->file->bytes);
    emit_string(emitter, "gem", load->gem ? load->gem->bytes : NULL);
    emit_string(emitter, "parent", load->parent ? load->parent->file->bytes : NULL);
    emit_uint(emitter, "depth", load->depth);
    emit_counts(emitter, load->own, known);
    emit_row_begin(emitter, "total");
    emit_counts(emitter, load->total, known);
    emit_map_end(emitter);
    emit_map_end(emitter);
}

void emit_requires(struct emitter *emitter, const struct report *report)
{
    SCOPED(require_tree)
    tree = require_tree_create(report->profile, report->catalog, report->options.sort);
    g_autoptr(GPtrArray) loads =
        require_tree_top(tree, rows_to_show(&report->options, tree->loads->len));
    emit_list_begin(emitter, grouping_kinds[BY_REQUIRE].list_key);
    for (guint i = 0; i < loads->len; i++)
        emit_load(emitter, loads->pdata[i], report->totals.known);
    emit_list_end(emitter);

    emit_list_begin(emitter, "required_gems");
    for (guint i = 0; i < rows_to_show(&report->options, tree->gems->len); i++) {
        const struct group *gem = &g_array_index(tree->gems, struct group, i);
        emit_row_begin(emitter, NULL);
        emit_group_names(emitter, gem, BY_GEM);
        emit_counts(emitter, gem->counts, report->totals.known);
        emit_map_end(emitter);
    }
    emit_list_end(emitter);
}
