/*
 * The growth of the RSS is a budget. Live objects, leaks in C, garbage and free space each take
 * their part of it, and what is left is reported as not known.
 */
#include "leaks/findings.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "leaks/footprint.h"
#include "leaks/native_owners.h"
#include "render/figures.h"

/* Less growth than this, or than a tenth of the process, is the usual swing of a Ruby process. */
#define MIN_GROWTH (8U << 20)
/* A GC starts after at most 32 MiB of malloc, and malloc may keep as much again when it is freed.
 */
#define GC_SWING (64U << 20)
#define TENFOLD 10
/* Memory that only ever rises needs no such margin. */
#define MIN_STEADY_GROWTH (512U << 10)
/* An estimate from this many samples can be off by a third. */
#define MIN_SAMPLES 8
#define MAX_NATIVE_FINDINGS 5

struct growth_log {
    struct process *process;
    const struct table_source *source;
    const struct snapshot *first;
    struct footprint footprint; /* at the first snapshot */
    struct native_log *native;
    uint64_t gc_count;   /* at the previous snapshot */
    bool gc_has_paused;  /* it did not run between two snapshots */
    uint64_t most_taken; /* from the kernel or from malloc, beyond the first snapshot */
    uint64_t polled_at;
    uint64_t resident;     /* at that poll */
    uint64_t explained_at; /* those two, as of the latest explanation */
    uint64_t explained_resident;
};

struct account {
    struct growth_log *log;
    const struct snapshot *latest;
    struct leaks *leaks;
    struct native_lines *lines;
    struct footprint footprint;
    uint64_t rest;      /* of the RSS's growth, which nothing has explained yet */
    uint64_t min_bytes; /* of a finding that is not known to go on */
    uint64_t swing;     /* of a process that collects its garbage all the while */
    bool gc_ran;        /* since the previous snapshot */
};

struct growth_log *growth_log_create(struct process *process, const struct table_source *source,
                                     const struct snapshot *first)
{
    struct growth_log *log = g_new(struct growth_log, 1);
    *log = (struct growth_log){.process = process,
                               .source = source,
                               .first = first,
                               .native = native_log_create(source),
                               .gc_count = first->gc_count};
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
           rise(account->log->first->heap_page_bytes, account->latest->heap_page_bytes);
}

static void measure_outside(const struct account *account)
{
    uint64_t before = account->log->first->private_bytes;
    uint64_t inside = heap_growth(account);
    uint64_t outside = rise(inside, rise(before, account->latest->private_bytes));
    if (outside >= MAX(MIN_GROWTH, before / 10) && outside > inside)
        account->leaks->outside_bytes = outside;
}

static void explain(struct account *account, uint64_t bytes)
{
    account->rest = rise(bytes, account->rest);
}

G_GNUC_PRINTF(3, 4)
static void add_finding(struct account *account, struct leak_finding finding, const char *format,
                        ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    finding.text = g_string_chunk_insert(account->leaks->texts, text);
    finding.pid = account->log->process->pid;
    if (!finding.frames)
        finding.frames = g_array_new(FALSE, FALSE, sizeof(struct leak_frame));
    g_array_append_val(account->leaks->findings, finding);
}

static uint64_t per_hour(const struct account *account, uint64_t bytes)
{
    uint64_t duration = MAX(account->leaks->duration, SECONDS(1));
    return (uint64_t)MIN((double)bytes * SECONDS(3600) / (double)duration, (double)INT64_MAX / 2);
}

static uint64_t min_sampled_bytes(const struct account *account)
{
    return MAX(MIN_STEADY_GROWTH, MIN_SAMPLES * native_log_interval(account->log->native));
}

