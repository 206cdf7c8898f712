#include "report_options.h"

#include "options.h"
#include "profile/profile_file.h"
#include "recording/reading.h"

struct error *report_options_parse(const struct invocation *invocation,
                                   struct report_options *options)
{
    static const char *const orders[] = {
        [SORT_ALLOCATED] = "allocated", [SORT_RETAINED] = "retained", [SORT_BYTES] = "bytes", NULL};
    int by = BY_SITE;
    int sort = SORT_ALLOCATED;
    uint64_t top = 0;
    TRY(option_choice(invocation, "by", grouping_names, &by));
    TRY(option_choice(invocation, "sort", orders, &sort));
    TRY(option_count(invocation, "top", G_MAXINT32, &top));
    options->by = by;
    options->sort = sort;
    options->top = top;
    return NULL;
}

struct error *profile_of_operand(const char *operand, struct profile **profile, GPtrArray *notices)
{
    pid_t pid = 0;
    if (operand && !is_number(operand))
        return profile_load(g_str_equal(operand, "-") ? "/dev/stdin" : operand, profile);
    if (operand)
        TRY(parse_pid(operand, &pid));
    /* attach and detach take a thread's id too, and the recording is then its process's. */
    SCOPED(record) record = pid ? store_latest(pid) : NULL;
    return recording_read(pid && !record ? process_of_thread(pid) : pid, profile, notices);
}
