#include "serve/alloc_history.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "base/file.h"

#define SERVED 0 /* the `process` of the entries that hold what was served */
#define TOTAL 0  /* the `key` of the entry that holds a process's sum */
/* A scraper remembers a stack that is absent for a while, so it must come back no lower. */
#define MAX_SERVED_STACKS 65536

static const enum report_sort measures[] = {SORT_ALLOCATED, SORT_ALLOCATED_BYTES};
#define MEASURE_COUNT G_N_ELEMENTS(measures)

struct entry {
    uint64_t process;
    uint64_t key;
    int64_t counts[MEASURE_COUNT];
};

struct alloc_history {
    GArray *before; /* struct entry, in order */
    GArray *noted;
};

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = COMPARE(a->process, b->process);
    return order ? order : COMPARE(a->key, b->key);
}

static struct entry *find(const struct alloc_history *history, uint64_t process, uint64_t key)
{
    struct entry wanted = {.process = process, .key = key};
    return history->before->len ? bsearch(&wanted, history->before->data, history->before->len,
                                          sizeof(wanted), compare_entries)
                                : NULL;
}

static struct entry entry_of(uint64_t process, const struct pprof_sample *sample)
{
    struct entry entry = {.process = process, .key = sample->key};
    for (size_t i = 0; i < MEASURE_COUNT; i++)
        entry.counts[i] = sample->values[measures[i]];
    return entry;
}

struct error *alloc_history_load(int fd, struct alloc_history **result)
{
    SCOPED(alloc_history) history = g_new(struct alloc_history, 1);
    history->before = g_array_new(FALSE, FALSE, sizeof(struct entry));
    history->noted = g_array_new(FALSE, FALSE, sizeof(struct entry));
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0) {
        g_array_set_size(history->before, (guint)((size_t)status.st_size / sizeof(struct entry)));
        if (!file_pread(fd, 0, history->before->data, history->before->len * sizeof(struct entry)))
            return error_from_errno("cannot read the counts that were last served");
    }
    *result = g_steal_pointer(&history);
    return NULL;
}

struct error *alloc_history_save(const struct alloc_history *history, int fd)
{
    if (!file_pwrite(fd, 0, history->before->data, history->before->len * sizeof(struct entry)))
        return error_from_errno("cannot keep the counts that are served");
    return NULL;
}

void alloc_history_destroy(struct alloc_history *history)
{
    g_array_unref(history->before);
    g_array_unref(history->noted);
    g_free(history);
}

void alloc_history_advance(struct alloc_history *history)
{
    g_array_unref(history->before);
    history->before = history->noted;
    history->noted = g_array_new(FALSE, FALSE, sizeof(struct entry));
    g_array_sort(history->before, compare_entries);
}

/*
 * What some stacks lost, others seem to have gained. That excess is taken from the unattributed
 * first, since the counts of rows that were given up went there, and then from all in proportion.
 */
static void scale_gains(GArray *samples, enum report_sort measure, int64_t total,
                        const struct name *unattributed)
{
    struct pprof_sample *all = (void *)samples->data;
    __int128 sum = 0;
    for (guint i = 0; i < samples->len; i++)
        sum += all[i].values[measure];
    for (guint i = 0; i < samples->len && sum > total; i++) {
        if (all[i].place == unattributed) {
            int64_t excess = (int64_t)MIN(sum - total, all[i].values[measure]);
            all[i].values[measure] -= excess;
            sum -= excess;
        }
    }
    __int128 remainder = 0;
    for (guint i = 0; i < samples->len && sum > total; i++) {
        remainder += (__int128)all[i].values[measure] * total;
        all[i].values[measure] = (int64_t)(remainder / sum);
        remainder %= sum;
    }
}

void alloc_history_take_gains(struct alloc_history *history, uint64_t process, GArray *samples,
                              const struct name *unattributed)
{
    struct pprof_sample *all = (void *)samples->data;
    struct entry total = {.process = process, .key = TOTAL};
    for (guint i = 0; i < samples->len; i++) {
        struct entry entry = entry_of(process, &all[i]);
        g_array_append_val(history->noted, entry);
        for (size_t j = 0; j < MEASURE_COUNT; j++)
            total.counts[j] = saturating_sum(total.counts[j], entry.counts[j]);
    }
    g_array_append_val(history->noted, total);
    const struct entry *earlier_total = find(history, process, TOTAL);
    if (!earlier_total)
        return;

    for (guint i = 0; i < samples->len; i++) {
        const struct entry *earlier = find(history, process, all[i].key);
        for (size_t j = 0; earlier && j < MEASURE_COUNT; j++)
            all[i].values[measures[j]] = MAX(all[i].values[measures[j]] - earlier->counts[j], 0);
    }
    for (size_t j = 0; j < MEASURE_COUNT; j++)
        scale_gains(samples, measures[j], MAX(total.counts[j] - earlier_total->counts[j], 0),
                    unattributed);
}

void alloc_history_keep(struct alloc_history *history, uint64_t process)
{
    for (guint i = 0; i < history->before->len; i++) {
        const struct entry *entry = &g_array_index(history->before, struct entry, i);
        if (entry->process == process)
            g_array_append_vals(history->noted, entry, 1);
    }
}

void alloc_history_accumulate(struct alloc_history *history, GArray *samples)
{
    /* SERVED sorts first. */
    const struct entry *before = (void *)history->before->data;
    guint served = 0;
    while (served < history->before->len && before[served].process == SERVED)
        served++;
    g_autofree bool *is_present = g_new0(bool, served + 1);
    for (guint i = 0; i < samples->len; i++) {
        struct pprof_sample *sample = &g_array_index(samples, struct pprof_sample, i);
        const struct entry *earlier = find(history, SERVED, sample->key);
        if (earlier)
            is_present[earlier - before] = true;
        for (size_t j = 0; earlier && j < MEASURE_COUNT; j++)
            sample->values[measures[j]] =
                saturating_sum(sample->values[measures[j]], earlier->counts[j]);
        struct entry entry = entry_of(SERVED, sample);
        g_array_append_val(history->noted, entry);
    }
    for (guint i = 0; served <= MAX_SERVED_STACKS && i < served; i++) {
        if (!is_present[i])
            g_array_append_vals(history->noted, &before[i], 1);
    }
}