/* Samples also count what was mapped but never touched, and what only replaced older blocks. */
static void limit_native_bytes(const struct account *account)
{
    GArray *rows = account->leaks->rows;
    uint64_t total = 1;
    for (guint i = 0; i < rows->len; i++)
        total += g_array_index(rows, struct leak, i).native_bytes;
    double share = MIN((double)account->log->most_taken / (double)total, 1);
    for (guint i = 0; i < rows->len; i++) {
        uint64_t *bytes = &g_array_index(rows, struct leak, i).native_bytes;
        *bytes = (uint64_t)((double)*bytes * share);
        /* One or two samples are no estimate. */
        if (*bytes <= 2 * native_log_interval(account->log->native))
            *bytes = 0;
    }
}

static void explain_by_holders(struct account *account)
{
    struct leaks *leaks = account->leaks;
    uint64_t in_rows = 0;
    uint64_t slight = 0;
    for (guint i = 0; i < leaks->rows->len; i++) {
        struct leak *leak = &g_array_index(leaks->rows, struct leak, i);
        leak->significant |= !leak->is_internal && leak->native_bytes >= min_sampled_bytes(account);
        /* leaks_rank() drops such a row as work in progress. */
        if (leak->on_stack && (!leak->significant || leak->trend != TREND_RISING))
            continue;
        *(leak->significant ? &in_rows : &slight) +=
            (uint64_t)MAX(leak->bytes, 0) + leak->shared_bytes;
        /* malloc adds a header to each block, and rounds it up. */
        explain(account, leak->native_bytes + leak->native_bytes / 4);
    }
    uint64_t live = rise(leaks->before.bytes, leaks->after.bytes);
    uint64_t unlisted = MIN(rise(in_rows, live), account->rest);
    explain(account, live + live / 4);
    if (unlisted < account->min_bytes + account->swing)
        return;
    struct leak_finding finding = {.kind = FINDING_GARBAGE, .bytes = unlisted};
    if (slight > unlisted / 2)
        add_finding(account, finding,
                    "Live objects take %s more than at the start, spread over so many holders that "
                    "none grew by much. It is not known whether they will become garbage. --all "
                    "lists those holders.",
                    figure_bytes(unlisted).text);
    else
        add_finding(
            account, finding,
            "Work in progress holds %s more than at the start, which should be garbage once "
            "it ends. If it does end, make it work in smaller batches. If it does not, a "
            "longer wait shows the variable that grows.",
            figure_bytes(unlisted).text);
}

static int most_unowned_first(const void *left, const void *right)
{
    uint64_t a = (*(struct native_line *const *)left)->unowned;
    uint64_t b = (*(struct native_line *const *)right)->unowned;
    return (a < b) - (a > b);
}

static struct leak_finding native_finding(struct account *account, const struct native_line *line,
                                          uint64_t bytes)
{
    return (struct leak_finding){
        .kind = FINDING_NATIVE,
        .bytes = bytes,
        .frames =
            line ? native_line_frames(account->lines, line, account->log->process, account->leaks)
                 : g_array_new(FALSE, FALSE, sizeof(struct leak_frame))};
}

/* What objects own is an estimate, so a small remainder means nothing. */
static bool is_within_error(const struct native_line *line)
{
    return line->unowned < line->course.held / 4;
}

/* The reason why a line's unowned bytes are no leak, or NULL. */
static const char *doubt_about(const struct account *account, const struct native_line *line)
{
    if (native_line_accumulated(line) < MAX(line->unowned / 2, min_sampled_bytes(account)))
        return "it did not rise all the while";
    if (is_within_error(line))
        return "the rest may be the error in what objects own";

    /* Blocks from before the attach are freed unseen, so a full cache seems to fill again. */
    if (account->log->most_taken < line->unowned / 2)
        return "the process did not grow by as much";
    return NULL;
}

