#include "views/report/native_report.h"

#include "analysis/counts.h"
#include "analysis/samples.h"
#include "render/figures.h"
#include "views/report/formats/structured_parts.h"
#include "views/report/formats/text_parts.h"
#include "views/report/header.h"

/* Stacks are long, so without --native the report has only the start of a few. */
#define SUMMARY_ROWS 3
#define SUMMARY_FRAMES 8
#define DEFAULT_NATIVE_ROWS 10

struct native_totals {
    uint64_t allocated;
    uint64_t retained;
    uint64_t samples;
    uint64_t interval;
};

static struct native_totals add_up(const struct profile *profile)
{
    struct native_totals totals = {0};
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct native_profile *native =
            &((const struct process_profile *)profile->processes->pdata[i])->native;
        totals.interval = MAX(totals.interval, native->interval);
        for (guint r = 0; r < native->rows->len; r++) {
            const struct native_row *row = &g_array_index(native->rows, struct native_row, r);
            totals.allocated = count_sum(totals.allocated, row->allocated_bytes);
            totals.retained = count_sum(totals.retained, row->retained_bytes);
            totals.samples = count_sum(totals.samples, row->samples);
        }
    }
    return totals;
}

/* --by is for Ruby's objects, unless the report is of nothing but native memory. */
static enum report_grouping grouping_of(const struct report_options *options)
{
    return options->native && (options->by != BY_SITE || options->by_given) ? options->by
                                                                            : BY_STACK;
}

/* A leak is what is retained, so that comes first unless the user says otherwise. */
static GArray *sorted_groups(const struct report *report)
{
    const struct report_options *options = &report->options;
    GArray *groups = groups_collect_native(report->profile, report->catalog, grouping_of(options));
    groups_sort(groups, options->sort_given && options->sort == SORT_ALLOCATED ? SORT_ALLOCATED
                                                                               : SORT_RETAINED);
    return groups;
}

struct listing {
    const GArray *groups;
    guint max_frames;
};

static void write_stack(const void *context, size_t row, bool is_last, FILE *out)
{
    const struct listing *listing = context;
    const struct stack *stack =
        row ? g_array_index(listing->groups, struct group, row - 1).stack : NULL;
    if (!stack)
        return;
    guint left_out = text_write_some_frames(stack, listing->max_frames, out);
    struct terminal terminal = terminal_of(out);
    if (left_out)
        terminal_print(&terminal, STYLE_DIM, "    and %u more frame%s\n", left_out,
                       plural(left_out));
    if (!is_last)
        fputc('\n', out);
}

static void write_rows(const struct listing *listing, enum report_grouping by, guint count,
                       FILE *out)
{
    SCOPED(grid)
    grid = by == BY_STACK
               ? grid_create_headed((const char *[]){"ALLOCATED", "RETAINED",
                                                     "NATIVE STACK, INNERMOST FIRST", NULL})
               : grid_create_for_groups((const char *[]){"ALLOCATED", "RETAINED", NULL}, by);
    for (guint i = 0; i < count; i++) {
        const struct group *group = &g_array_index(listing->groups, struct group, i);
        grid_add(grid, figure_size(group->allocated, true).text);
        grid_add(grid, figure_size(group->retained, true).text);
        grid_add_group(grid, group);
    }
    grid_write_with(grid, write_stack, listing, out);
}

