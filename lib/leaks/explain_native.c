/* The growth that C code accounts for, and that nothing does. */
#include <inttypes.h>

#include "base/log.h"
#include "base/numbers.h"
#include "leaks/account.h"
#include "render/figures.h"

#define MAX_NATIVE_FINDINGS 5

/* Samples also count what was mapped but never touched, and what only replaced older blocks. */
void limit_native_bytes(const struct account *account)
{
    GArray *rows = account->leaks->rows;
    uint64_t total = 1;
    for (guint i = 0; i < rows->len; i++)
        total += g_array_index(rows, struct leak, i).native_bytes;
    double share = MIN((double)account->most_taken / (double)total, 1);
    for (guint i = 0; i < rows->len; i++) {
        uint64_t *bytes = &g_array_index(rows, struct leak, i).native_bytes;
        *bytes = (uint64_t)((double)*bytes * share);
        /* One or two samples are no estimate. */
        if (*bytes <= 2 * account->sample_interval)
            *bytes = 0;
    }
}

static int compare_unowned(const void *left, const void *right)
{
    uint64_t a = (*(struct native_line *const *)left)->unowned;
    uint64_t b = (*(struct native_line *const *)right)->unowned;
    return COMPARE(b, a);
}

static GPtrArray *most_unowned_first(const struct account *account)
{
    g_ptr_array_sort(account->lines->all, compare_unowned);
    return account->lines->all;
}

/* What objects own is an estimate, so a small remainder means nothing. */
static bool is_within_error(const struct native_line *line)
{
    return line->unowned < line->course.held / 4;
}

/* The reason why a line's unowned bytes are no leak, or NULL. */
static const char *doubt_about(const struct account *account, const struct native_line *line)
{
    if (native_line_accumulated(line) < MAX(line->unowned / 2, account_min_sampled_bytes(account)))
        return "it did not rise all the while";
    if (is_within_error(line))
        return "the rest may be the error in what objects own";

    /* Blocks from before the attach are freed unseen, so a full cache seems to fill again. */
    if (account->most_taken < line->unowned / 2)
        return "the process did not grow by as much";
    return NULL;
}

void explain_by_leaks_in_c(struct account *account)
{
    const GPtrArray *lines = most_unowned_first(account);
    for (guint i = 0, found = 0; i < lines->len && found < MAX_NATIVE_FINDINGS; i++) {
        struct native_line *line = lines->pdata[i];
        if (line->unowned < account_min_sampled_bytes(account))
            break;
        const char *doubt = doubt_about(account, line);
        if (doubt) {
            log_debug("%" PRIu64 " native bytes at %s are no leak: %s", line->unowned, line->place,
                      doubt);
            continue;
        }
        struct leak_finding finding = account_native_finding(
            account, line, MIN(line->unowned, native_line_accumulated(line)));
        finding.bytes_per_hour = account_per_hour(account, finding.bytes);
        account_add(account, finding,
                    "C code took about %s that it has not freed and that no Ruby object accounts "
                    "for, and it took more all through the wait. That is a leak in the extension "
                    "or in Ruby, unless it is a cache that is still filling. Look for a call that "
                    "should close or free something, or upgrade the code at this stack.",
                    figure_bytes(finding.bytes).text);
        account_explain(account, with_overhead(line->unowned));
        line->unowned = 0;
        found++;
    }
}

/* The line that holds at least half as much, or NULL. */
static const struct native_line *line_behind(const struct account *account, uint64_t bytes)
{
    const GPtrArray *lines = most_unowned_first(account);
    const struct native_line *line = lines->len ? lines->pdata[0] : NULL;
    return line && line->unowned >= MAX(bytes / 2, 1) && !is_within_error(line) ? line : NULL;
}