static void explain_by_leaks_in_c(struct account *account)
{
    GPtrArray *lines = account->lines->all;
    g_ptr_array_sort(lines, most_unowned_first);
    for (guint i = 0, found = 0; i < lines->len && found < MAX_NATIVE_FINDINGS; i++) {
        struct native_line *line = lines->pdata[i];
        if (line->unowned < min_sampled_bytes(account))
            break;
        const char *doubt = doubt_about(account, line);
        if (doubt) {
            log_debug("%" PRIu64 " native bytes at %s are no leak: %s", line->unowned, line->place,
                      doubt);
            continue;
        }
        struct leak_finding finding =
            native_finding(account, line, MIN(line->unowned, native_line_accumulated(line)));
        finding.bytes_per_hour = per_hour(account, finding.bytes);
        add_finding(account, finding,
                    "C code took about %s that it has not freed and that no Ruby object accounts "
                    "for, and it took more all through the wait. That is a leak in the extension "
                    "or in Ruby, unless it is a cache that is still filling. Look for a call that "
                    "should close or free something, or upgrade the code at this stack.",
                    figure_bytes(finding.bytes).text);
        explain(account, line->unowned + line->unowned / 4);
        line->unowned = 0;
        found++;
    }
}

static struct leak_finding garbage_finding(struct account *account, enum finding_kind kind,
                                           uint64_t bytes, struct garbage_place place)
{
    if (place.bytes < bytes / 4)
        place = (struct garbage_place){0};
    struct leak_finding finding = native_finding(account, place.native, bytes);
    finding.kind = kind;
    struct leak_frame frame = {.file = place.file, .line = place.line};
    if (place.file && !place.native)
        g_array_append_val(finding.frames, frame);
    return finding;
}

static void explain_by_garbage(struct account *account, struct garbage_place place)
{
    const struct garbage *before = &account->log->first->garbage;
    const struct garbage *after = &account->latest->garbage;
    uint64_t native = 0;
    for (guint i = 0; i < account->lines->all->len; i++)
        native += ((const struct native_line *)account->lines->all->pdata[i])->garbage;
    uint64_t dead = rise(before->bytes, after->bytes) + native;
    bool is_off = account->latest->gc_disabled && !account->gc_ran;
    /* With the GC off, garbage that could not be weighed is still the likeliest cause. */
    uint64_t bytes = is_off && !after->rows ? account->rest : MIN(dead, account->rest);
    uint64_t old = MIN(rise(before->old_bytes, after->old_bytes), bytes);
    bool is_much = old >= account->min_bytes + account->swing / 2 ||
                   bytes >= account->min_bytes + account->swing;
    explain(account, bytes + bytes / 4);
    if ((is_off && bytes >= MIN_STEADY_GROWTH) || (account->latest->gc_disabled && is_much)) {
        struct leak_finding finding = garbage_finding(account, FINDING_GC_DISABLED, bytes, place);
        finding.bytes_per_hour = is_off ? per_hour(account, bytes) : 0;
        add_finding(account, finding,
                    "The GC is disabled, so %s of garbage was not collected. Search the code for "
                    "GC.disable, and call GC.enable in an ensure clause, so that an exception "
                    "cannot skip it.",
                    figure_bytes(bytes).text);
    } else if (is_much && native > bytes / 2) {
        add_finding(account, garbage_finding(account, FINDING_GARBAGE, bytes, place),
                    "About %s was allocated with objects that are dead but not yet collected. Ruby "
                    "cannot measure it, and may start no GC for it. Close or free such objects "
                    "after use, or call GC.start. If the memory stays after that, C code leaks it.",
                    figure_bytes(bytes).text);
    } else if (is_much) {
        add_finding(account, garbage_finding(account, FINDING_GARBAGE, bytes, place),
                    "%s of dead objects await %s. Nothing leaks, but the process stays this large "
                    "until then. Work in smaller pieces, or call GC.start after the work that "
                    "makes them.",
                    figure_bytes(bytes).text, old > bytes / 2 ? "a major GC" : "the next GC");
    }
}

