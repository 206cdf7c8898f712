/* What the kernel has counted for the process: from /proc, and from the agent's getrusage(). */
#include <string.h>

#include "base/clock.h"
#include "base/numbers.h"
#include "process/tree.h"
#include "tracers/tracer.h"

static const struct {
    const char *name;
    enum trace_unit unit;
} columns[USAGE_FIGURES] = {
    [USAGE_USER_TIME] = {"user_time", TRACE_NANOSECONDS},
    [USAGE_SYSTEM_TIME] = {"system_time", TRACE_NANOSECONDS},
    [USAGE_MINOR_FAULTS] = {"minor_faults", TRACE_COUNT},
    [USAGE_MAJOR_FAULTS] = {"major_faults", TRACE_COUNT},
    [USAGE_VOLUNTARY_SWITCHES] = {"voluntary_switches", TRACE_COUNT},
    [USAGE_INVOLUNTARY_SWITCHES] = {"involuntary_switches", TRACE_COUNT},
    [USAGE_BYTES_READ] = {"block_read_bytes", TRACE_BYTES},
    [USAGE_BYTES_WRITTEN] = {"block_written_bytes", TRACE_BYTES},
    [USAGE_RSS] = {"rss_bytes", TRACE_BYTES},
    [USAGE_PEAK_RSS] = {"peak_rss_bytes", TRACE_BYTES},
};

static void start(const struct ruby_vm *vm, struct tracing *tracing)
{
    (void)vm;
    tracing->on |= TRACER_GETRUSAGE;
}

static void read_stat(pid_t pid, uint64_t *usage)
{
    /* Counted from the state, which follows the command. */
    enum {
        MINOR_FAULTS = 7,
        MAJOR_FAULTS = 9,
        USER_TICKS = 11,
        SYSTEM_TICKS = 12
    };
    g_auto(GStrv) fields = process_stat_fields(pid);
    if (g_strv_length(fields) <= SYSTEM_TICKS)
        return;
    uint64_t tick = SECONDS(1) / (uint64_t)sysconf(_SC_CLK_TCK);
    usage[USAGE_USER_TIME] = g_ascii_strtoull(fields[USER_TICKS], NULL, 10) * tick;
    usage[USAGE_SYSTEM_TIME] = g_ascii_strtoull(fields[SYSTEM_TICKS], NULL, 10) * tick;
    usage[USAGE_MINOR_FAULTS] = g_ascii_strtoull(fields[MINOR_FAULTS], NULL, 10);
    usage[USAGE_MAJOR_FAULTS] = g_ascii_strtoull(fields[MAJOR_FAULTS], NULL, 10);
}

/*
 * Reads each thread's files, since /proc/PID/status has only the main thread's context switches,
 * and /proc/PID/io includes the I/O of children.
 */
static void add_thread(pid_t pid, pid_t thread, uint64_t *usage)
{
    g_autofree char *status_name = g_strdup_printf("task/%d/status", thread);
    g_autofree char *io_name = g_strdup_printf("task/%d/io", thread);
    g_autofree char *status = process_file(pid, status_name);
    g_autofree char *io = process_file(pid, io_name);
    usage[USAGE_VOLUNTARY_SWITCHES] += status_number(status, "voluntary_ctxt_switches");
    usage[USAGE_INVOLUNTARY_SWITCHES] += status_number(status, "nonvoluntary_ctxt_switches");
    usage[USAGE_BYTES_READ] += status_number(io, "read_bytes");
    usage[USAGE_BYTES_WRITTEN] += status_number(io, "write_bytes");
    usage[USAGE_RSS] = MAX(usage[USAGE_RSS], status_number(status, "VmRSS") * 1024);
    usage[USAGE_PEAK_RSS] = MAX(usage[USAGE_PEAK_RSS], status_number(status, "VmHWM") * 1024);
}

static void stop(const struct traced *traced, struct trace_readings *readings)
{
    const struct process *process = traced->process;
    uint64_t usage[USAGE_FIGURES] = {0};
    read_stat(process->pid, usage);
    g_autoptr(GArray) threads = process_threads(process->proc_fd);
    for (guint i = 0; i < threads->len; i++)
        add_thread(process->pid, g_array_index(threads, pid_t, i), usage);
    if (usage[USAGE_RSS] && process_is_same_program(process))
        memcpy(readings->usage, usage, sizeof(usage));
}

static void reset(struct trace_readings *readings)
{
    memcpy(readings->usage_before, readings->usage, sizeof(readings->usage));
}

/* Either source, /proc or getrusage(), may be out of date, so the greater figure is used. */
static uint64_t figure_of(const struct trace_header *header, enum usage_figure figure)
{
    const struct trace_readings *outside = &header->outside;
    uint64_t latest = MAX(outside->usage[figure], header->usage[figure]);
    if (figure >= USAGE_RSS)
        return latest;
    if (figure <= USAGE_MAJOR_FAULTS)
        return rise(outside->usage_before[figure], latest);
    /* Here only the agent's figures include threads that have ended, so the two cannot be mixed. */
    bool is_current = header->usage_since == outside->resets + 1;
    return MAX(rise(outside->usage_before[figure], outside->usage[figure]),
               is_current ? rise(header->first_usage[figure], header->usage[figure]) : 0);
}

static void dump(const struct tracer *tracer, const struct trace_data *data, struct traces *traces)
{
    struct trace_table *table = traces_table(traces, tracer->name, "");
    for (enum usage_figure figure = 0; figure < USAGE_FIGURES; figure++)
        trace_table_put(table, columns[figure].name, columns[figure].unit,
                        figure_of(&data->header, figure));
    if (!(data->header.outside.on & TRACER_GETRUSAGE))
        traces_remark(traces, tracer->name, TRACE_NOTES,
                      "the switches and block I/O of threads that have ended are left out, since "
                      "the seccomp filter might not allow getrusage");
}

const struct tracer resources_tracer = {.name = "resources",
                                        .bit = TRACER_RESOURCES,
                                        .start = start,
                                        .stop = stop,
                                        .reset = reset,
                                        .dump = dump};
