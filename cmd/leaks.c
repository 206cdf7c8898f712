#include <inttypes.h>
#include <signal.h>

#include "base/clock.h"
#include "base/sentences.h"
#include "cli/attach_options.h"
#include "cli/heap_options.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "heap/changes.h"
#include "leaks/check.h"
#include "render/figures.h"
#include "views/leaks/leaks.h"

#define DEFAULT_DURATION SECONDS(60)

static volatile sig_atomic_t interrupted;

static void note_interrupt(int signal)
{
    (void)signal;
    interrupted = true;
}

static bool show_waiting(const struct leak_check *leak_check, const GArray *pids, uint64_t waited)
{
    pid_t pid = g_array_index(pids, pid_t, 0);
    if (!waited && pids->len == 1)
        say("Watching process %d for %s; Ctrl-C ends the wait early.", pid,
            figure_duration(leak_check->duration).text);
    else if (!waited)
        say("Watching process %d and %u of its workers for %s; Ctrl-C ends the wait early.", pid,
            pids->len - 1, figure_duration(leak_check->duration).text);
    progress_show("Waiting for it to grow", waited, leak_check->duration);
    return !interrupted;
}

static struct error *check_process(const struct invocation *invocation, struct leaks **leaks,
                                   GPtrArray *warnings)
{
    pid_t pid;
    struct attach_request request;
    TRY(parse_pid(invocation->operands[0], &pid));
    TRY(attach_options_parse(invocation, &request));
    struct leak_check leak_check = {.options = snapshot_options_of(invocation),
                                    .duration =
                                        request.duration ? request.duration : DEFAULT_DURATION,
                                    .max_memory = request.options.max_memory,
                                    .all_children = request.options.children,
                                    .waiting = show_waiting};
    /* The same signal again ends the command. */
    struct sigaction end_wait = {.sa_handler = note_interrupt,
                                 .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigaction(SIGINT, &end_wait, NULL);
    sigaction(SIGTERM, &end_wait, NULL);
    return leak_check_run(pid, &leak_check, leaks, warnings);
}

static struct error *compare_dumps(const struct invocation *invocation, struct leaks **leaks,
                                   GPtrArray *warnings)
{
    if (option_text(invocation, "duration") || option_text(invocation, "max-memory") ||
        option_text(invocation, "children"))
        return error_of_kind(ERROR_USAGE,
                             "--duration, --children and --max-memory go with a process id");
    if (g_str_equal(invocation->operands[0], "-") && g_str_equal(invocation->operands[1], "-"))
        return error_of_kind(ERROR_USAGE, "only one of the dumps can be the standard input");
    SCOPED(heap) before = NULL;
    SCOPED(heap) after = NULL;
    TRY(heap_of_dump(invocation->operands[0], dump_reading_of(invocation, warnings), &before));
    TRY(heap_of_dump(invocation->operands[1], dump_reading_of(invocation, warnings), &after));
    if (before->has_names != after->has_names)
        return error_create("one dump is memprof's and the other Ruby's own, and they describe a "
                            "heap differently; make both in the same way");
    SCOPED(changes) changes = changes_between(before, after);
    *leaks = changes_find_leaks(changes);
    leaks_rank(*leaks);
    const struct heap_totals *unrooted = &(*leaks)->unrooted;
    if ((*leaks)->unrooted_class)
        sentences_add(
            warnings,
            "the verdict leaves out the objects that no root reaches, and the later dump has "
            "%s more instance%s of %s (%s) among them. " UNROOTED_EXPLANATION,
            figure_count(unrooted->objects).text, plural(unrooted->objects),
            (*leaks)->unrooted_class, figure_bytes(unrooted->bytes).text);
    if (changes->seem_unrelated)
        sentences_add(warnings, "the dumps seem to be of different processes, so objects "
                                "were compared only by where they are held");
    return NULL;
}

static struct error *parse_view(const struct invocation *invocation, struct leaks_view *view)
{
    *view = (struct leaks_view){.all = option_text(invocation, "all")};
    TRY(option_document_format(invocation, &view->format));
    TRY(option_top(invocation, &view->top));
    TRY(check_output_is_no_operand(invocation));
    return output_check(invocation, view->format);
}

static void suggest_about_holder(const struct invocation *invocation, const struct leak *first)
{
    const char *operand = invocation->operands[invocation->operand_count - 1];
    /* A merged row has the address that the holder has in the first of its processes. */
    g_autofree char *home = first->pids->len
                                ? g_strdup_printf("%d", g_array_index(first->pids, int, 0))
                                : shell_word(operand);
    if (!first->holder && !option_text(invocation, "pause"))
        say("Next: with more free memory, `memprof leaks %s --pause` names the holders too.",
            operand);
    else if (first->holder && first->address && can_read_again(operand))
        say("Next: `memprof why %s 0x%" PRIx64 "` says how much that %s keeps in all.", home,
            first->address, first->class_name);
}

static void suggest_next(const struct invocation *invocation, const struct leaks *leaks)
{
    const struct leak_finding *finding = leaks->findings->len ? finding_at(leaks, 0) : NULL;
    /* Other findings, and the note on growth outside the heap, already say what to do. */
    bool is_steady = leaks->pid && !finding && !leaks->outside_bytes;
    if (leaks->significant)
        suggest_about_holder(invocation, leak_at(leaks, 0));
    else if (finding && finding->kind == FINDING_FRAGMENTATION)
        say("Next: `memprof maps %d` says how much could be given back.", finding->pid);
    else if (is_steady && leaks->duration < SECONDS(300))
        say("Next: `memprof leaks %d --duration 10m` finds a slower leak.", leaks->pid);
    else if (is_steady)
        say("Next: `memprof heap %d` says why the process is as large as it is.", leaks->pid);
}

static struct error *find_leaks(struct invocation *invocation)
{
    struct leaks_view view;
    TRY(parse_view(invocation, &view));
    SCOPED(leaks) leaks = NULL;
    g_autoptr(GPtrArray) warnings = sentences_create();
    SCOPED(error) cut_short = NULL;
    if (invocation->operand_count == 2)
        TRY(compare_dumps(invocation, &leaks, warnings));
    else if (is_number(invocation->operands[0]))
        cut_short = check_process(invocation, &leaks, warnings);
    else
        return error_of_kind(ERROR_USAGE, "leaks needs a process id or two dumps, not '%s' alone",
                             invocation->operands[0]);
    if (!leaks)
        return g_steal_pointer(&cut_short);
    view.leaks = leaks;
    view.warnings = warnings;
    struct output output;
    TRY(output_open(invocation, view.format, &output));
    TRY(output_close(&output, leaks_write(&view, output.file)));
    say_warnings(warnings);
    if (cut_short)
        return g_steal_pointer(&cut_short);
    if (option_text(invocation, "fail") && (leaks->significant || leaks->findings->len))
        invocation->exit_status = EXIT_LIMIT_PASSED;
    /* With --fail, the verdict is the last thing in a script's log. */
    if (view.format == FORMAT_TEXT && !option_text(invocation, "fail"))
        suggest_next(invocation, leaks);
    else if (view.format == FORMAT_HTML && output.path)
        say("Next: open %s in a browser.", output.path);
    return NULL;
}

static const struct command_option leaks_options[] = {
    {.name = "duration", .value = "T", .help = "how long to wait: 30s, 5m, 1h (default 60s)"},
    {.name = "children", .help = "on a master, examine every worker, not only the two largest"},
    {.name = "fail", .help = "exit with 3 if a holder is growing or there is a finding"},
    OPTION_DOCUMENT_FORMAT,
    OPTION_TOP("show N holders (default: 10 as text, otherwise all)"),
    {.name = "all", .help = "also show the holders that grew only slightly"},
    OPTION_SHOW_KEYS,
    {.name = "max-memory",
     .value = "SIZE",
     .help = "the most that attaching adds to the process (default 256M)"},
    OPTION_OUTPUT("write to a file"),
    {.group = snapshot_command_options},
    {0},
};

const struct command leaks_command = {
    .name = "leaks",
    .summary = "say what grows, who holds it, and which line adds to it",
    .usage = "PID|BEFORE AFTER [OPTIONS]",
    .description =
        "Watches a process for a while, and names each constant, variable or key whose contents "
        "keep growing, with its rate and the line that adds to it. Caches that level off are "
        "listed apart, and growth that no holder explains is given with its cause. On a master it "
        "examines the two largest workers too. It attaches if need be, and leaves the process as "
        "it found it. Ctrl-C or SIGTERM ends the wait early. It also compares two heap dumps, from "
        "`memprof dump` or ObjectSpace.dump_all; - is the standard input.",
    .options = leaks_options,
    .min_operands = 1,
    .needs = "a process id or two dumps",
    .max_operands = 2,
    .operands = {COMPLETE_PID | COMPLETE_FILE, COMPLETE_FILE},
    .run = find_leaks,
};