static void explain_by_free_space(struct account *account)
{
    const struct footprint *before = &account->log->footprint;
    if (!before->known)
        return;
    uint64_t in_malloc =
        MIN(rise(before->malloc_free, account->footprint.malloc_free), account->rest);
    explain(account, in_malloc);
    uint64_t in_slots = MIN(rise(before->free_slots, account->footprint.free_slots), account->rest);
    explain(account, in_slots);
    /* A heap that grows gets free slots in proportion, and a table that grows leaves a hole. */
    uint64_t expected = rise(account->leaks->before.bytes, account->leaks->after.bytes);
    struct leak_finding finding = {.kind = FINDING_FRAGMENTATION, .bytes = in_malloc + in_slots};
    if (finding.bytes < account->min_bytes + account->swing + expected)
        return;
    if (in_malloc > in_slots)
        add_finding(
            account, finding,
            "The process grew by %s that is free again, but that malloc has not given back. "
            "Later allocations reuse it. Lower the peak that caused it, set "
            "MALLOC_ARENA_MAX=2 if there are many threads, or use jemalloc.",
            figure_bytes(finding.bytes).text);
    else
        add_finding(account, finding,
                    "The process grew by %s that is free again, mostly slots in Ruby's heap, which "
                    "grew for a peak of objects. Later objects reuse them. Lower that peak by "
                    "working in batches; GC.compact may release some pages.",
                    figure_bytes(finding.bytes).text);
}

/* The line that holds at least half as much, or NULL. */
static const struct native_line *line_behind(const struct account *account, uint64_t bytes)
{
    GPtrArray *lines = account->lines->all;
    g_ptr_array_sort(lines, most_unowned_first);
    const struct native_line *line = lines->len ? lines->pdata[0] : NULL;
    return line && line->unowned >= MAX(bytes / 2, 1) && !is_within_error(line) ? line : NULL;
}

static void report_the_rest(struct account *account)
{
    const struct native_line *line = line_behind(account, account->rest);
    /* Memory that rises and falls is garbage, of which the snapshot saw another amount. */
    if (line && line->steady.held < line->unowned / 2)
        line = NULL;
    /* What a single line still holds is no swing of garbage, and nor is a stack or a mapping. */
    bool may_swing = !line && footprint_rise_beyond_heaps(&account->log->footprint,
                                                          &account->footprint) < account->min_bytes;
    if (account->rest < account->min_bytes + (may_swing ? account->swing : 0))
        return;
    /* The parts that were explained are estimates. */
    if (!line && account->rest < rise(account->leaks->rss_before, account->leaks->rss_after) / 5)
        return;
    int pid = account->log->process->pid;
    if (line) {
        uint64_t bytes = MIN(line->unowned, account->rest + account->rest / 4);
        add_finding(account, native_finding(account, line, bytes),
                    "C code took about %s that it has not freed and that no Ruby object accounts "
                    "for. It did not grow all through the wait, so it may be a cache or a buffer "
                    "rather than a leak. A longer wait shows whether it goes on.",
                    figure_bytes(bytes).text);
        return;
    }
    add_finding(account, native_finding(account, NULL, account->rest),
                "The process grew by %s that no Ruby object accounts for, and the cause is not "
                "known.%s %s `memprof maps %d` shows where the memory is.",
                figure_bytes(account->rest).text,
                footprint_largest_rise(&account->log->footprint, &account->footprint),
                native_log_interval(account->log->native)
                    ? "No single line took it from malloc or mmap during the wait."
                    : "The recording has no native samples, which `memprof attach --native` takes.",
                pid);
}

/* Without a snapshot, the buffers of Ruby's objects cannot be told from a leak in C. */
static void explain_without_snapshot(struct account *account)
{
    uint64_t grown = account->rest;
    if (grown < account->min_bytes)
        return;
    const struct native_line *line = line_behind(account, grown);
    add_finding(account, native_finding(account, line, grown),
                "The process grew by %s with no snapshot after it, so it is not known whether that "
                "was live objects, garbage or a leak in C.%s Run this again with a shorter wait.",
                figure_bytes(grown).text, line ? " This stack allocated most of it." : "");
}

