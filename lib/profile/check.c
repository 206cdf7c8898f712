#include "profile/profile.h"

static bool has_name(const struct process_profile *process, uint32_t index)
{
    return index < process->names->len;
}

static struct error *check_frames(const struct process_profile *process)
{
    for (guint i = 0; i < process->frames->len; i++) {
        const struct profile_frame *frame =
            &g_array_index(process->frames, struct profile_frame, i);
        if (!has_name(process, frame->method) || !has_name(process, frame->file))
            return error_create("frame %u refers to a missing name", i);
        if (frame->module >= process->native.modules->len)
            return error_create("frame %u refers to a missing module", i);
    }
    return NULL;
}

static struct error *check_nodes(const struct process_profile *process)
{
    _Static_assert(PROFILE_MAX_STACK_DEPTH < UINT16_MAX, "a depth has 16 bits");
    g_autofree uint16_t *depths = g_new0(uint16_t, process->nodes->len);
    for (guint i = 1; i < process->nodes->len; i++) {
        const struct profile_node *node = &g_array_index(process->nodes, struct profile_node, i);
        if (node->frame >= process->frames->len)
            return error_create("stack node %u refers to a missing frame", i);
        if (node->parent >= i)
            return error_create("stack node %u does not come after its caller", i);
        depths[i] = (uint16_t)(depths[node->parent] + 1);
        if (depths[i] > PROFILE_MAX_STACK_DEPTH)
            return error_create("a stack is more than %d frames deep", PROFILE_MAX_STACK_DEPTH);
    }
    return NULL;
}

static struct error *check_rows(const struct process_profile *process)
{
    for (guint i = 0; i < process->rows->len; i++) {
        const struct profile_row *row = &g_array_index(process->rows, struct profile_row, i);
        if (!has_name(process, row->file) || !has_name(process, row->class_name))
            return error_create("row %u refers to a missing name", i);
        if (row->stack >= process->nodes->len)
            return error_create("row %u refers to a missing stack", i);
        if (row->weighting > WEIGHTING_THINNED)
            return error_create("row %u has an unknown weighting", i);
    }
    return NULL;
}

static struct error *check_rss(const struct process_profile *process)
{
    const struct rss_point *points = (const void *)process->rss->data;
    for (guint i = 1; i < process->rss->len; i++) {
        if (points[i].at < points[i - 1].at)
            return error_create("RSS point %u is out of order", i);
    }
    return NULL;
}

static struct error *check_timeline(const struct process_profile *process)
{
    const struct timeline_point *points = (const void *)process->timeline->data;
    for (guint i = 0; i < process->timeline->len; i++) {
        if (i > 0 && points[i].at < points[i - 1].at)
            return error_create("timeline point %u is out of order", i);
        const GArray *sites = points[i].sites;
        for (guint j = 0; sites && j < sites->len; j++) {
            const struct timeline_site *site = &g_array_index(sites, struct timeline_site, j);
            if (!has_name(process, site->file) || !has_name(process, site->class_name))
                return error_create("timeline point %u refers to a missing name", i);
        }
    }
    return NULL;
}

static struct error *check_native(const struct process_profile *process)
{
    const struct native_profile *native = &process->native;
    for (guint i = 0; i < native->modules->len; i++) {
        const struct profile_module *module =
            &g_array_index(native->modules, struct profile_module, i);
        if (!has_name(process, module->path) || !has_name(process, module->build_id))
            return error_create("module %u refers to a missing name", i);
    }
    for (guint i = 0; i < native->rows->len; i++) {
        uint32_t stack = g_array_index(native->rows, struct native_row, i).stack;
        if (!stack || stack >= process->nodes->len)
            return error_create("native row %u refers to a missing stack", i);
    }
    return NULL;
}

struct error *process_profile_check(const struct process_profile *process)
{
    if ((unsigned)process->state > STATE_EXITED)
        return error_create("state %u is unknown", (unsigned)process->state);
    if ((unsigned)process->layout > LAYOUT_PROBED)
        return error_create("layout source %u is unknown", (unsigned)process->layout);
    if (process->sample == 0)
        return error_create("the sampling interval is zero");
    TRY(check_frames(process));
    TRY(check_nodes(process));
    TRY(check_rows(process));
    TRY(check_native(process));
    TRY(check_rss(process));
    return check_timeline(process);
}

/*
 * A sum of tables has a cell for every row of one and column of another, which grows with the
 * square of a file's size. Real processes have much the same columns, and stay far below this.
 */
#define MAX_SPARE_CELLS (1U << 20)
#define MAX_CELLS_FOR_EACH_SAVED 8

/* Adds the table's columns to `shapes`, and no rows. */
static struct error *add_shape(struct traces *shapes, const struct trace_table *table)
{
    struct trace_table *shape = traces_table(shapes, table->tracer, table->name);
    for (guint i = 0; i < table->columns->len; i++) {
        const struct trace_column *column = trace_column_at(table, i);
        trace_table_column(shape, column->name, column->unit, column->is_maximum);
    }
    if (shapes->tables->len > MAX_TRACE_TABLES || shape->columns->len > MAX_TRACE_COLUMNS)
        return error_create("its processes have more tracer tables or columns than memprof makes");
    return NULL;
}

static struct error *check_traces(const struct profile *profile)
{
    g_autoptr(GPtrArray) tables = g_ptr_array_new();
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        g_ptr_array_extend(tables, process->traces->tables, NULL, NULL);
    }
    SCOPED(traces) shapes = traces_create();
    for (guint i = 0; i < tables->len; i++)
        TRY(add_shape(shapes, tables->pdata[i]));

    uint64_t saved = 0, summed = 0;
    for (guint i = 0; i < tables->len; i++) {
        const struct trace_table *table = tables->pdata[i];
        uint64_t rows = table->rows->len;
        saved += rows * (table->columns->len + 1);
        summed += rows * traces_find(shapes, table->tracer, table->name)->columns->len;
    }
    if (summed > MAX_SPARE_CELLS + saved * MAX_CELLS_FOR_EACH_SAVED)
        return error_create("its processes' tracer tables are too unlike to be added up");
    return NULL;
}

struct error *profile_check(const struct profile *profile)
{
    for (guint i = 0; i < profile->processes->len; i++)
        TRY(process_profile_check(profile->processes->pdata[i]));
    return check_traces(profile);
}
