#include "profile/profile.h"
#include "tracers/tracer.h"

static const struct tally_column columns[] = {{"calls", TRACE_COUNT, TALLY_CALLS},
                                              {"requested", TRACE_BYTES, TALLY_REQUESTED},
                                              {"actual", TRACE_BYTES, TALLY_ACTUAL},
                                              {0}};

static int64_t allocations_in(const struct trace_table *table, int column)
{
    uint64_t sum = 0;
    for (guint i = 0; i < table->rows->len; i++) {
        const struct trace_row *row = table->rows->pdata[i];
        if (!g_str_equal(row->label, "free"))
            sum += (uint64_t)trace_row_get(row, column);
    }
    return (int64_t)MIN(sum, INT64_MAX);
}

static void dump(const struct tracer *tracer, const struct trace_data *data, struct traces *traces)
{
    struct trace_table *functions = traces_table(traces, tracer->name, "");
    struct trace_table *sites = traces_table(traces, tracer->name, "sites");
    tallies_dump(data, TALLIES_MALLOC, columns, NULL, functions);
    tallies_dump(data, TALLIES_MALLOC_SITES, columns, NULL, sites);
    /* Calls that no Ruby line accounts for get a row of their own. */
    for (int column = 0; columns[column].name; column++) {
        int64_t rest = allocations_in(functions, column) - allocations_in(sites, column);
        if (rest > 0)
            trace_row_set(trace_table_row(sites, NO_RUBY_FRAME), column, rest);
    }
}

const struct tracer malloc_tracer = {
    .name = "malloc", .bit = TRACER_MALLOC, .dump = dump, .library = "libc"};
