#include "tracers/tracer.h"

/* A request's queries and GC time are counted whether or not those tracers are shown. */
static void start(const struct ruby_vm *vm, struct tracing *tracing)
{
    tracing->on |= TRACERS_OF_SQL | TRACER_RSS_GROWTH;
    gc_tracer.start(vm, tracing);
}

static void dump(const struct tracer *tracer, const struct trace_data *data, struct traces *traces)
{
    bool has_gc_time = data->header.outside.hooked & TRACER_GC_CLOCK;
    bool has_rss = data->header.outside.on & TRACER_RSS_GROWTH;
    const struct tally_column columns[] = {
        {"calls", TRACE_COUNT, TALLY_CALLS},
        {"time", TRACE_NANOSECONDS, TALLY_TIME},
        {"max_time", TRACE_NANOSECONDS, TALLY_MAX_TIME},
        {"allocated", TRACE_COUNT, TALLY_ALLOCATED},
        {"allocated_bytes", TRACE_BYTES, TALLY_ALLOCATED_BYTES},
        {"max_allocated_bytes", TRACE_BYTES, TALLY_MAX_ALLOCATED_BYTES},
        {has_rss ? "rss_growth_bytes" : "", TRACE_BYTES, TALLY_RSS_GROWTH},
        {"queries", TRACE_COUNT, TALLY_QUERIES},
        {has_gc_time ? "gc_time" : "", TRACE_NANOSECONDS, TALLY_GC_TIME},
        {0}};
    tallies_dump(data, TALLIES_ENDPOINTS, columns, NULL, traces_table(traces, tracer->name, ""));
}

const struct tracer requests_tracer = {
    .name = "requests", .bit = TRACER_REQUESTS, .start = start, .dump = dump, .library = "libc"};
