#include "watch/metrics.h"

#include "base/log.h"
#include "base/numbers.h"
#include "tables/buffers.h"
#include "tables/rows.h"
#include "watch/evidence.h"
#include "watch/folder.h"
#include "watch/target.h"

/* At any rate of scrapes, adding up all rows takes one part in this many of a CPU. */
#define DUTY 1000

struct summing {
    struct buffers_copy tallies;
    uint32_t sample;
    uint64_t bytes;
};

static void add_row(void *context, uint32_t index, const struct agent_row *row,
                    struct row_sums sums)
{
    struct summing *sum = context;
    sum->bytes +=
        buffers_of_row(&sum->tallies, index, row, sums).allocated * row_weight(row, sum->sample);
}

static struct error *sum_bytes(const struct table_source *source, const struct agent_shared *header,
                               uint64_t *bytes)
{
    struct summing sum = {.sample = MAX(header->session.sample, 1),
                          .bytes =
                              header->totals.dropped_bytes - header->window.before.dropped_bytes};

    struct error *error = buffers_read(source, &sum.tallies);
    if (!error)
        error = rows_visit(source, header, add_row, &sum);
    buffers_copy_clear(&sum.tallies);
    *bytes = sum.bytes;
    return error;
}

static void add_reading(struct running_total *total, const struct agent_window *window,
                        uint64_t in_window)
{
    total->sum += rise(window->started_at == total->window ? total->in_window : 0, in_window);
    total->window = window->started_at;
    total->in_window = in_window;
}

static void read_totals(struct target *target, uint64_t target_count)
{
    const struct live *live = target->keeper->live;
    struct agent_shared header;
    if (!succeeded(tables_read_header(&live->source, &header)))
        return;
    add_reading(&target->totals.objects, &header.window,
                rise(header.window.seen_before, tables_seen(&header)));
    uint64_t cpu_before = clock_cpu_used(), bytes = 0;
    if (clock_monotonic() < target->totals.next_reading ||
        !log_if_error(sum_bytes(&live->source, &header, &bytes),
                      "adding up the bytes of process %d", target->pid))
        return;
    add_reading(&target->totals.bytes, &header.window, bytes);
    target->totals.table_bytes = live_bytes_in_use(live);
    target->totals.next_reading =
        clock_monotonic() + (clock_cpu_used() - cpu_before) * DUTY * target_count;
}

/* Takes the key. */
static bool has_incident(const struct watch *watch, const struct target *target, char *key)
{
    g_autoptr(GPtrArray) keys = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(keys, key);
    for (size_t i = 0; i < G_N_ELEMENTS(target->due); i++) {
        if (target->due[i].keys &&
            g_ptr_array_find_with_equal_func(target->due[i].keys, key, g_str_equal, NULL))
            return true;
    }
    return folder_has_keys(watch->options->folder, keys);
}

/* Alerts fire on these metrics, so they leave out growth that was not worth an incident. */
static void note_dismissed(const struct watch *watch, struct target *target)
{
    if (!target->analysis || target->analysis->at == target->dismissed_from)
        return;
    const struct leaks *leaks = target->analysis->leaks;
    target->dismissed_from = target->analysis->at;
    target->dismissed = (struct dismissed){0};
    /* A saved analysis has fewer than 64 of each. */
    for (guint i = 0; i < leaks->significant; i++) {
        if (!has_incident(watch, target, evidence_key_of_holder(leak_at(leaks, i))))
            target->dismissed.rows |= 1ULL << i;
    }
    for (guint i = 0; i < leaks->findings->len; i++) {
        if (!has_incident(watch, target,
                          evidence_key_of_finding(finding_at(leaks, i), target->family)))
            target->dismissed.findings |= 1ULL << i;
    }
}

static struct served_process describe(const struct target *target)
{
    const struct keeper *keeper = target->keeper;
    return (struct served_process){.pid = target->pid,
                                   .started = keeper->recording->started,
                                   .title = target->title,
                                   .container = target->container,
                                   .rss_bytes = target->rss_bytes,
                                   .limit_bytes =
                                       keeper->room.limit == UINT64_MAX ? 0 : keeper->room.limit,
                                   .room_bytes = keeper->room.bytes,
                                   .allocated_objects = target->totals.objects.sum,
                                   .allocated_bytes = target->totals.bytes.sum,
                                   .table_bytes = target->totals.table_bytes,
                                   .leaks = target->analysis ? target->analysis->leaks : NULL,
                                   .analysed_at = target->analysis ? target->analysis->at : 0,
                                   .dismissed = target->dismissed};
}

static void count_refusals(const struct discovery *discovery, GArray *counts)
{
    struct served_count all[REFUSAL_COUNT] = {[REFUSAL_FAILED] = {"failed", 0},
                                              [REFUSAL_RECORDED] = {"recorded", 0},
                                              [REFUSAL_WATCHED] = {"other_watch", 0},
                                              [REFUSAL_DETACHED] = {"detached", 0}};
    const struct candidate *candidate;
    GHashTableIter candidates;
    g_hash_table_iter_init(&candidates, discovery->candidates);
    while (g_hash_table_iter_next(&candidates, NULL, (void **)&candidate))
        all[candidate->refusal].count++;
    g_array_append_vals(counts, &all[REFUSAL_NONE + 1], REFUSAL_COUNT - 1);
}

void metrics_describe(const struct watch *watch, const struct discovery *discovery,
                      struct served_state *state)
{
    for (guint i = 0; i < watch->targets->len; i++) {
        struct target *target = watch->targets->pdata[i];
        if (target->has_ended || !target->keeper->live->process)
            continue;
        read_totals(target, watch->targets->len);
        note_dismissed(watch, target);
        struct served_process process = describe(target);
        g_array_append_val(state->processes, process);
    }
    for (size_t i = 0; i < INCIDENT_REASON_COUNT; i++) {
        struct served_count count = {incident_reason_names[i], watch->incidents[i]};
        g_array_append_val(state->incidents, count);
    }
    count_refusals(discovery, state->unwatched);
}