void text_write_native(const struct report *report, FILE *out)
{
    if (!profile_has_native(report->profile))
        return;
    struct terminal terminal = terminal_of(out);
    struct facts facts = {.out = out, .name_width = REPORT_FACT_WIDTH};
    struct native_totals totals = add_up(report->profile);
    g_autoptr(GArray) groups = sorted_groups(report);
    fputc('\n', out);
    if (!groups->len) {
        facts_add(&facts, "Native",
                  "no sample yet; one is taken for about every %s from malloc and mmap",
                  figure_bytes(totals.interval).text);
        return;
    }
    facts_add(&facts, "Native",
              "%s from malloc and mmap, of which %s is retained; estimated from %s sample%s",
              figure_size(totals.allocated, true).text, figure_size(totals.retained, true).text,
              figure_count(totals.samples).text, plural(totals.samples));
    fputc('\n', out);

    bool alone = report->options.native;
    enum report_grouping by = grouping_of(&report->options);
    guint count =
        !alone ? MIN(SUMMARY_ROWS, groups->len) : rows_to_show(&report->options, groups->len);
    if (by == BY_STACK && !report->options.top)
        count = MIN(count, DEFAULT_NATIVE_ROWS);
    write_rows(&(struct listing){groups, alone ? G_MAXUINT : SUMMARY_FRAMES}, by, count, out);
    if (count == groups->len)
        return;
    uint64_t rest = 0;
    for (guint i = count; i < groups->len; i++)
        rest = count_sum(rest, g_array_index(groups, struct group, i).retained);
    fputc('\n', out);
    terminal_line(&terminal, NULL, STYLE_DIM, "%s more %s%s left out, with %s retained; %s.",
                  figure_count(groups->len - count).text, by == BY_STACK ? "stack" : "row",
                  plural(groups->len - count), figure_size(rest, true).text,
                  alone ? "--top N shows more" : "--native shows more, and whole");
}

static void emit_module(struct emitter *emitter, const struct process_profile *process,
                        const struct profile_module *module, bool with_pid)
{
    emit_row_begin(emitter, NULL);
    if (with_pid)
        emit_int(emitter, "pid", process->pid);
    emit_string(emitter, "path", process_profile_name(process, module->path));
    emit_string(emitter, "base", figure_address(module->start).text);
    emit_string(emitter, "build_id",
                module->build_id ? process_profile_name(process, module->build_id) : NULL);
    emit_decimal(emitter, "loaded_at", (double)module->loaded_at / 1e9, 6);
    if (module->unloaded_at)
        emit_decimal(emitter, "unloaded_at", (double)module->unloaded_at / 1e9, 6);
    else
        emit_null(emitter, "unloaded_at");
    emit_map_end(emitter);
}

static void emit_modules(struct emitter *emitter, const struct profile *profile)
{
    emit_list_begin(emitter, "modules");
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        for (guint m = 1; m < process->native.modules->len; m++) {
            const struct profile_module *module =
                &g_array_index(process->native.modules, struct profile_module, m);
            if (module->end)
                emit_module(emitter, process, module, profile->processes->len > 1);
        }
    }
    emit_list_end(emitter);
}

void emit_native_report(struct emitter *emitter, const struct report *report)
{
    if (!profile_has_native(report->profile))
        return;
    struct native_totals totals = add_up(report->profile);
    emit_row_begin(emitter, "native_totals");
    emit_uint(emitter, "allocated_bytes", totals.allocated);
    emit_uint(emitter, "retained_bytes", totals.retained);
    emit_uint(emitter, "samples", totals.samples);
    emit_uint(emitter, "interval_bytes", totals.interval);
    emit_map_end(emitter);

    g_autoptr(GArray) groups = sorted_groups(report);
    enum report_grouping by = grouping_of(&report->options);
    /* `--native --by site` has always had `frames`, so each site gets its largest stack. */
    if (by == BY_SITE)
        groups_add_largest_native_stacks(groups, report->profile, report->catalog);
    emit_list_begin(emitter, "native");
    for (guint i = 0; i < rows_to_show(&report->options, groups->len); i++) {
        const struct group *group = &g_array_index(groups, struct group, i);
        (group->stack ? emit_map_begin : emit_row_begin)(emitter, NULL);
        emit_group_names(emitter, group, by);
        emit_uint(emitter, "allocated_bytes", group->allocated);
        emit_uint(emitter, "retained_bytes", group->retained);
        if (group->stack)
            emit_frames(emitter, group->stack);
        emit_map_end(emitter);
    }
    emit_list_end(emitter);
    emit_modules(emitter, report->profile);
}
