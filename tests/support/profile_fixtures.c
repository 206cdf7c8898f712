#include "profile_fixtures.h"

#include <signal.h>

#include "profile/trace_remarks.h"

#define RACK "/var/lib/gems/3.4.0/gems/rack-3.1.8/lib/rack/utils.rb"
#define SET "/usr/lib/ruby/3.4.0/set.rb"

struct process_profile *add_process(struct profile *profile, int32_t pid, const char *command)
{
    struct process_profile *process = process_profile_create();
    process->pid = pid;
    process->command = g_strdup(command);
    process->ruby_version = g_strdup("3.4.8");
    process->started_at = FIXTURE_START;
    process->duration = process->retained_at = SECONDS(60);
    process->stacks = 1;
    process->vm_checked = process->retained_known = true;
    g_ptr_array_add(profile->processes, process);
    return process;
}

uint32_t add_call(struct process_profile *process, uint32_t caller, const char *method,
                  const char *file, int32_t line)
{
    struct profile_frame frame = {.method = process_profile_intern(process, method), .line = line};
    frame.file = process_profile_intern(process, file);
    struct profile_node node = {.parent = caller, .frame = process->frames->len};
    g_array_append_val(process->frames, frame);
    g_array_append_val(process->nodes, node);
    return process->nodes->len - 1;
}

void add_row(struct process_profile *process, const char *file, int32_t line,
             const char *class_name, uint32_t stack, uint64_t allocated, uint64_t retained)
{
    struct profile_row row = {
        .file = process_profile_intern(process, file),
        .line = line,
        .stack = stack,
        .allocated = allocated,
        .retained = retained,
    };
    row.class_name = process_profile_intern(process, class_name);
    g_array_append_val(process->rows, row);
    process->seen += allocated * process->sample;
    process->vm_allocated = process->seen;
}

void add_point(struct process_profile *process, uint64_t at, uint64_t rss_bytes,
               uint64_t live_objects, uint64_t allocated, uint64_t retained)
{
    struct timeline_point point = {.at = at,
                                   .rss_bytes = rss_bytes,
                                   .live_objects = live_objects,
                                   .allocated = allocated,
                                   .retained = retained};
    point.sites = g_array_new(FALSE, FALSE, sizeof(struct timeline_site));
    g_array_append_val(process->timeline, point);
}

void add_point_site(struct process_profile *process, const char *file, int32_t line,
                    const char *class_name, uint64_t retained)
{
    struct timeline_site site = {
        .file = process_profile_intern(process, file), .line = line, .retained = retained};
    site.class_name = process_profile_intern(process, class_name);
    GArray *timeline = process->timeline;
    g_array_append_val(g_array_index(timeline, struct timeline_point, timeline->len - 1).sites,
                       site);
}

static void add_master(struct profile *profile)
{
    struct process_profile *master = add_process(profile, 4242, "puma");
    master->state = STATE_DETACHED;
    master->duration = MILLISECONDS(61200);
    master->retained_at = MILLISECONDS(61100);
    master->stacks = 256;
    master->agent_bytes = 5242880;
    master->pause = 1400000;

    uint32_t top = add_call(master, 0, "<main>", "/app/server.rb", 3);
    uint32_t store = add_call(master, top, "Cache#store", "/app/cache.rb", 12);
    uint32_t escape = add_call(master, top, "Rack::Utils.escape", RACK, 40);
    add_row(master, "/app/cache.rb", 12, "String", 0, 89650, 298);
    add_row(master, "/app/cache.rb", 12, "String", store, 350, 2);
    add_row(master, RACK, 40, "Array", 0, 29873, 10);
    add_row(master, RACK, 40, "Array", escape, 117, 0);
    add_row(master, "", 0, "(imemo callcache)", 0, 10, 0);

    for (uint64_t i = 1; i <= 3; i++) {
        add_point(master, SECONDS(20 * i), (100 + i) << 20, 50000 + 100 * i, 40000 * i,
                  100 * i + 10);
        add_point_site(master, "/app/cache.rb", 12, "String", 100 * i);
        add_point_site(master, RACK, 40, "Array", 10);
    }
}

static void add_worker(struct profile *profile)
{
    struct process_profile *worker = add_process(profile, 4250, "puma: worker \xff");
    worker->state = STATE_EXITED;
    worker->layout = LAYOUT_BUILTIN;
    worker->started_at += SECONDS(10);
    worker->duration = SECONDS(35);
    worker->retained_at = SECONDS(30);
    worker->stacks = 256;
    worker->agent_bytes = 1048576;
    worker->pause = 2500000;
    worker->unobserved = MILLISECONDS(12);
    worker->incomplete = true;

    uint32_t cut = add_call(worker, 0, PROFILE_TRUNCATED_METHOD, "", 0);
    uint32_t add = add_call(worker, cut, "Set#add", SET, 511);
    add_row(worker, SET, 511, "Hash", add, 4, 1);
    add_row(worker, "/app/caf\xe9.rb", -1, "Caf\xc3\xa9", 0, 996, 0);
    add_row(worker, "/app/cache.rb", 12, "String", 0, 5000, 40);
    worker->dropped = 50;
    worker->dropped_retained = 5;
    worker->untracked = 7;
    worker->seen = 6050;
    worker->vm_allocated = 6100;

    add_point(worker, SECONDS(10), 50 << 20, 20000, 2000, 20);
    add_point_site(worker, "/app/cache.rb", 12, "String", 20);
    add_point(worker, SECONDS(30), 51 << 20, 20100, 6000, 46);
    add_point_site(worker, "/app/cache.rb", 12, "String", 40);
}

