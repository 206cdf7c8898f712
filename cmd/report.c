#include "analysis/gem.h"
#include "analysis/totals.h"
#include "base/sentences.h"
#include "cli/heap_options.h"
#include "cli/limits.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "cli/report_options.h"

static struct error *parse_options(const struct invocation *invocation,
                                   struct report_options *options)
{
    int format = FORMAT_TEXT;
    TRY(option_choice(invocation, "format", &format));
    *options = (struct report_options){.format = format};
    TRY(report_options_parse(invocation, options));
    if (format == FORMAT_TEXT && option_text(invocation, "gc") && !option_text(invocation, "sort"))
        options->sort = SORT_BYTES;
    TRY(report_options_check(options));
    return output_check(invocation, options->format);
}

static void show_writing(uint64_t done, uint64_t total)
{
    progress_show("Writing the report", done, total);
}

/* Whether --by app would move enough from libraries' lines to the application's. */
static bool libraries_allocate_much(const struct profile *profile, const struct totals *totals)
{
    enum {
        MIN_PERCENT = 10
    };
    bool in_bytes = totals->known[SORT_ALLOCATED_BYTES];
    double in_libraries = 0;
    for (guint i = 0; i < profile->processes->len; i++) {
        const struct process_profile *process = profile->processes->pdata[i];
        g_autofree uint64_t *by_file = g_new0(uint64_t, process->names->len);
        for (guint r = 0; r < process->rows->len; r++) {
            const struct profile_row *row = &g_array_index(process->rows, struct profile_row, r);
            by_file[row->file] +=
                (in_bytes ? row->allocated_bytes : row->allocated) * row_site_weight(process, row);
        }
        for (guint file = 1; file < process->names->len; file++) {
            g_autofree char *gem = by_file[file] ? gem_of_path(process->names->pdata[file]) : NULL;
            in_libraries += gem && !g_str_equal(gem, GEM_APP) ? (double)by_file[file] : 0;
        }
    }
    return in_libraries * 100 >=
           (double)totals->counts[in_bytes ? SORT_ALLOCATED_BYTES : SORT_ALLOCATED] * MIN_PERCENT;
}

static void suggest_another_view(const char *operand, const struct profile *profile,
                                 const struct report_options *options)
{
    const struct process_profile *first = profile->processes->pdata[0];
    struct totals totals = totals_of_profile(profile);
    g_autofree char *word = operand ? shell_word(operand) : g_strdup_printf("%d", first->pid);
    if (totals.allocated == 0 || options->native || (operand && !can_read_again(operand)))
        return;
    if (options->by == BY_SITE && totals.has_stacks && libraries_allocate_much(profile, &totals))
        say("Next: `memprof report %s --by app` shows which of your own lines caused these.", word);
    else if ((options->sort == SORT_RETAINED || options->sort == SORT_SURVIVORS ||
              options->sort == SORT_SURVIVOR_BYTES) &&
             first->state == STATE_ATTACHED && (!operand || is_number(operand)))
        say("Next: `memprof leaks %d` says what grows, and who holds it.", first->pid);
    else if (totals.has_stacks)
        say("Next: `memprof report %s --format html -o profile.html` draws a flame graph.", word);
}

static void suggest_next(const char *operand, const struct profile *profile,
                         const struct report_options *options, const char *path)
{
    g_autofree char *file = path ? shell_file(path) : NULL;
    if (options->format == FORMAT_TEXT)
        suggest_another_view(operand, profile, options);
    else if (file && options->format == FORMAT_HTML)
        say("Next: open %s in a browser.", path);
    else if (file && report_formats[options->format].viewer)
        say("Next: `%s %s`.", report_formats[options->format].viewer, file);
}

static struct error *count_reachable(struct live *live, const void *options, GPtrArray *notices)
{
    return snapshot_count_reachable(live, options, notices);
}

static struct error *load_profile(const struct invocation *invocation,
                                  const struct report_options *options, struct profile **profile,
                                  GPtrArray *notices)
{
    struct snapshot_options snapshot = snapshot_options_of(invocation);
    snapshot.without_names = true;
    struct counter counter = {count_reachable, &snapshot};
    bool asks_gc = option_text(invocation, "gc");
    bool needs_gc = asks_gc || (options->sort == SORT_BYTES && !options->native);
    TRY(profile_of_operand(invocation->operands[0], needs_gc ? &counter : NULL, profile, notices));
    if (asks_gc && !totals_of_profile(*profile).after_gc)
        return error_create("--gc needs the heap of a process that is still attached, and this "
                            "recording is ended or saved; report without --gc");
    return NULL;
}

static struct error *report(struct invocation *invocation)
{
    struct report_options options;
    struct limits limits;
    TRY(limits_parse_budget(invocation, &limits));
    TRY(parse_options(invocation, &options));
    SCOPED(profile) profile = NULL;
    g_autoptr(GPtrArray) notices = sentences_create();
    TRY(load_profile(invocation, &options, &profile, notices));
    TRY(report_check(profile, &options));
    TRY(limits_check_figures(&limits, profile));
    profile_name_c_frames(profile, option_text(invocation, "interpreter-frames") != NULL);

    struct output output;
    TRY(output_open(invocation, options.format, &output));
    options.progress = output_is_file(&output) ? show_writing : NULL;
    options.notices = notices;
    options.warn = say_warning;
    TRY(output_close(&output, report_write(profile, &options, output.file)));
    /* Warnings come last, so that the report does not scroll them away. */
    g_autoptr(GPtrArray) warnings = report_warnings(profile);
    say_warnings(warnings);
    say_warnings(notices);
    g_autofree char *caveat = report_caveat(profile, &options);
    if (caveat)
        say("memprof: %s", caveat);
    /* With a limit, the verdict is the last thing in a build's log. */
    if (!option_text(invocation, limits.option))
        suggest_next(invocation->operands[0], profile, &options, output.path);
    invocation->exit_status = limits_judge_budget(&limits, profile);
    return NULL;
}

static const struct command_option report_command_options[] = {
    {.name = "format", .value = "F", .help = "{choices}", .get_choices = format_names},
    {.group = row_options},
    {.name = "native", .help = "only what `attach --native` sampled, by the bytes retained"},
    {.name = "interpreter-frames", .help = "keep Ruby's own C frames in those stacks"},
    {.name = "gc",
     .help = "count as retained only what a full GC would keep. It pauses the process "
             "for a snapshot, but does not collect it"},
    {.name = "budget",
     .value = "LIMITS",
     .help = "exit with 3 if a figure is above its limit, as in "
             "allocated=1000000,bytes=200M,peak=500M; bytes are those allocated"},
    OPTION_OUTPUT("write to a file"),
    {.group = snapshot_command_options},
    {0},
};

const struct command report_command = {
    .name = "report",
    .summary = "print a recording, live or ended",
    .usage = "[PID|FILE] [OPTIONS]",
    .description = "Prints what was allocated where, in bytes and objects, what held the peak, and "
                   "what is retained. With no "
                   "argument, it prints your latest recording. It stops no thread. The html format "
                   "is a page with a flame graph; pprof, speedscope and folded are for other "
                   "viewers; and stats prints `COUNT file:line:Class` for the retained objects.",
    .options = report_command_options,
    .max_operands = 1,
    .operands = {COMPLETE_PID | COMPLETE_FILE},
    .run = report,
};
