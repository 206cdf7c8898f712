#include "cli/report_options.h"

#include "cli/options.h"
#include "process/modules.h"
#include "profile/profile_file.h"
#include "recording/identity.h"
#include "recording/reading.h"
#include "symbols/resolve.h"

struct error *report_options_parse(const struct invocation *invocation,
                                   struct report_options *options)
{
    static const char *const orders[] = {
        [SORT_ALLOCATED] = "allocated", [SORT_RETAINED] = "retained", [SORT_BYTES] = "bytes", NULL};
    int by = BY_SITE;
    int sort = SORT_ALLOCATED;
    TRY(option_choice(invocation, "by", grouping_names, &by));
    TRY(option_choice(invocation, "sort", orders, &sort));
    TRY(option_top(invocation, &options->top));
    options->by = by;
    options->native = option_text(invocation, "native") != NULL;
    options->sort_given = option_text(invocation, "sort") != NULL;
    /* There all that is counted is bytes. */
    options->sort = options->native && sort == SORT_BYTES ? SORT_RETAINED : sort;
    return NULL;
}

struct error *profile_of_operand(const char *operand, const struct counter *counter,
                                 struct profile **profile, GPtrArray *notices)
{
    pid_t pid = 0;
    if (operand && !is_number(operand))
        return profile_load(g_str_equal(operand, "-") ? "/dev/stdin" : operand, profile);
    if (operand)
        TRY(parse_pid(operand, &pid));
    /* attach and detach take a thread's id too, and the recording is then its process's. */
    SCOPED(recording) recording = pid ? store_latest(pid) : NULL;
    return recording_read(pid && !recording ? process_of_thread(pid) : pid, counter, profile,
                          notices);
}

void profile_name_c_frames(struct profile *profile, bool interpreter_frames)
{
    for (guint i = 0; i < profile->processes->len; i++) {
        struct process_profile *recorded = profile->processes->pdata[i];
        /* A container's files are best reached through it. Build ids prove them the right ones. */
        SCOPED(process) process = NULL;
        if (recorded->native.rows->len && recorded->state != STATE_EXITED)
            process = identity_open(recorded);
        profile_resolve(recorded,
                        &(struct resolve_options){interpreter_frames,
                                                  process ? process_open_path : NULL, process});
    }
}
