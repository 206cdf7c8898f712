#include <inttypes.h>

#include "base/sentences.h"
#include "cli/heap_options.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "cli/output.h"
#include "heap/unrooted.h"
#include "render/figures.h"
#include "views/why/why.h"

/* Leaves `address` alone for a name. */
static struct error *parse_subject(const char *subject, uint64_t *address)
{
    if (!g_ascii_isdigit(subject[0]) ||
        (has_hex_prefix(subject) && parse_hex(subject, address) && *address))
        return NULL;
    return error_of_kind(ERROR_USAGE,
                         "'%s' is neither a class nor an address such as 0x7f3a5c001230", subject);
}

static struct error *load_heap(const struct invocation *invocation, struct heap **heap,
                               GPtrArray *warnings)
{
    const char *source = invocation->operands[0];
    if (!is_number(source))
        return heap_of_dump(source, dump_reading_of(invocation, warnings), heap);
    struct snapshot_options options = snapshot_options_of(invocation);
    SCOPED(snapshot) snapshot = NULL;
    TRY(snapshot_of_operand(source, &options, &snapshot, warnings));
    *heap = g_steal_pointer(&snapshot->heap);
    return NULL;
}

/* Several objects get only their shortest paths, so there is more to learn about one of them. */
static void suggest_next(const char *operand, const struct why *why)
{
    g_autofree char *source = shell_word(operand);
    uint64_t example =
        why->paths->len ? g_array_index(why->paths, struct holder_path, 0).address : 0;
    if (example && !why->address && can_read_again(operand))
        say("Next: `memprof why %s 0x%" PRIx64 "` shows every path to one of them.", source,
            example);
}

static struct error *why(struct invocation *invocation)
{
    struct report_options options = {0};
    uint64_t address = 0;
    TRY(option_data_format(invocation, &options.format));
    TRY(option_top(invocation, &options.top));
    TRY(parse_subject(invocation->operands[1], &address));
    bool with_subclasses = option_text(invocation, "subclasses");
    if (address && with_subclasses)
        return error_of_kind(ERROR_USAGE, "--subclasses needs a class, not an address");
    TRY(check_output_is_no_operand(invocation));
    TRY(output_check(invocation, options.format));

    SCOPED(heap) heap = NULL;
    SCOPED(why) why = NULL;
    g_autoptr(GPtrArray) warnings = sentences_create();
    TRY(load_heap(invocation, &heap, warnings));
    struct error *error = address
                              ? why_of_address(heap, address, &why)
                              : why_of_name(heap, invocation->operands[1], with_subclasses, &why);
    if (error) {
        /* The subject may be in the part that a cut dump or an incomplete snapshot lacks. */
        say_warnings(warnings);
        return error;
    }
    if (why->unrooted.objects)
        sentences_add(warnings,
                      "no root reaches %s more instance%s (%s), which "
                      "the figures leave out. " UNROOTED_EXPLANATION,
                      figure_count(why->unrooted.objects).text, plural(why->unrooted.objects),
                      figure_bytes(why->unrooted.bytes).text);
    struct output output;
    TRY(output_open(invocation, options.format, &output));
    TRY(output_close(&output, why_write(why, &options, warnings, output.file)));
    say_warnings(warnings);
    if (options.format == FORMAT_TEXT)
        suggest_next(invocation->operands[0], why);
    return NULL;
}

static const struct command_option why_options[] = {
    {.name = "subclasses", .help = "include instances of subclasses, or of what includes a module"},
    OPTION_DATA_FORMAT,
    OPTION_TOP("show N paths (default: 20 as text, otherwise all)"),
    OPTION_SHOW_KEYS,
    OPTION_OUTPUT("write to a file"),
    {.group = snapshot_command_options},
    {0},
};

const struct command why_command = {
    .name = "why",
    .summary = "show what keeps an object, or a class's instances, alive",
    .usage = "PID|DUMP ADDRESS|CLASS|HOLDER [OPTIONS]",
    .description = "Shows the shortest named paths from a GC root to the object at an address, to "
                   "the instances of a class, or to a holder as `leaks` and `heap` name it, and "
                   "what would be freed with them, by class. The process need not be attached. A "
                   "dump can be from `memprof dump` or ObjectSpace.dump_all, and - is the standard "
                   "input.",
    .options = why_options,
    .min_operands = 2,
    .needs = "a process id or a dump, and an address, a class or a holder",
    .max_operands = 2,
    .operands = {COMPLETE_PID | COMPLETE_FILE},
    .run = why,
};
