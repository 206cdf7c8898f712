/* Edits the tracers' shared tables, and writes whatever is made of them as text and as JSON. */
#include "../support.h"
#include "abi/geometry.h"
#include "tables/traces.h"
#include "views/report/traces_report.h"

static void write_reports(const struct traces *traces)
{
    FILE *out = fopen("/dev/null", "we");
    text_write_traces(traces, 0, false, out);
    struct emitter *emitter = emitter_create(FORMAT_JSON, out);
    emit_map_begin(emitter, NULL);
    emit_traces(emitter, traces, 0);
    emit_map_end(emitter);
    require(succeeded(emitter_finish(emitter)));
    fclose(out);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char labels[] = "-\00102001f907f000001memcached_get__read_chk";
    struct tally tallies[] = {
        {.label = 1, .length = 17, .table = TALLIES_FILES, .counters = {2}},
        {.label = 18, .length = 13, .table = TALLIES_MEMCACHE, .counters = {1}},
        {.label = 31, .length = 10, .table = TALLIES_FD, .counters = {1, 9}}};
    struct tally baseline = {.counters = {1}};
    struct trace_header header = {
        .outside = {.on = UINT32_MAX, .resets = 2, .gc_is_readable = true},
        .tallies_used = G_N_ELEMENTS(tallies),
        .labels_used = sizeof(labels)};

    struct tables_plan plan = tables_plan(MAX_MEMORY_FLOOR, 0);
    const struct trace_geometry *geometry = &plan.geometry.traces;
    uint64_t first = TALLY_TABLE_COUNT * sizeof(struct tally);
    struct part parts[] = {
        PART(geometry->header, header), PART(geometry->tallies.start + first, tallies),
        PART(geometry->baseline + first, baseline), PART(geometry->labels.start, labels)};
    parts_edit(parts, G_N_ELEMENTS(parts), data, size);
    SCOPED(process) process = process_of_parts(parts, G_N_ELEMENTS(parts), plan.shared_size);

    struct table_source source = {process->memory_fd, 0, MAX_MEMORY_FLOOR, 1};
    SCOPED(traces) traces = traces_create();
    if (succeeded(trace_tables_dump(&source, NULL, traces)))
        write_reports(traces);
    struct trace_table *files = traces_table(traces, "fd", "files");
    require(size > 0 || trace_row_get(trace_table_row(files, "127.0.0.1:8080"), 0) == 1);
    return 0;
}
