/* The ways in which a difference may say less about the program than it seems to. */
#include "analysis/counts.h"
#include "analysis/samples.h"
#include "base/clock.h"
#include "base/sentences.h"
#include "render/figures.h"
#include "views/diff/changes.h"

#define MAX_DURATION_RATIO 1.25
#define MIN_DURATION_GAP SECONDS(1)

static uint64_t duration_of(const struct side *side)
{
    return ((const struct process_profile *)side->profile->processes->pdata[0])->duration;
}

static void warn_about_side(GPtrArray *warnings, const struct side *side, const struct side *other)
{
    g_autoptr(GPtrArray) own = report_warnings(side->profile);
    for (guint i = 0; i < own->len; i++)
        sentences_add(warnings, "%s: %s", side->name, (const char *)own->pdata[i]);

    SCOPED(traces) traces = traces_of_profile(side->profile);
    SCOPED(traces) others = traces_of_profile(other->profile);
    for (guint i = 0; i < traces->tables->len; i++) {
        const char *tracer = ((const struct trace_table *)traces->tables->pdata[i])->tracer;
        if (!traces_have_tracer(others, tracer)) {
            sentences_add(warnings, "the %s tracer was on only %s, so it is left out", tracer,
                          side->name);
            traces_table(others, tracer, ""); /* to say so only once */
        }
    }
    if (profile_has_native(side->profile) && !profile_has_native(other->profile))
        sentences_add(warnings, "--native was on only %s, so it is left out", side->name);
}

static void warn_about_amount_of_work(GPtrArray *warnings, const struct diff *diff)
{
    uint64_t before = duration_of(&diff->before), after = duration_of(&diff->after);
    uint64_t shorter = MIN(before, after), longer = MAX(before, after);
    if (diff->same_recording) {
        if (before > after)
            sentences_add(warnings,
                          "the first profile is the later one, so growth shows as a fall; "
                          "give the earlier one first");
        return;
    }
    if (longer - shorter >= MIN_DURATION_GAP &&
        (double)longer > (double)shorter * MAX_DURATION_RATIO)
        sentences_add(
            warnings,
            "the recordings lasted %s and %s, and the counts are not scaled; they compare "
            "fairly only if both covered the same work",
            figure_duration(before).text, figure_duration(after).text);
    guint count_before = profile_recorded_count(diff->before.profile);
    guint count_after = profile_recorded_count(diff->after.profile);
    if (count_before != count_after)
        sentences_add(warnings, "the profiles add up %u and %u processes", count_before,
                      count_after);
}

static void warn_about_moved_code(GPtrArray *warnings, const struct diff *diff)
{
    enum report_grouping by = diff->options.by;
    uint64_t before = diff->before.totals.allocated, after = diff->after.totals.allocated;
    /* Sampled stacks seldom recur, wherever the code is. */
    if (by == BY_CLASS || by == BY_GEM || diff->same_recording || !before || !after ||
        (by == BY_STACK && diff->rows_estimated))
        return;
    uint64_t all = count_sum(before, after);
    if (diff->allocated_in_common < all / 2)
        sentences_add(
            warnings,
            "only %s of the objects are in rows that both profiles have; if a deploy moved "
            "the code, add --moved OLD=NEW with its two folders, or use --by class or gem",
            figure_share(diff->allocated_in_common, all).text);
}

GPtrArray *diff_find_warnings(const struct diff *diff)
{
    GPtrArray *warnings = sentences_create();
    warn_about_side(warnings, &diff->before, &diff->after);
    warn_about_side(warnings, &diff->after, &diff->before);
    warn_about_amount_of_work(warnings, diff);
    warn_about_moved_code(warnings, diff);
    if (diff->known[SORT_RETAINED] && diff->before.totals.after_gc != diff->after.totals.after_gc)
        sentences_add(warnings,
                      "one profile's retained counts include garbage that Ruby had yet to "
                      "collect, and the other's do not");
    return warnings;
}
