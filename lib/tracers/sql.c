/* The three databases, which differ only in the agent. */
#include "tracers/tracer.h"

static char *no_label(const char *label)
{
    (void)label;
    return g_strdup("");
}

static void dump(const struct tracer *tracer, const struct trace_data *data, struct traces *traces)
{
    static const struct tally_column columns[] = {{"queries", TRACE_COUNT, TALLY_CALLS},
                                                  {"time", TRACE_NANOSECONDS, TALLY_TIME},
                                                  {"max_time", TRACE_NANOSECONDS, TALLY_MAX_TIME},
                                                  {0}};
    enum tally_table types = tracer->bit == TRACER_MYSQL      ? TALLIES_MYSQL_TYPES
                             : tracer->bit == TRACER_POSTGRES ? TALLIES_POSTGRES_TYPES
                                                              : TALLIES_SQLITE_TYPES;
    struct trace_table *totals = traces_table(traces, tracer->name, "");
    trace_table_row(totals, "");
    tallies_dump(data, types, columns, no_label, totals);
    tallies_dump(data, types, columns, NULL, traces_table(traces, tracer->name, "types"));
    tallies_dump(data, types + 1, columns, NULL, traces_table(traces, tracer->name, "statements"));
}

const struct tracer mysql_tracer = {
    .name = "mysql", .bit = TRACER_MYSQL, .dump = dump, .library = "libmariadb or libmysqlclient"};
const struct tracer postgres_tracer = {
    .name = "postgres", .bit = TRACER_POSTGRES, .dump = dump, .library = "libpq"};
const struct tracer sqlite_tracer = {
    .name = "sqlite", .bit = TRACER_SQLITE, .dump = dump, .library = "libsqlite3"};
