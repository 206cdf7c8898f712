#include "heap/dump.h"
#include "base/file.h"
#include "base/sentences.h"
#include "cli/heap_options.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/progress.h"
#include "render/figures.h"

struct job {
    const struct heap *heap;
    struct dump_options options;
    uint64_t written;
};

static void write_dump(FILE *out, void *context)
{
    struct job *job = context;
    job->written = dump_write(job->heap, &job->options, out);
}

static struct error *check_attached(const char *operand)
{
    pid_t pid;
    SCOPED(process) process = NULL;
    SCOPED(live) live = NULL;
    TRY(parse_pid(operand, &pid));
    TRY(process_open(pid, &process));
    TRY(live_find(process, &live));
    if (live && live_state(live) == LIVE_RECORDING)
        return NULL;
    return error_create("--new keeps the objects that were allocated while attached, and process "
                        "%d is not attached; run `memprof attach %d` first",
                        pid, pid);
}

static struct error *check_destination(const struct invocation *invocation, const char *path)
{
    if (!path)
        return error_of_kind(ERROR_USAGE, "dump needs -o FILE, or -o - for the standard output");
    TRY(output_check(invocation, FORMAT_JSON));
    return g_str_equal(path, "-") ? NULL : file_check_replaceable(path);
}

static struct error *dump(struct invocation *invocation)
{
    const char *path = option_text(invocation, "output");
    struct job job = {.options.only_recorded = option_text(invocation, "new")};
    TRY(check_destination(invocation, path));
    if (job.options.only_recorded)
        TRY(check_attached(invocation->operands[0]));
    struct snapshot_options options = snapshot_options_of(invocation);
    options.details = true;
    SCOPED(snapshot) snapshot = NULL;
    g_autoptr(GPtrArray) warnings = sentences_create();
    TRY(snapshot_of_operand(invocation->operands[0], &options, &snapshot, warnings));
    if (snapshot->sample > 1)
        sentences_add(warnings,
                      "with --sample %u, only that share of the new "
                      "objects are known as such",
                      snapshot->sample);
    say_warnings(warnings);

    job.heap = snapshot->heap;
    if (g_str_equal(path, "-")) {
        progress_clear();
        write_dump(stdout, &job);
        return flush_output();
    }
    job.options.progress = progress_show;
    TRY(file_replace_with(path, write_dump, &job));
    g_autofree char *file = shell_file(path);
    say("Wrote %s object%s to %s. The process was paused for %s.", figure_count(job.written).text,
        plural(job.written), path, figure_duration(snapshot->pause).text);
    if (job.options.only_recorded)
        say("Next: `memprof heap %s` says who holds the most, since this dump lacks the older "
            "holders.",
            invocation->operands[0]);
    else
        say("Next: `memprof heap %s` says who holds the most. With a later dump, `memprof leaks %s "
            "LATER` says what grew.",
            file, file);
    return NULL;
}

static const struct command_option dump_options[] = {
    {.name = "new", .help = "only the objects allocated while attached"},
    {.name = "strings", .help = "include the contents of strings and symbols, and every hash key"},
    OPTION_OUTPUT("where to write it; - is the standard output"),
    {.group = snapshot_command_options},
    {0},
};

const struct command dump_command = {
    .name = "dump",
    .summary = "write the heap as ObjectSpace.dump_all does",
    .usage = "PID -o FILE [OPTIONS]",
    .description =
        "Writes every object that a full GC would keep, one JSON object a line, from a short-lived "
        "copy of the process. The process need not be attached; if it is, the objects allocated "
        "since have their file and line. Only you can read the file.",
    .options = dump_options,
    .min_operands = 1,
    .max_operands = 1,
    .operands = {COMPLETE_PID},
    .run = dump,
};
