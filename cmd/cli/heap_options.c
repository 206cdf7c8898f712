#include "cli/heap_options.h"

#include <sys/stat.h>
#include <unistd.h>

#include "cli/messages.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "profile/profile_file.h"
#include "render/figures.h"

static void say_paused(pid_t pid, uint64_t duration)
{
    say("Memory was short, so process %d was stopped for %s while its heap was read.", pid,
        figure_duration(duration).text);
}

static const enum report_format formats[] = {FORMAT_TEXT, FORMAT_YAML, FORMAT_JSON, FORMAT_HTML};

const char *const *document_format_names(void)
{
    static const char *names[G_N_ELEMENTS(formats) + 1];
    for (size_t i = 0; i < G_N_ELEMENTS(formats); i++)
        names[i] = report_formats[formats[i]].name;
    return names;
}

struct error *option_document_format(const struct invocation *invocation,
                                     enum report_format *format)
{
    int index = 0;
    TRY(option_choice(invocation, "format", &index));
    *format = formats[index];
    return NULL;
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

struct dump_reading dump_reading_of(const struct invocation *invocation, GPtrArray *warnings)
{
    return (struct dump_reading){.all_keys = option_text(invocation, "strings"),
                                 .progress = progress_show,
                                 .warnings = warnings};
}

struct error *heap_of_dump(const char *path, struct dump_reading reading, struct heap **heap)
{
    if (!g_str_equal(path, "-") && profile_is_at(path))
        return error_create("%s is a profile, which `memprof report` reads; `memprof dump PID -o "
                            "FILE` makes a heap dump",
                            path);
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
