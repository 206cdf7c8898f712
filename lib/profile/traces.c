#include "profile/traces.h"

#include <string.h>

#include "base/numbers.h"

static void column_deinit(void *column)
{
    g_free(((struct trace_column *)column)->name);
}

static void row_destroy(void *element)
{
    struct trace_row *row = element;
    g_free(row->label);
    g_free(row->file);
    g_array_unref(row->values);
    g_free(row);
}

static void table_destroy(void *element)
{
    struct trace_table *table = element;
    g_free(table->tracer);
    g_free(table->name);
    g_tree_unref(table->row_index);
    g_array_unref(table->columns);
    g_ptr_array_unref(table->rows);
    g_free(table);
}

struct traces *traces_create(void)
{
    struct traces *traces = g_new0(struct traces, 1);
    traces->tables = g_ptr_array_new_with_free_func(table_destroy);
    return traces;
}

void traces_destroy(struct traces *traces)
{
    if (!traces)
        return;
    g_ptr_array_unref(traces->tables);
    g_free(traces);
}

static struct trace_table *find_table(const struct traces *traces, const char *tracer,
                                      const char *name)
{
    for (guint i = 0; i < traces->tables->len; i++) {
        struct trace_table *table = traces->tables->pdata[i];
        if (g_str_equal(table->tracer, tracer) && g_str_equal(table->name, name))
            return table;
    }
    return NULL;
}

const struct trace_table *traces_find(const struct traces *traces, const char *tracer,
                                      const char *name)
{
    return find_table(traces, tracer, name);
}

bool traces_have_tracer(const struct traces *traces, const char *tracer)
{
    for (guint i = 0; i < traces->tables->len; i++) {
        if (g_str_equal(((const struct trace_table *)traces->tables->pdata[i])->tracer, tracer))
            return true;
    }
    return false;
}

static int compare_labels(const void *a, const void *b)
{
    return strcmp(a, b);
}

static void link_to_incomplete(const struct traces *traces, struct trace_table *added)
{
    for (guint i = 0; i < traces->tables->len; i++) {
        struct trace_table *table = traces->tables->pdata[i];
        if (!g_str_equal(table->tracer, added->tracer))
            continue;
        if (table->kind->role == ROLE_INCOMPLETE)
            added->incomplete = table;
        if (added->kind->role == ROLE_INCOMPLETE)
            table->incomplete = added;
    }
}

struct trace_table *traces_table(struct traces *traces, const char *tracer, const char *name)
{
    struct trace_table *table = find_table(traces, tracer, name);
    if (table)
        return table;
    table = g_new0(struct trace_table, 1);
    table->tracer = g_strdup(tracer);
    table->name = g_strdup(name);
    table->kind = trace_kind_of(tracer, name);
    table->columns = g_array_new(FALSE, TRUE, sizeof(struct trace_column));
    g_array_set_clear_func(table->columns, column_deinit);
    table->rows = g_ptr_array_new_with_free_func(row_destroy);
    table->row_index = g_tree_new(compare_labels); /* a target could make hashes collide */
    link_to_incomplete(traces, table);
    g_ptr_array_add(traces->tables, table);
    return table;
}

void trace_table_clear(struct trace_table *table)
{
    g_tree_unref(table->row_index);
    table->row_index = g_tree_new(compare_labels);
    g_ptr_array_set_size(table->rows, 0);
}

char *trace_table_title(const struct trace_table *table)
{
    return g_strconcat(table->tracer, *table->name ? " " : "", table->name, NULL);
}

bool trace_table_is_main(const struct trace_table *table)
{
    return !*table->name;
}

const struct trace_row *trace_table_totals(const struct trace_table *table)
{
    const struct trace_row *row = table->rows->len == 1 ? table->rows->pdata[0] : NULL;
    return row && !*row->label && trace_table_is_main(table) ? row : NULL;
}

bool trace_column_applies(const struct trace_table *table, const struct trace_row *row,
                          const char *column)
{
    const char *const *optional = table->kind->optional_columns;
    for (size_t i = 0; i < G_N_ELEMENTS(table->kind->optional_columns) && optional[i]; i++) {
        if (trace_row_get(row, trace_table_find_column(table, optional[i])))
            return true;
        if (g_str_equal(column, optional[i]))
            return false;
    }
    return true;
}

int trace_table_find_column(const struct trace_table *table, const char *name)
{
    for (int i = 0; i < (int)table->columns->len; i++) {
        if (g_str_equal(trace_column_at(table, i)->name, name))
            return i;
    }
    return -1;
}