/* Sorting the address space takes a while, and says nothing new about a process that is steady. */
static void measure_footprint(struct account *account)
{
    struct growth_log *log = account->log;
    uint64_t held = 0;
    for (guint i = 0; i < account->lines->all->len; i++)
        held = MAX(held, ((const struct native_line *)account->lines->all->pdata[i])->unowned);
    for (guint i = 0; i < account->leaks->rows->len; i++)
        held = MAX(held, g_array_index(account->leaks->rows, struct leak, i).native_bytes);
    if (account->rest >= account->min_bytes || held >= min_sampled_bytes(account))
        account->footprint = footprint_read(log->process);
    log->most_taken = MAX(log->most_taken, account->rest);
    if (log->footprint.known)
        log->most_taken = MAX(log->most_taken,
                              rise(log->footprint.malloc_in_use, account->footprint.malloc_in_use));
}

void growth_explain(struct growth_log *log, const struct snapshot *latest, struct leaks *leaks)
{
    SCOPED(native_lines) lines = native_lines_create(log->native, log->source);
    struct account account = {.log = log,
                              .latest = latest,
                              .leaks = leaks,
                              .lines = lines,
                              .rest = rise(leaks->rss_before, leaks->rss_after),
                              .min_bytes = MAX(MIN_GROWTH, leaks->rss_before / 10)};
    log->explained_at = log->polled_at;
    log->explained_resident = log->resident;
    if (!latest) {
        /* These rows leave out what their entries keep, so one that grows may explain it all. */
        if (!leaks->significant)
            explain_without_snapshot(&account);
        return;
    }
    account.gc_ran = latest->gc_count != log->gc_count;
    log->gc_count = latest->gc_count;
    log->gc_has_paused |= !account.gc_ran;
    if (!log->gc_has_paused && leaks->rss_after / TENFOLD < leaks->rss_before)
        account.swing = GC_SWING;

    /* Beside much larger growth, a small remainder is only the error in measuring that. */
    account.min_bytes = MAX(account.min_bytes, account.rest / 10);

    measure_outside(&account);
    uint64_t in_heap = heap_growth(&account) +
                       rise(log->first->garbage.buffer_bytes, latest->garbage.buffer_bytes);
    struct garbage_place place = native_find_owners(lines, log->source, latest, in_heap, leaks);
    measure_footprint(&account);
    log_debug("the RSS grew by %" PRIu64 " bytes, and the garbage from %" PRIu64 " to %" PRIu64
              ", in %" PRIu64 " GCs",
              account.rest, log->first->garbage.bytes, latest->garbage.bytes,
              latest->gc_count - log->first->gc_count);
    limit_native_bytes(&account);
    explain_by_holders(&account);
    explain_by_leaks_in_c(&account);
    explain_by_garbage(&account, place);
    explain_by_free_space(&account);
    report_the_rest(&account);
}

void growth_explain_end(struct growth_log *log, struct leaks *leaks)
{
    double per_hour = 0;
    for (guint i = 0; i < leaks->significant; i++)
        per_hour += (double)MAX(g_array_index(leaks->rows, struct leak, i).bytes_per_hour, 0);
    for (guint i = 0; i < leaks->findings->len; i++)
        per_hour += (double)g_array_index(leaks->findings, struct leak_finding, i).bytes_per_hour;
    double expected = per_hour * (double)(log->polled_at - log->explained_at) / SECONDS(3600);
    uint64_t grown = rise(log->explained_resident, log->resident);
    uint64_t min_bytes = MAX(MIN_GROWTH, leaks->rss_before / 10);
    if (!log->gc_has_paused && log->resident / TENFOLD < leaks->rss_before)
        min_bytes += GC_SWING;
    if (grown < min_bytes || (double)grown < 2 * expected)
        return;
    leaks->rss_after += grown;
    SCOPED(native_lines) lines = native_lines_create(log->native, log->source);
    explain_without_snapshot(&(struct account){
        .log = log, .leaks = leaks, .lines = lines, .rest = grown, .min_bytes = min_bytes});
}
