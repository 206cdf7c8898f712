#include "base/sentences.h"
#include "cli/heap_options.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "cli/output.h"
#include "views/heap/wording.h"

/* Waste is charged to the deepest holder that has a row, so the tree has more than a view shows. */
#define MIN_CHILDREN 100
#define MAX_DEPTH 1000

static struct error *parse_view(const struct invocation *invocation, struct heap_view *view)
{
    uint64_t depth = 0;
    TRY(option_document_format(invocation, &view->format));
    TRY(option_top(invocation, &view->top));
    TRY(option_count(invocation, "depth", MAX_DEPTH, &depth));
    view->depth = depth;
    TRY(check_output_is_no_operand(invocation));
    return output_check(invocation, view->format);
}

static struct error *load_holdings(const struct invocation *invocation, size_t max_children,
                                   GPtrArray *warnings, struct holdings **holdings)
{
    const char *source = invocation->operands[0];
    if (is_number(source)) {
        pid_t pid;
        SCOPED(process) process = NULL;
        TRY(parse_pid(source, &pid));
        TRY(process_open(pid, &process));
        return holdings_of_process(process, snapshot_options_of(invocation), max_children, warnings,
                                   holdings);
    }
    struct dump_reading reading = dump_reading_of(invocation, warnings);
    reading.digests = true;
    struct heap *heap = NULL;
    TRY(heap_of_dump(source, reading, &heap));
    *holdings = holdings_of_dump(heap, max_children, warnings);
    return NULL;
}

static void suggest_next(const struct heap_view *view)
{
    const struct tree_row *holder = holder_in_answer(view->holdings);
    g_autofree char *name = holder ? shell_word(holder->name) : NULL;
    /* For a holder with one path, `why` would only repeat its row. */
    if (holder && holder->shared_with->len)
        say("Next: `memprof why %s %s` shows every path to that holder.", view->source, name);
    else
        say("Next: `memprof heap %s --format html -o heap.html` shows the whole tree.",
            view->source);
}

static struct error *explain_heap(struct invocation *invocation)
{
    g_autoptr(GPtrArray) warnings = sentences_create();
    g_autofree char *source = shell_word(invocation->operands[0]);
    struct heap_view view = {.source = source, .warnings = warnings};
    TRY(parse_view(invocation, &view));
    SCOPED(holdings) holdings = NULL;
    TRY(load_holdings(invocation, MAX(view.top, MIN_CHILDREN), warnings, &holdings));
    view.holdings = holdings;

    struct output output;
    TRY(output_open(invocation, view.format, &output));
    TRY(output_close(&output, heap_view_write(&view, output.file)));
    say_warnings(warnings);
    if (view.format == FORMAT_TEXT && can_read_again(invocation->operands[0]))
        suggest_next(&view);
    else if (view.format == FORMAT_HTML && output.path)
        say("Next: open %s in a browser.", output.path);
    return NULL;
}

static const struct command_option heap_options[] = {
    OPTION_DOCUMENT_FORMAT,
    OPTION_TOP("show N rows of each list, and N holders under each (default: 10 as text)"),
    {.name = "depth",
     .value = "N",
     .help = "show N levels of holders (default as text: those with 2% of the heap)"},
    OPTION_SHOW_KEYS,
    OPTION_OUTPUT("write to a file"),
    {.group = snapshot_command_options},
    {0},
};

const struct command heap_command = {
    .name = "heap",
    .summary = "say why a process is as large as it is now",
    .usage = "PID|DUMP [OPTIONS]",
    .description =
        "Divides the RSS into live objects, code, garbage, free space and native memory, and says "
        "what to do about the largest. Then it shows the constants and variables that retain the "
        "most, as a dominator tree, the totals by class, and duplicate strings and spare capacity. "
        "It takes one snapshot, and needs no attach and no wait. A dump can be from `memprof dump` "
        "or ObjectSpace.dump_all, and - is the standard input.",
    .options = heap_options,
    .min_operands = 1,
    .needs = "a process id or a dump",
    .max_operands = 1,
    .operands = {COMPLETE_PID | COMPLETE_FILE},
    .run = explain_heap,
};