struct profile *sample_profile(void)
{
    struct profile *profile = profile_create();
    add_master(profile);
    add_worker(profile);
    return profile;
}

void add_native_row(struct process_profile *process, uint32_t caller, const char *function,
                    uint64_t allocated_bytes, uint64_t retained_bytes)
{
    struct profile_module module = {.path = process_profile_intern(process, "/usr/lib/libxml2.so")};
    g_array_append_val(process->native.modules, module);
    struct native_row row = {add_call(process, caller, function, "", 0), 1, allocated_bytes,
                             retained_bytes};
    g_array_index(process->frames, struct profile_frame, process->frames->len - 1).module =
        process->native.modules->len - 1;
    g_array_append_val(process->native.rows, row);
    process->native.interval = 1 << 19;
}

void add_trace(struct process_profile *process, const char *tracer, const char *label,
               const char *column, int64_t value)
{
    struct trace_table *table = traces_table(process->traces, tracer, "");
    trace_table_count(table, trace_table_row(table, label),
                      trace_table_column(table, column, TRACE_COUNT, false), value);
}

struct profile_row *last_row(struct process_profile *process)
{
    return &g_array_index(process->rows, struct profile_row, process->rows->len - 1);
}

void give_bytes(struct process_profile *process)
{
    process->has_allocated_bytes = process->has_retained_bytes = process->has_survivors = true;
    process->peak = (struct profile_peak){.known = true, .at = SECONDS(25), .rss_bytes = 300 << 20};
}

static void add_sizes(struct process_profile *process)
{
    give_bytes(process);
    for (guint i = 0; i < process->rows->len; i++) {
        struct profile_row *row = &g_array_index(process->rows, struct profile_row, i);
        row->survivors = row->retained / 2;
        row->allocated_bytes = row->allocated * 40;
        row->retained_bytes = row->peak_bytes = row->retained * 40;
        row->survivor_bytes = row->survivors * 40;
    }
    for (guint i = 0; i < process->timeline->len; i++) {
        struct timeline_point *point = &g_array_index(process->timeline, struct timeline_point, i);
        point->survivors = point->retained / 2;
        point->allocated_bytes = point->allocated * 40;
        point->retained_bytes = point->retained * 40;
        point->survivor_bytes = point->survivors * 40;
        for (guint j = 0; j < point->sites->len; j++) {
            struct timeline_site *site = &g_array_index(point->sites, struct timeline_site, j);
            site->survivors = site->retained / 2;
            site->retained_bytes = site->retained * 40;
            site->survivor_bytes = site->survivors * 40;
        }
    }
}

/* A spike in one buffer, and the sampled stack of some small ones. */
static void add_buffers(struct process_profile *process)
{
    uint32_t export = add_call(process, 1, "Export#run", "/app/export.rb", 7);
    add_row(process, "/app/export.rb", 7, "String", export, 1, 0);
    last_row(process)->weighting = WEIGHTING_EXACT;
    last_row(process)->allocated_bytes = last_row(process)->peak_bytes = 200 << 20;
    add_row(process, "/app/export.rb", 7, "(buffer)", 0, 0, 0);
    last_row(process)->allocated_bytes = 1000000;
    add_row(process, "/app/export.rb", 7, "(buffer)", export, 0, 0);
    last_row(process)->weighting = WEIGHTING_STACKS_ONLY;
    last_row(process)->allocated_bytes = 1 << 20;
    process->peak.garbage_bytes = 4096;
    const struct rss_point spike[] = {
        {SECONDS(24), 101 << 20}, {SECONDS(25), 300 << 20}, {SECONDS(26), 101 << 20}};
    g_array_append_vals(process->rss, spike, G_N_ELEMENTS(spike));
}

struct profile *full_sample_profile(void)
{
    struct profile *profile = sample_profile();
    for (guint i = 0; i < profile->processes->len; i++) {
        struct process_profile *process = profile->processes->pdata[i];
        add_sizes(process);
        add_native_row(process, 1, "xmlParse", 4096 << i, 1024);
        add_trace(process, "gc", "", "calls", 3 + i);
        add_trace(process, "fd", "read", "calls", 5);
        add_trace(process, "fd", i ? "poll" : "write", "calls", 7);
        traces_remark(process->traces, "fd", TRACE_NOTES, "a note");
    }
    add_buffers(profile->processes->pdata[0]);
    struct process_profile *worker = profile->processes->pdata[1];
    worker->title = g_strdup("puma: cluster worker 0");
    worker->ended_by = ENDED_BY_OOM_KILL;
    worker->signal = SIGKILL;
    worker->dropped_survivors = 2;
    worker->dropped_allocated_bytes = 2000;
    worker->dropped_retained_bytes = worker->dropped_peak_bytes = 200;
    worker->dropped_survivor_bytes = 80;
    return profile;
}
