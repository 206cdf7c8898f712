#include "leaks/findings.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "leaks/account.h"

/* Less growth than this, or than a tenth of the process, is the usual swing of a Ruby process. */
#define MIN_GROWTH (8U << 20)
/* A GC starts after at most 32 MiB of malloc, and malloc may keep as much again afterwards. */
#define GC_SWING (64U << 20)
/* A process that has grown to this many times its size has done more than swing. */
#define MAX_SWING_FACTOR 10

struct growth_log {
    struct process *process;
    const struct store_log *stores;
    const struct snapshot *first;
    struct footprint footprint; /* at the first snapshot */
    struct native_log *native;
    uint64_t gc_count;   /* at the previous snapshot */
    bool gc_has_paused;  /* it did not run between two snapshots */
    uint64_t most_taken; /* the most that the RSS or malloc has grown by at any snapshot */
    uint64_t polled_at;
    uint64_t resident;     /* at that poll */
    uint64_t explained_at; /* `polled_at` and `resident` at the latest growth_explain() */
    uint64_t explained_resident;
};

struct growth_log *growth_log_create(struct process *process, const struct store_log *stores,
                                     const struct snapshot *first)
{
    struct growth_log *log = g_new(struct growth_log, 1);
    *log = (struct growth_log){.process = process,
                               .stores = stores,
                               .first = first,
                               .native = native_log_create(&stores->source),
                               .gc_count = first ? first->gc_count : 0};
    if (first)
        log->footprint = footprint_read(process);
    return log;
}

void growth_log_destroy(struct growth_log *log)
{
    native_log_destroy(log->native);
    g_free(log);
}

void growth_log_poll(struct growth_log *log)
{
    native_log_poll(log->native);
    /* A process that is exiting has given its memory back. */
    uint64_t resident = process_resident_bytes(log->process->pid);
    log->resident = resident ? resident : log->resident;
    log->polled_at = clock_since_boot();
}

/* The objects' bytes include their slots, which are in the heap's pages. */
static uint64_t buffer_bytes(struct heap_totals totals)
{
    return rise(totals.objects * USUAL_SLOT_SIZE, totals.bytes);
}

static uint64_t heap_growth(const struct account *account)
{
    return rise(buffer_bytes(account->leaks->before), buffer_bytes(account->leaks->after)) +
           rise(account->first->heap_page_bytes, account->latest->heap_page_bytes);
}

static uint64_t recorded_dead_buffers(const struct snapshot *snapshot)
{
    const GArray *rows = snapshot->garbage.rows;
    uint64_t bytes = 0;
    for (guint i = 0; rows && i < rows->len; i++)
        bytes += g_array_index(rows, struct garbage_row, i).buffer_bytes * snapshot->sample;
    return bytes;
}

/* Samples miss the freeing of garbage from before the attach, so it must not offset new garbage. */
static uint64_t new_dead_buffers(const struct snapshot *first, const struct snapshot *latest)
{
    return MAX(rise(first->garbage.buffer_bytes, latest->garbage.buffer_bytes),
               rise(recorded_dead_buffers(first), recorded_dead_buffers(latest)));
}

/* `reusable` is the growth in garbage, free space and the transient heap. */
static void measure_outside(const struct account *account, uint64_t reusable)
{
    uint64_t before = account->first->private_bytes;
    uint64_t inside = heap_growth(account);
    uint64_t outside = rise(inside, rise(before, account->latest->private_bytes));
    /* What was too little for a finding is no reason for a note either. */
    if (!account->leaks->findings->len)
        outside = rise(reusable, outside);
    if (outside >= MAX(MIN_GROWTH, before / 10) && outside > inside)
        account->leaks->outside_bytes = outside;
}

/* Sorting the address space takes a while, and says nothing new about a process that is steady. */
static void measure_footprint(struct growth_log *log, struct account *account)
{
    uint64_t held = 0;
    for (guint i = 0; i < account->lines->all->len; i++)
        held = MAX(held, ((const struct native_line *)account->lines->all->pdata[i])->unowned);
    for (guint i = 0; i < account->leaks->rows->len; i++)
        held = MAX(held, leak_at(account->leaks, i)->native_bytes);
    if (account->rest >= account->min_bytes || held >= account_min_sampled_bytes(account))
        account->footprint = footprint_read(log->process);
    log->most_taken = MAX(log->most_taken, account->rest);
    if (log->footprint.known)
        log->most_taken = MAX(log->most_taken,
                              rise(log->footprint.malloc_in_use, account->footprint.malloc_in_use));
    account->most_taken = log->most_taken;
}

