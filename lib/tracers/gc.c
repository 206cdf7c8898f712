/* Reads the counters that GC.stat reads. */
#include "base/numbers.h"
#include "process/memory.h"
#include "tracers/tracer.h"

static bool peek_word(const struct traced *traced, uint64_t address, uint64_t *word)
{
    return process_peek(traced->process, address, word, sizeof(*word));
}

static void start(const struct ruby_vm *vm, struct tracing *tracing)
{
    (void)vm;
    if (tracing->gc.clocks[0])
        tracing->on |= TRACER_GC_CLOCK;
}

static bool read_counts(const struct traced *traced, struct gc_counts *counts)
{
    const struct pointer_path *path = traced->gc_count;
    const struct gc_layout *layout = &traced->tracing->gc;
    uint64_t base;
    if (!layout->minor || !process_follow_path(traced->process, path, &base))
        return false;
    /* The VM has yet to boot. */
    if (!base && path->loads)
        return true;
    base += (uint64_t)path->offsets[path->loads];

    uint64_t runs;
    if (!peek_word(traced, base + (uint64_t)layout->minor, &counts->minor) ||
        !peek_word(traced, base + (uint64_t)layout->minor + sizeof(uint64_t), &counts->major) ||
        !peek_word(traced, base, &runs))
        return false;
    for (size_t i = 0; i < G_N_ELEMENTS(layout->clocks) && layout->clocks[i]; i++) {
        uint64_t time;
        if (!peek_word(traced, base + (uint64_t)layout->clocks[i], &time))
            return false;
        counts->time += time;
    }
    /* The sum confirms the offsets. It can lag by one, since Ruby counts a run before its kind. */
    return runs - (counts->minor + counts->major) <= 1;
}

static void stop(const struct traced *traced, struct trace_readings *readings)
{
    enum {
        ATTEMPTS = 5 /* the counters are not read at one instant */
    };
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        struct gc_counts counts = {0};
        if (!read_counts(traced, &counts))
            continue;
        /* Later readings are useless unless the first one, at attach, succeeded. */
        readings->gc_is_readable |= readings->resets == 0;
        readings->gc = counts;
        return;
    }
}

static void reset(struct trace_readings *readings)
{
    readings->gc_before = readings->gc;
}

/* Every run of Ruby 1.8 is major, and is one pause. */
static void dump_calls(const struct trace_header *header, struct trace_table *table)
{
    bool any = header->pauses_since == header->outside.resets + 1;
    trace_table_put(table, "calls", TRACE_COUNT, any ? header->gc.major : 0);
    trace_table_put(table, "minor", TRACE_COUNT, 0);
    trace_table_put(table, "major", TRACE_COUNT, any ? header->gc.major : 0);
    /* Runs without any time mean that the agent found no clock_gettime() to call. */
    if (any && !header->gc.time)
        return;
    trace_table_put(table, "time", TRACE_NANOSECONDS, any ? header->gc.time : 0);
    trace_table_column(table, "longest_pause", TRACE_NANOSECONDS, true);
    trace_table_put(table, "longest_pause", TRACE_NANOSECONDS, any ? header->longest_pause : 0);
}

static void dump(const struct tracer *tracer, const struct trace_data *data, struct traces *traces)
{
    const struct trace_header *header = &data->header;
    const struct trace_readings *outside = &header->outside;
    struct trace_table *table = traces_table(traces, tracer->name, "");
    if (outside->on & TRACER_GC_CALLS) {
        dump_calls(header, table);
        return;
    }
    if (!outside->gc_is_readable) {
        traces_remark(traces, tracer->name, TRACE_WARNINGS,
                      "this Ruby's counters are not where memprof expects them");
        return;
    }
    uint64_t minor = rise(outside->gc_before.minor, MAX(outside->gc.minor, header->gc.minor));
    uint64_t major = rise(outside->gc_before.major, MAX(outside->gc.major, header->gc.major));
    trace_table_put(table, "calls", TRACE_COUNT, minor + major);
    trace_table_put(table, "minor", TRACE_COUNT, minor);
    trace_table_put(table, "major", TRACE_COUNT, major);
    if (!(outside->on & TRACER_GC_CLOCK))
        return;

    uint64_t total = MAX(outside->gc.time, header->gc.time);
    uint64_t time = rise(outside->gc_before.time, total);
    trace_table_put(table, "time", TRACE_NANOSECONDS, time);
    if (!(outside->hooked & TRACER_GC_CLOCK))
        return;
    /* The agent learns how long a pause was only when the next begins. */
    uint64_t longest = header->pauses_since == outside->resets + 1
                           ? MAX(header->longest_pause, rise(header->pause_began, total))
                           : time;
    trace_table_column(table, "longest_pause", TRACE_NANOSECONDS, true);
    trace_table_put(table, "longest_pause", TRACE_NANOSECONDS, MIN(longest, time));
}

const struct tracer gc_tracer = {
    .name = "gc", .bit = TRACER_GC, .start = start, .stop = stop, .reset = reset, .dump = dump};
