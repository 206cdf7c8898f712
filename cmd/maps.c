#include "base/log.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "recording/live.h"
#include "views/maps/views.h"
#include "views/report/formats/structured_parts.h"

/* Fiddle and FFI give addresses in decimal. A number is never mapped both as hex and as decimal. */
static uint64_t choose_base(const struct address_space *space, const char *text, uint64_t as_hex)
{
    uint64_t as_decimal = is_number(text) ? g_ascii_strtoull(text, NULL, 10) : as_hex;
    return !address_space_region(space, as_hex) && address_space_region(space, as_decimal)
               ? as_decimal
               : as_hex;
}

static struct error *emit_document(struct address_space *space, struct space_view view,
                                   const struct address_facts *facts, const struct cluster *cluster,
                                   enum report_format format)
{
    g_autofree char *command = process_command(space->process->pid);
    struct emitter *emitter = emitter_create(format, stdout);
    emit_map_begin(emitter, NULL);
    emit_preamble(emitter, false, space->warnings);
    emit_row_begin(emitter, "process");
    emit_int(emitter, "pid", space->process->pid);
    emit_string(emitter, "command", command);
    emit_string(emitter, "ruby", space->vm->version);
    emit_map_end(emitter);
    if (facts)
        address_emit(facts, emitter);
    else
        space_emit(space, view, emitter);
    if (cluster)
        cluster_emit(cluster, emitter);
    emit_map_end(emitter);
    return emitter_finish(emitter);
}

/*
 * Memory in malloc and the transient heap may be objects' contents, so it is not foreign. Nor is
 * other memory when it includes a malloc that could not be read.
 */
static bool is_mostly_foreign(const struct address_space *space)
{
    return space->malloc.allocator &&
           space->by_kind[KIND_OTHER].resident - space->transient_heap >
               MAX(space->by_kind[KIND_RUBY_HEAP].resident, space->by_kind[KIND_MALLOC].resident);
}

static bool is_attached(struct process *process)
{
    SCOPED(live) live = NULL;
    return log_if_error(live_find(process, &live), "looking for a recording") && live &&
           live_state(live) == LIVE_RECORDING;
}

static pid_t largest_member(const struct cluster *cluster)
{
    const struct cluster_member *members = (const void *)cluster->members->data, *largest = members;
    for (guint i = 1; i < cluster->members->len; i++)
        if (members[i].total.private > largest->total.private)
            largest = &members[i];
    return largest->pid;
}

static void suggest_next(const struct address_space *space, const struct cluster *cluster)
{
    pid_t pid = space->process->pid;
    g_autoptr(GPtrArray) findings = space_findings(space);
    /* These come with their own advice. */
    if (findings->len || (cluster && cluster_grew_after_fork(cluster)))
        return;
    if (is_mostly_foreign(space) && !is_attached(space->process))
        say("Next: `memprof attach %d --native` finds who calls malloc and mmap.", pid);
    else
        say("Next: `memprof leaks %d` says what grows, and `memprof heap %d` who holds the most.",
            pid, cluster ? largest_member(cluster) : pid);
}

static struct error *maps(struct invocation *invocation)
{
    pid_t pid;
    uint64_t address = 0;
    enum report_format format;
    const char *address_text = invocation->operands[1];
    TRY(parse_pid(invocation->operands[0], &pid));
    TRY(option_data_format(invocation, &format));
    struct space_view view = {.protections = option_text(invocation, "protections"),
                              .arenas = option_text(invocation, "arenas"),
                              .regions = option_text(invocation, "regions"),
                              .modules = option_text(invocation, "modules")};
    if (address_text && (view.protections || view.arenas || view.regions || view.modules))
        return error_of_kind(ERROR_USAGE, "--protections, --arenas, --regions and --modules are "
                                          "about the whole process; leave out the address");
    if (address_text && !parse_hex(address_text, &address))
        return error_of_kind(
            ERROR_USAGE, "'%s' is not an address; write it in hexadecimal, as in 0x7f3a5c001000",
            address_text);

    SCOPED(process) process = NULL;
    SCOPED(address_space) space = NULL;
    SCOPED(address_facts) facts = NULL;
    TRY(process_open(pid, &process));
    TRY(address_space_read(process, &space));
    if (address_text)
        TRY(address_describe(space, choose_base(space, address_text, address), &facts));
    SCOPED(cluster) cluster = facts ? NULL : cluster_read(space);

    if (format != FORMAT_TEXT)
        TRY(emit_document(space, view, facts, cluster, format));
    else if (facts)
        address_write_text(space, facts, stdout);
    else
        space_write_text(space, view, stdout);
    if (cluster && format == FORMAT_TEXT)
        cluster_write_text(cluster, stdout);
    TRY(flush_output());
    say_warnings(space->warnings);
    if (facts && origin_process(facts))
        say_warnings(origin_process(facts)->native.notes);
    if (format == FORMAT_TEXT && !facts)
        suggest_next(space, cluster);
    else if (format == FORMAT_TEXT && facts->slot_is_live)
        say("Next: `memprof why %d %s` says what keeps it alive.", pid,
            figure_address(facts->slot).text);
    return NULL;
}

static const struct command_option maps_options[] = {
    OPTION_DATA_FORMAT,
    {.name = "protections", .help = "add totals by protection"},
    {.name = "arenas", .help = "add each arena of malloc"},
    {.name = "regions", .help = "add every region"},
    {.name = "modules", .help = "add every module, with its address, build id and symbols"},
    {0},
};

const struct command maps_command = {
    .name = "maps",
    .summary = "say where a process's memory is, or what an address is",
    .usage = "PID [ADDRESS] [OPTIONS]",
    .description =
        "Sorts the process's memory into the Ruby heap, malloc, images, mapped files, stacks and "
        "JIT code, and says how much of the first two is in use. On a master it compares the "
        "workers. With an address, it names the "
        "function, thread, object or block there. It needs no attach and changes nothing. It stops "
        "no thread, except for a moment the one whose calls it has to show.",
    .options = maps_options,
    .min_operands = 1,
    .max_operands = 2,
    .operands = {COMPLETE_PID},
    .run = maps,
};
