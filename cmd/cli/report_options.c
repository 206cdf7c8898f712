#include "cli/report_options.h"

#include "cli/options.h"
#include "process/modules.h"
#include "profile/profile_file.h"
#include "recording/identity.h"
#include "recording/reading.h"
#include "symbols/resolve.h"

const struct command_option row_options[] = {
    {.name = "by", .value = "G", .help = GROUPING_HELP, .choices = grouping_names},
    {.name = "sort",
     .value = "S",
     .help = "{choices}; bytes are those retained. Text and pages start from allocated-bytes",
     .choices = sort_names},
    OPTION_TOP("show N rows (default: 30 as text, otherwise all)"),
    {0},
};

struct error *report_options_parse(const struct invocation *invocation,
                                   struct report_options *options)
{
    int by = BY_SITE;
    int sort = SORT_ALLOCATED;
    TRY(option_choice(invocation, "by", &by));
    TRY(option_choice(invocation, "sort", &sort));
    TRY(option_top(invocation, &options->top));
    options->by = by;
    options->native = option_text(invocation, "native") != NULL;
    options->by_given = option_text(invocation, "by") != NULL;
    options->sort_given = option_text(invocation, "sort") != NULL;
    /* A native report counts only bytes, so each pair of orders is one there. */
    if (options->native && (sort == SORT_BYTES || sort == SORT_ALLOCATED_BYTES))
        sort = sort == SORT_BYTES ? SORT_RETAINED : SORT_ALLOCATED;
    options->sort = sort;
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
        /* A container's files are reached through the process's root, and checked by build id. */
        SCOPED(process) process = NULL;
        if (recorded->native.rows->len && recorded->state != STATE_EXITED)
            process = identity_open(recorded);
        profile_resolve(recorded,
                        &(struct resolve_options){interpreter_frames,
                                                  process ? process_open_path : NULL, process});
    }
}
