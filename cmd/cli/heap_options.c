#include "cli/heap_options.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cli/messages.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "heap/dump.h"
#include "profile/profile_file.h"
#include "render/figures.h"

static void say_paused(pid_t pid, uint64_t duration)
{
    say("Memory was short, so process %d was stopped for %s while its heap was read.", pid,
        figure_duration(duration).text);
}

struct snapshot_options snapshot_options_of(const struct invocation *invocation)
{
    return (struct snapshot_options){.strings = option_text(invocation, "strings"),
                                     .ignore_seccomp = option_text(invocation, "ignore-seccomp"),
                                     .may_pause = option_text(invocation, "pause"),
                                     .paused = say_paused,
                                     .progress = progress_show};
}

struct error *snapshot_of_operand(const char *operand, const struct snapshot_options *options,
                                  struct snapshot **snapshot, GPtrArray *warnings)
{
    pid_t pid;
    SCOPED(process) process = NULL;
    TRY(parse_pid(operand, &pid));
    TRY(process_open(pid, &process));
    TRY(snapshot_take(process, options, snapshot));
    snapshot_add_warnings(*snapshot, warnings);
    return NULL;
}

struct error *heap_of_dump(const struct invocation *invocation, const char *path,
                           struct heap **heap, GPtrArray *warnings)
{
    if (!g_str_equal(path, "-") && profile_is_at(path))
        return error_create("%s is a profile, which `memprof report` reads; `memprof dump PID -o "
                            "FILE` makes a heap dump",
                            path);
    struct dump_reading reading = {.all_keys = option_text(invocation, "strings"),
                                   .progress = progress_show,
                                   .warnings = warnings};
    return dump_read(path, &reading, heap);
}

struct error *check_output_is_no_operand(const struct invocation *invocation)
{
    const char *path = option_text(invocation, "output");
    struct stat output;
    if (!path || stat(path, &output) != 0 || !S_ISREG(output.st_mode))
        return NULL;
    for (char **operand = invocation->operands; *operand; operand++) {
        struct stat input;
        int failed =
            g_str_equal(*operand, "-") ? fstat(STDIN_FILENO, &input) : stat(*operand, &input);
        if (!failed && input.st_dev == output.st_dev && input.st_ino == output.st_ino)
            return error_create("the report would overwrite the dump %s; choose another file",
                                path);
    }
    return NULL;
}
