#include "serve/metrics.h"

#include <inttypes.h>

#include "analysis/counts.h"
#include "base/clock.h"
#include "base/numbers.h"

enum metric {
    METRIC_BUILD,
    METRIC_WATCHED,
    METRIC_UNWATCHED,
    METRIC_UNLABELLED,
    METRIC_INCIDENTS,
    METRIC_PID,
    METRIC_AGE,
    METRIC_RESIDENT,
    METRIC_LIMIT,
    METRIC_ROOM,
    METRIC_OBJECTS,
    METRIC_BYTES,
    METRIC_TABLES,
    METRIC_ANALYSED,
    METRIC_GROWING,
    METRIC_HOLDER,
    METRIC_HOLDER_RATE,
    METRIC_FINDING,
    METRIC_COUNT,
};

/* Those that end in _total are counters, and the others gauges. */
static const struct {
    const char *name;
    const char *help;
} metrics[METRIC_COUNT] = {
    [METRIC_BUILD] = {"build_info", "Always 1, with memprof's version as a label."},
    [METRIC_WATCHED] = {"watched_processes", "Ruby processes that are being recorded."},
    [METRIC_UNWATCHED] = {"unwatched_processes", "Ruby processes that are not, by the reason."},
    [METRIC_UNLABELLED] = {"unlabelled_processes",
                           "Watched processes that have no series, since there are too many."},
    [METRIC_INCIDENTS] = {"incidents_total", "Incidents, by their reason."},
    [METRIC_PID] = {"process_id", "The pid of the process that has these labels now."},
    [METRIC_AGE] = {"process_age_seconds", "Time since the process started."},
    [METRIC_RESIDENT] = {"resident_bytes", "The process's RSS."},
    [METRIC_LIMIT] = {"limit_bytes",
                      "The process's tightest memory limit, of a control group or the machine."},
    [METRIC_ROOM] = {"available_bytes", "Memory that is free under that limit."},
    [METRIC_OBJECTS] = {"allocated_objects_total", "Ruby objects allocated."},
    [METRIC_BYTES] = {"allocated_bytes_total", "Bytes allocated, in slots and in buffers."},
    [METRIC_TABLES] = {"table_bytes", "Memory that memprof has added to the process."},
    [METRIC_ANALYSED] = {"analysis_timestamp_seconds", "When the latest leak analysis ended."},
    [METRIC_GROWING] = {"growing", "1 if the latest analysis found a holder that keeps growing."},
    [METRIC_HOLDER] = {"holder_bytes", "Bytes that a growing holder gained during that analysis."},
    [METRIC_HOLDER_RATE] = {"holder_growth_bytes_per_second", "The rate at which it gained them."},
    [METRIC_FINDING] = {"finding_bytes",
                        "Growth during that analysis that no holder explains, by its kind."},
};

/* The format wants all lines of a metric together. */
struct page {
    GString *lines[METRIC_COUNT];
};

/* `value` is text that needs no escaping, as are the labels. `labels` and `name` may be NULL. */
static void put_text(struct page *page, enum metric metric, const char *labels, const char *name,
                     const char *value, const char *number)
{
    GString *lines = page->lines[metric];
    g_string_append_printf(lines, "memprof_%s", metrics[metric].name);
    if (name)
        g_string_append_printf(lines, "{%s%s%s=\"%s\"}", labels ? labels : "", labels ? "," : "",
                               name, value);
    else if (labels)
        g_string_append_printf(lines, "{%s}", labels);
    g_string_append_printf(lines, " %s\n", number);
}

static void put_with(struct page *page, enum metric metric, const char *labels, const char *name,
                     const char *value, uint64_t count)
{
    char number[24];
    g_snprintf(number, sizeof(number), "%" PRIu64, count);
    put_text(page, metric, labels, name, value, number);
}

static void put(struct page *page, enum metric metric, const char *labels, uint64_t count)
{
    put_with(page, metric, labels, NULL, NULL, count);
}

static void put_reasons(struct page *page, enum metric metric, const GArray *counts)
{
    for (guint i = 0; i < counts->len; i++) {
        const struct served_count *one = &g_array_index(counts, struct served_count, i);
        put_with(page, metric, NULL, "reason", one->reason, one->count);
    }
}

static bool has_bit(uint64_t bits, guint index)
{
    return index < 64 && bits >> index & 1;
}