static uint64_t min_growth_of(const struct leaks *leaks)
{
    return MAX(MIN_GROWTH, leaks->rss_before / 10);
}

/* How much of the growth to `rss_bytes` may be only the rise and fall between collections. */
static uint64_t swing_of(const struct growth_log *log, const struct leaks *leaks,
                         uint64_t rss_bytes)
{
    return !log->gc_has_paused && rss_bytes / MAX_SWING_FACTOR < leaks->rss_before ? GC_SWING : 0;
}

static struct account account_open(const struct growth_log *log, struct leaks *leaks,
                                   struct native_lines *lines)
{
    return (struct account){.process = log->process,
                            .first = log->first,
                            .leaks = leaks,
                            .lines = lines,
                            .first_footprint = &log->footprint,
                            .sample_interval = native_log_interval(log->native),
                            .rest = rise(leaks->rss_before, leaks->rss_after),
                            .min_bytes = min_growth_of(leaks)};
}

void growth_explain(struct growth_log *log, const struct snapshot *latest, struct leaks *leaks)
{
    SCOPED(native_lines) lines = native_lines_create(log->native, &log->stores->source);
    struct account account = account_open(log, leaks, lines);
    account.latest = latest;
    /* A process that has no room for a snapshot may have none to grow by a tenth either. */
    if (!log->first)
        account.min_bytes = MIN_GROWTH;
    log->explained_at = log->polled_at;
    log->explained_resident = log->resident;
    if (!latest) {
        explain_by_lines_alone(&account);
        /* These rows leave out what their entries keep, so one that grows may explain it all. */
        if (!leaks->significant)
            explain_without_snapshot(&account);
        return;
    }
    account.gc_ran = latest->gc_count != log->gc_count;
    log->gc_count = latest->gc_count;
    log->gc_has_paused |= !account.gc_ran;
    account.swing = swing_of(log, leaks, leaks->rss_after);

    /* Beside much larger growth, a small remainder is only the error in measuring that. */
    account.min_bytes = MAX(account.min_bytes, account.rest / 10);

    uint64_t in_heap = heap_growth(&account) + new_dead_buffers(log->first, latest);
    struct garbage_place place = native_find_owners(lines, log->stores, latest, in_heap, leaks);
    measure_footprint(log, &account);
    log_debug("the RSS grew by %" PRIu64 " bytes, and the garbage from %" PRIu64 " to %" PRIu64
              ", in %" PRIu64 " GCs",
              account.rest, log->first->garbage.bytes, latest->garbage.bytes,
              latest->gc_count - log->first->gc_count);
    limit_native_bytes(&account);
    explain_by_holders(&account);
    explain_by_leaks_in_c(&account);
    uint64_t unexplained = account.rest;
    explain_by_garbage(&account, place);
    explain_by_free_space(&account);
    uint64_t reusable = unexplained - account.rest;
    explain_the_rest(&account);
    measure_outside(&account, reusable);
}

void growth_explain_end(struct growth_log *log, struct leaks *leaks)
{
    double per_hour = 0;
    for (guint i = 0; i < leaks->significant; i++)
        per_hour += (double)MAX(leak_at(leaks, i)->bytes_per_hour, 0);
    for (guint i = 0; i < leaks->findings->len; i++)
        per_hour += (double)finding_at(leaks, i)->bytes_per_hour;
    double expected = per_hour * (double)(log->polled_at - log->explained_at) / SECONDS(3600);
    uint64_t grown = rise(log->explained_resident, log->resident);
    uint64_t min_bytes = min_growth_of(leaks) + swing_of(log, leaks, log->resident);
    if (grown < min_bytes || (double)grown < 2 * expected)
        return;
    leaks->rss_after += grown;
    SCOPED(native_lines) lines = native_lines_create(log->native, &log->stores->source);
    struct account account = account_open(log, leaks, lines);
    account.rest = grown;
    explain_without_snapshot(&account);
}
