#include "leaks/account.h"

#include "base/clock.h"

/* An estimate from this many samples can be off by a third. */
#define MIN_SAMPLES 8

void account_explain(struct account *account, uint64_t bytes)
{
    account->rest = rise(bytes, account->rest);
}

void account_add(struct account *account, struct leak_finding finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    finding.text = g_string_chunk_insert(account->leaks->texts, text);
    finding.pid = account->process->pid;
    if (!finding.frames)
        finding.frames = g_array_new(FALSE, FALSE, sizeof(struct leak_frame));
    g_array_append_val(account->leaks->findings, finding);
}

uint64_t account_per_hour(const struct account *account, uint64_t bytes)
{
    uint64_t duration = MAX(account->leaks->duration, SECONDS(1));
    return (uint64_t)MIN((double)bytes * SECONDS(3600) / (double)duration, (double)INT64_MAX / 2);
}

uint64_t account_min_sampled_bytes(const struct account *account)
{
    return MAX(MIN_STEADY_GROWTH, MIN_SAMPLES * account->sample_interval);
}

struct leak_finding account_native_finding(struct account *account, const struct native_line *line,
                                           uint64_t bytes)
{
    return (struct leak_finding){
        .kind = FINDING_NATIVE,
        .bytes = bytes,
        .frames = line ? native_line_frames(account->lines, line, account->process, account->leaks)
                       : g_array_new(FALSE, FALSE, sizeof(struct leak_frame))};
}
