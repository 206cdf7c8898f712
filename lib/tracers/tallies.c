#include "base/numbers.h"
#include "tracers/tracer.h"

static char *label_of_tally(const struct trace_data *data, const struct tally *tally)
{
    if (!tally->label)
        return g_strdup(TRACE_OTHER);
    g_autofree char *text = g_strndup(data->labels + tally->label, tally->length);
    return tally->line ? g_strdup_printf("%s:%d", text, tally->line) : g_steal_pointer(&text);
}

/*
 * Skips tallies with no finished call, such as bytes that only looked like a request. Time alone
 * also counts, since a call that began before a reset can end after it.
 */
static bool is_in_use(const struct tally *tally)
{
    return tally->counters[TALLY_CALLS] || tally->counters[TALLY_TIME];
}

void tallies_dump(const struct trace_data *data, enum tally_table source,
                  const struct tally_column *columns, char *(*rename)(const char *label),
                  struct trace_table *table)
{
    int indexes[TALLY_COUNTERS];
    enum tally_counter counters[TALLY_COUNTERS];
    int count = 0;
    for (const struct tally_column *column = columns; column->name; column++) {
        if (!*column->name)
            continue;
        counters[count] = column->counter;
        indexes[count++] = trace_table_column(table, column->name, column->unit,
                                              column->counter >= TALLY_FIRST_MAXIMUM);
    }
    for (guint t = 0; t < data->tallies->len; t++) {
        const struct tally *tally = &g_array_index(data->tallies, struct tally, t);
        if (tally->table != source || !is_in_use(tally))
            continue;
        g_autofree char *label = label_of_tally(data, tally);
        g_autofree char *renamed = rename ? rename(label) : NULL;
        struct trace_row *row = trace_table_row(table, renamed ? renamed : label);
        for (int i = 0; i < count; i++)
            trace_table_count(table, row, indexes[i], count_signed(tally->counters[counters[i]]));
    }
}

void trace_table_put(struct trace_table *table, const char *column, enum trace_unit unit,
                     uint64_t value)
{
    trace_row_set(trace_table_row(table, ""), trace_table_column(table, column, unit, false),
                  count_signed(value));
}