/* Rows can share a label, and Prometheus takes each series only once. */
static void put_holders(struct page *page, struct series *series, const struct leaks *leaks,
                        uint64_t dismissed)
{
    struct {
        const char *label;
        uint64_t bytes, per_hour;
    } sums[MAX_NAMED_HOLDERS + 1] = {0};
    for (guint i = 0; i < leaks->significant; i++) {
        if (has_bit(dismissed, i))
            continue;
        const struct leak *leak = leak_at(leaks, i);
        const char *name = leak->holder ? leak->holder : leak->owner;
        const char *label = series_holder(series, name ? name : "(unknown)");
        size_t index = 0;
        while (sums[index].label && !g_str_equal(sums[index].label, label))
            index++;
        sums[index].label = label;
        count_add(&sums[index].bytes, (uint64_t)MAX(leak_all_bytes(leak), 0), 1);
        count_add(&sums[index].per_hour, (uint64_t)MAX(leak->bytes_per_hour, 0), 1);
    }
    const char *labels = series_labels(series);
    put(page, METRIC_GROWING, labels, sums[0].label != NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(sums) && sums[i].label; i++) {
        char rate[G_ASCII_DTOSTR_BUF_SIZE];
        g_ascii_formatd(rate, sizeof(rate), "%.2f", (double)sums[i].per_hour / 3600);
        put_with(page, METRIC_HOLDER, labels, "holder", sums[i].label, sums[i].bytes);
        put_text(page, METRIC_HOLDER_RATE, labels, "holder", sums[i].label, rate);
    }
}

static void put_findings(struct page *page, const char *labels, const struct leaks *leaks,
                         uint64_t dismissed)
{
    uint64_t sums[FINDING_KIND_COUNT] = {0};
    for (guint i = 0; i < leaks->findings->len; i++) {
        const struct leak_finding *finding = finding_at(leaks, i);
        if (!has_bit(dismissed, i))
            count_add(&sums[finding->kind], finding->bytes, 1);
    }
    for (enum finding_kind kind = 0; kind < FINDING_KIND_COUNT; kind++) {
        if (sums[kind])
            put_with(page, METRIC_FINDING, labels, "kind", finding_kind_name(kind), sums[kind]);
    }
}

static void put_process(struct page *page, struct series *series,
                        const struct served_process *process, uint64_t now)
{
    const char *labels = series_labels(series);
    put(page, METRIC_PID, labels, (uint64_t)process->pid);
    put(page, METRIC_AGE, labels, rise(process->started, now) / SECONDS(1));
    put(page, METRIC_RESIDENT, labels, process->rss_bytes);
    if (process->limit_bytes) {
        put(page, METRIC_LIMIT, labels, process->limit_bytes);
        put(page, METRIC_ROOM, labels, process->room_bytes);
    }
    put(page, METRIC_OBJECTS, labels, process->allocated_objects);
    put(page, METRIC_BYTES, labels, process->allocated_bytes);
    put(page, METRIC_TABLES, labels, process->table_bytes);
    if (!process->leaks)
        return;
    put(page, METRIC_ANALYSED, labels, process->analysed_at / SECONDS(1));
    put_holders(page, series, process->leaks, process->dismissed.rows);
    put_findings(page, labels, process->leaks, process->dismissed.findings);
}

static char *join(struct page *page)
{
    GString *text = g_string_new(NULL);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        const char *name = metrics[metric].name;
        g_autofree char *lines = g_string_free(page->lines[metric], FALSE);
        g_string_append_printf(text, "# HELP memprof_%s %s\n# TYPE memprof_%s %s\n%s", name,
                               metrics[metric].help, name,
                               g_str_has_suffix(name, "_total") ? "counter" : "gauge", lines);
    }
    return g_string_free(text, FALSE);
}

char *metrics_text(const struct served_state *state, struct series_table *table, uint64_t now)
{
    struct page page;
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++)
        page.lines[metric] = g_string_new(NULL);
    g_autoptr(GPtrArray) assigned = series_assign(table, state->processes, now);
    guint unlabelled = 0;
    for (guint i = 0; i < assigned->len; i++) {
        if (assigned->pdata[i])
            put_process(&page, assigned->pdata[i],
                        &g_array_index(state->processes, struct served_process, i), now);
        else
            unlabelled++;
    }
    put_with(&page, METRIC_BUILD, NULL, "version", MEMPROF_VERSION, 1);
    put(&page, METRIC_WATCHED, NULL, state->processes->len);
    put(&page, METRIC_UNLABELLED, NULL, unlabelled);
    put_reasons(&page, METRIC_UNWATCHED, state->unwatched);
    put_reasons(&page, METRIC_INCIDENTS, state->incidents);
    return join(&page);
}