int trace_table_column(struct trace_table *table, const char *name, enum trace_unit unit,
                       bool is_maximum)
{
    int found = trace_table_find_column(table, name);
    if (found >= 0)
        return found;
    struct trace_column column = {g_strdup(name), unit, is_maximum};
    g_array_append_val(table->columns, column);
    return (int)table->columns->len - 1;
}

int trace_table_main_column(const struct trace_table *table)
{
    int best = -1;
    for (int i = 0; i < (int)table->columns->len; i++) {
        if (best < 0 || trace_column_at(table, i)->unit > trace_column_at(table, best)->unit)
            best = i;
    }
    return best;
}

/* The profile format saves a site as the label "file:line", or as "file" if it has no line. */
static void decode_site(struct trace_row *row)
{
    const char *colon = strrchr(row->label, ':');
    gint64 line = 0;
    bool has_line =
        colon && g_ascii_string_to_signed(colon + 1, 10, INT32_MIN, INT32_MAX, &line, NULL);
    row->file =
        has_line ? g_strndup(row->label, (size_t)(colon - row->label)) : g_strdup(row->label);
    row->line = (int32_t)line;
}

struct trace_row *trace_table_row(struct trace_table *table, const char *label)
{
    struct trace_row *row = g_tree_lookup(table->row_index, label);
    if (row)
        return row;
    row = g_new0(struct trace_row, 1);
    row->label = g_strdup(label);
    if (table->kind->rows_are_sites)
        decode_site(row);
    row->values = g_array_new(FALSE, TRUE, sizeof(int64_t));
    g_ptr_array_add(table->rows, row);
    g_tree_insert(table->row_index, row->label, row);
    return row;
}

int64_t trace_row_get(const struct trace_row *row, int column)
{
    return (guint)column < row->values->len ? g_array_index(row->values, int64_t, column) : 0;
}

/* INT64_MIN is left out, so that every number can be negated. */
void trace_row_set(struct trace_row *row, int column, int64_t value)
{
    if ((guint)column >= row->values->len)
        g_array_set_size(row->values, (guint)column + 1);
    g_array_index(row->values, int64_t, column) = MAX(value, -INT64_MAX);
}

void trace_table_count(const struct trace_table *table, struct trace_row *row, int column,
                       int64_t value)
{
    int64_t old = trace_row_get(row, column);
    trace_row_set(row, column,
                  trace_column_at(table, column)->is_maximum ? MAX(old, value)
                                                             : saturating_sum(old, value));
}

static void combine_tables(struct trace_table *total, const struct trace_table *other,
                           bool subtract)
{
    for (guint i = 0; other->columns->len == 0 && i < other->rows->len; i++)
        trace_table_row(total, ((const struct trace_row *)other->rows->pdata[i])->label);
    for (int from = 0; from < (int)other->columns->len; from++) {
        const struct trace_column *column = trace_column_at(other, from);
        int to = trace_table_column(total, column->name, column->unit, column->is_maximum);
        for (guint i = 0; i < other->rows->len; i++) {
            const struct trace_row *source = other->rows->pdata[i];
            struct trace_row *row = trace_table_row(total, source->label);
            int64_t value = trace_row_get(source, from);
            if (subtract)
                trace_row_set(row, to, saturating_sum(trace_row_get(row, to), -value));
            else
                trace_table_count(total, row, to, value);
        }
    }
}

static void combine(struct traces *total, const struct traces *other, bool subtract)
{
    for (guint i = 0; i < other->tables->len; i++) {
        const struct trace_table *table = other->tables->pdata[i];
        combine_tables(traces_table(total, table->tracer, table->name), table, subtract);
    }
}

void traces_add(struct traces *total, const struct traces *more)
{
    combine(total, more, false);
}

void traces_add_table(struct traces *total, const struct trace_table *table)
{
    combine_tables(traces_table(total, table->tracer, table->name), table, false);
}

void traces_subtract(struct traces *total, const struct traces *less)
{
    combine(total, less, true);
}

static int compare_rows(const void *first, const void *second, void *column)
{
    const struct trace_row *a = *(struct trace_row *const *)first;
    const struct trace_row *b = *(struct trace_row *const *)second;
    int64_t in_a = ABS(trace_row_get(a, *(int *)column));
    int64_t in_b = ABS(trace_row_get(b, *(int *)column));
    if (in_a != in_b)
        return in_a > in_b ? -1 : 1;
    return strcmp(a->label, b->label);
}

GPtrArray *trace_table_sorted(const struct trace_table *table, int column)
{
    GPtrArray *rows = g_ptr_array_sized_new(table->rows->len);
    g_ptr_array_extend(rows, table->rows, NULL, NULL);
    g_ptr_array_sort_with_data(rows, compare_rows, &column);
    return rows;
}
