#include <string.h>

#include "analysis/totals.h"
#include "base/sentences.h"
#include "cli/limits.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/report_options.h"
#include "profile/combine.h"
#include "views/diff/diff.h"

static struct error *parse_options(const struct invocation *invocation,
                                   struct report_options *options)
{
    *options = (struct report_options){0};
    TRY(option_data_format(invocation, &options->format));
    TRY(report_options_parse(invocation, options));
    const char *moved = option_text(invocation, "moved");
    const char *equals = moved ? strchr(moved, '=') : NULL;
    if (moved && (!equals || equals == moved || !equals[1]))
        return error_of_kind(ERROR_USAGE,
                             "--moved takes two folders, as in /srv/releases/41=/srv/releases/42, "
                             "not '%s'",
                             moved);
    return output_check(invocation, options->format);
}

static struct error *move_code(struct profile *before, const char *moved)
{
    g_auto(GStrv) folders = g_strsplit(moved, "=", 2);
    if (profile_move_folder(before, folders[0], folders[1]))
        return NULL;
    return error_create("the first profile has no file in %s; `memprof report --by file` shows its "
                        "paths",
                        folders[0]);
}

static bool rose_by_a_tenth(const struct totals *before, const struct totals *after,
                            enum report_sort measure)
{
    return before->known[measure] && after->known[measure] &&
           after->counts[measure] > before->counts[measure] + before->counts[measure] / 10;
}

static void suggest_next(const struct invocation *invocation, const struct profile *before,
                         const struct profile *after)
{
    if (!can_read_again(invocation->operands[0]) || !can_read_again(invocation->operands[1]))
        return;
    struct totals earlier = totals_of_profile(before), later = totals_of_profile(after);
    g_autofree char *first = shell_word(invocation->operands[0]);
    g_autofree char *second = shell_word(invocation->operands[1]);
    const char *by = option_text(invocation, "by");
    if (!option_text(invocation, "sort") && !option_text(invocation, "moved") &&
        rose_by_a_tenth(&earlier, &later, SORT_SURVIVOR_BYTES))
        say("Next: `memprof diff %s %s%s%s --sort survivor-bytes` ranks by what is kept.", first,
            second, by ? " --by " : "", by ? by : "");
    else if (later.has_stacks && rose_by_a_tenth(&earlier, &later, SORT_ALLOCATED_BYTES))
        say("Next: `memprof report %s --format html -o profile.html` shows the callers.", second);
}

static struct error *compare(struct invocation *invocation)
{
    struct report_options options;
    struct limits limits;
    TRY(limits_parse_rise(invocation, &limits));
    TRY(parse_options(invocation, &options));
    SCOPED(profile) before = NULL;
    SCOPED(profile) after = NULL;
    g_autoptr(GPtrArray) notices = sentences_create();
    TRY(profile_of_operand(invocation->operands[0], NULL, &before, notices));
    TRY(profile_of_operand(invocation->operands[1], NULL, &after, notices));
    TRY(error_wrap(limits_check_figures(&limits, before), "the first profile"));
    TRY(error_wrap(limits_check_figures(&limits, after), "the second profile"));
    profile_name_c_frames(before, false);
    profile_name_c_frames(after, false);
    if (option_text(invocation, "moved"))
        TRY(move_code(before, option_text(invocation, "moved")));
    SCOPED(diff) diff = NULL;
    TRY(diff_create(before, after, &options, &diff));

    struct output output;
    TRY(output_open(invocation, options.format, &output));
    TRY(output_close(&output, diff_write(diff, output.file)));
    say_warnings(diff_warnings(diff));
    say_warnings(notices);
    /* With a limit, the verdict is the last thing in a build's log. */
    if (options.format == FORMAT_TEXT && !option_text(invocation, limits.option))
        suggest_next(invocation, before, after);
    invocation->exit_status = limits_judge_rise(&limits, before, after);
    return NULL;
}

static const struct command_option diff_options[] = {
    OPTION_DATA_FORMAT,
    {.group = row_options},
    {.name = "moved",
     .value = "OLD=NEW",
     .help = "the code that was in folder OLD before is in NEW after"},
    {.name = "fail-above",
     .value = "N%",
     .help = "exit with 3 if allocated objects, allocated bytes or the peak rose by more"},
    OPTION_OUTPUT("write to a file"),
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .summary = "show what changed between two profiles",
    .usage = "BEFORE AFTER [OPTIONS]",
    .description =
        "Shows the rows whose bytes and objects changed most from one profile to another, and the "
        "change in the tracers and in native memory. Each is a saved profile, or the "
        "process id of a recording.",
    .options = diff_options,
    .min_operands = 2,
    .needs = "two profiles",
    .max_operands = 2,
    .operands = {COMPLETE_FILE, COMPLETE_FILE},
    .run = compare,
};
