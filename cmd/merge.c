#include "analysis/totals.h"
#include "base/file.h"
#include "base/sentences.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "cli/report_options.h"
#include "profile/combine.h"
#include "profile/profile_file.h"
#include "render/figures.h"

static struct error *check_output(const char *path)
{
    if (!path || g_str_equal(path, "-"))
        return error_of_kind(ERROR_USAGE, "merge needs -o FILE, to save the sum in");
    return file_check_replaceable(path);
}

static struct error *add_operand(struct profile *total, const char *operand, GPtrArray *notices)
{
    SCOPED(profile) profile = NULL;
    TRY(profile_of_operand(operand, NULL, &profile, notices));
    g_autoptr(GArray) repeated = g_array_new(FALSE, FALSE, sizeof(int32_t));
    profile_merge(total, profile, repeated);
    if (repeated->len == 0)
        return NULL;
    g_autofree char *others = g_strdup_printf(" and %u more", repeated->len - 1);
    sentences_add(notices,
                  "%s repeats the recording of process %d%s; only the latest "
                  "copy is counted",
                  operand, g_array_index(repeated, int32_t, 0), repeated->len > 1 ? others : "");
    return NULL;
}

static struct error *merge(struct invocation *invocation)
{
    const char *path = option_text(invocation, "output");
    TRY(check_output(path));
    SCOPED(profile) total = profile_create();
    g_autoptr(GPtrArray) notices = sentences_create();
    for (int i = 0; i < invocation->operand_count; i++) {
        progress_show("Reading the profiles", (uint64_t)i, (uint64_t)invocation->operand_count);
        TRY(add_operand(total, invocation->operands[i], notices));
    }
    TRY(profile_save(total, path));

    g_autoptr(GPtrArray) warnings = report_warnings(total);
    say_warnings(notices);
    say_warnings(warnings);
    struct totals totals = totals_of_profile(total);
    guint count = profile_recorded_count(total);
    g_autofree char *file = shell_file(path);
    say("Saved %s process%s, with %s object%s, in %s", figure_count(count).text,
        count == 1 ? "" : "es", figure_estimate(totals.allocated, totals.sampled).text,
        plural(totals.allocated), path);
    say("Next: `memprof report %s`.", file);
    return NULL;
}

static const struct command_option merge_options[] = {
    OPTION_OUTPUT("save the sum here"),
    {0},
};

const struct command merge_command = {
    .name = "merge",
    .summary = "add up the profiles of several workers or hosts",
    .usage = "FILE... -o FILE",
    .description = "Saves several profiles as one, which `memprof report` and `memprof diff` add "
                   "up. Each is a saved profile, or the process id of a recording. A recording "
                   "that is given twice is counted once.",
    .options = merge_options,
    .min_operands = 1,
    .needs = "the profiles to add up",
    .max_operands = G_MAXINT,
    .operands = {COMPLETE_FILE},
    .run = merge,
};