void explain_the_rest(struct account *account)
{
    const struct native_line *line = line_behind(account, account->rest);
    /* Memory that rises and falls is garbage, of which the snapshot saw another amount. */
    if (line && line->steady.held < line->unowned / 2)
        line = NULL;
    /* What a single line still holds is no swing of garbage, and nor is a stack or a mapping. */
    bool may_swing = !line && footprint_rise_beyond_heaps(account->first_footprint,
                                                          &account->footprint) < account->min_bytes;
    if (account->rest < account->min_bytes + (may_swing ? account->swing : 0))
        return;
    /* The parts that were explained are estimates. */
    if (!line && account->rest < rise(account->leaks->rss_before, account->leaks->rss_after) / 5)
        return;
    if (line) {
        uint64_t bytes = MIN(line->unowned, account->rest + account->rest / 4);
        account_add(account, account_native_finding(account, line, bytes),
                    "C code took about %s that it has not freed and that no Ruby object accounts "
                    "for. It did not grow all through the wait, so it may be a cache or a buffer "
                    "rather than a leak. A longer wait shows whether it goes on.",
                    figure_bytes(bytes).text);
        return;
    }
    account_add(account, account_native_finding(account, NULL, account->rest),
                "The process grew by %s that no Ruby object accounts for, and the cause is not "
                "known.%s %s `memprof maps %d` shows where the memory is.",
                figure_bytes(account->rest).text,
                footprint_largest_rise(account->first_footprint, &account->footprint),
                account->sample_interval
                    ? "No single line took it from malloc or mmap during the wait."
                    : "The recording has no native samples, which `memprof attach --native` takes.",
                account->process->pid);
}

/* The row whose objects were allocated at that line, or NULL. */
static struct leak *row_allocated_at(const struct leaks *leaks, const struct native_line *line)
{
    for (guint row = 0; row < leaks->significant + leaks->bounded; row++) {
        struct leak *leak = leak_at(leaks, row);
        for (guint i = 0; i < leak->sites->len; i++) {
            const struct leak_site *site = &g_array_index(leak->sites, struct leak_site, i);
            g_autofree char *place = place_key(site->file, site->line);
            if (g_str_equal(place, line->place))
                return leak;
        }
    }
    return NULL;
}

/* With no snapshot, only memory that was not taken through Ruby is known not to be its objects'. */
void explain_by_lines_alone(struct account *account)
{
    const GPtrArray *lines = most_unowned_first(account);
    for (guint i = 0; i < lines->len && account->leaks->findings->len < MAX_NATIVE_FINDINGS; i++) {
        struct native_line *line = lines->pdata[i];
        uint64_t bytes = MIN(line->course.held - line->held_by_ruby, native_line_accumulated(line));
        if (bytes < account_min_sampled_bytes(account) || account->rest < bytes / 2)
            continue;
        account_explain(account, with_overhead(bytes));
        line->unowned -= bytes;
        struct leak *leak = row_allocated_at(account->leaks, line);
        if (leak) {
            leak->native_bytes += bytes;
            continue;
        }
        struct leak_finding finding = account_native_finding(account, line, bytes);
        finding.bytes_per_hour = account_per_hour(account, bytes);
        account_add(account, finding,
                    "C code took about %s that it has not freed, and it took more all through the "
                    "wait. With no snapshot it is not known whether Ruby objects own that, alive "
                    "or dead. Look for a call that should close or free something at this stack.",
                    figure_bytes(bytes).text);
    }
}

/* Without a snapshot, the buffers of Ruby's objects cannot be told from a leak in C. */
void explain_without_snapshot(struct account *account)
{
    uint64_t grown = account->rest;
    if (grown < account->min_bytes)
        return;
    const struct native_line *line = line_behind(account, grown);
    account_add(account, account_native_finding(account, line, grown),
                "The process grew by %s with no snapshot after it, so it is not known whether that "
                "was live objects, garbage or a leak in C.%s%s",
                figure_bytes(grown).text, line ? " This stack allocated most of it." : "",
                account->first ? " Run this again with a shorter wait." : "");
}
