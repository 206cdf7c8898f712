#include <fcntl.h>
#include <sys/stat.h>

#include "messages.h"
#include "options.h"
#include "profile/profile_file.h"
#include "recording/reading.h"

static struct error *parse_options(const struct invocation *invocation,
                                   struct report_options *options)
{
    static const char *const formats[] = {[FORMAT_TEXT] = "text",
                                          [FORMAT_YAML] = "yaml",
                                          [FORMAT_JSON] = "json",
                                          [FORMAT_STATS] = "stats",
                                          NULL};
    static const char *const groupings[] = {[BY_SITE] = "site",
                                            [BY_CLASS] = "class",
                                            [BY_FILE] = "file",
                                            [BY_GEM] = "gem",
                                            [BY_APP] = "app",
                                            [BY_STACK] = "stack",
                                            NULL};
    static const char *const orders[] = {
        [SORT_ALLOCATED] = "allocated", [SORT_RETAINED] = "retained", [SORT_BYTES] = "bytes", NULL};
    int format = FORMAT_TEXT;
    int by = BY_SITE;
    int sort = SORT_ALLOCATED;
    uint64_t top = 0;
    TRY(option_choice(invocation, "format", formats, &format));
    TRY(option_choice(invocation, "by", groupings, &by));
    TRY(option_choice(invocation, "sort", orders, &sort));
    TRY(option_count(invocation, "top", G_MAXINT32, &top));
    *options = (struct report_options){format, by, sort, top};
    return NULL;
}

static struct error *load(const char *operand, struct profile **profile, GPtrArray *notices)
{
    pid_t pid = 0;
    if (operand && !is_number(operand))
        return profile_load(operand, profile);
    if (operand)
        TRY(parse_pid(operand, &pid));
    /* attach and detach take a thread's id too, and the recording is then its process's. */
    SCOPED(record) record = pid ? store_latest(pid) : NULL;
    return recording_read(pid && !record ? process_of_thread(pid) : pid, profile, notices);
}

static struct error *write_to_file(const struct profile *profile,
                                   const struct report_options *options, const char *path)
{
    struct stat status;
    SCOPED(profile) existing = NULL;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
        succeeded(profile_load(path, &existing)))
        return error_create("%s is a saved profile, and the report would overwrite it; choose "
                            "another file",
                            path);

    SCOPED_FD fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOCTTY, 0600);
    FILE *out = fd < 0 ? NULL : fdopen(fd, "w");
    if (!out)
        return error_from_errno("cannot write %s", path);
    fd_steal(&fd);
    SCOPED(error) error = report_write(profile, options, out);
    bool written = !ferror(out);
    if ((fclose(out) != 0 || !written) && !error)
        return error_from_errno("cannot write %s", path);
    return g_steal_pointer(&error);
}

static struct error *report(struct invocation *invocation)
{
    struct report_options options;
    TRY(parse_options(invocation, &options));
    SCOPED(profile) profile = NULL;
    g_autoptr(GPtrArray) notices = g_ptr_array_new_with_free_func(g_free);
    TRY(load(invocation->operands[0], &profile, notices));
    TRY(report_check(profile, &options));

    const char *output = option_text(invocation, "output");
    if (output && !g_str_equal(output, "-"))
        TRY(write_to_file(profile, &options, output));
    else
        TRY(report_write(profile, &options, stdout));
    TRY(flush_output());
    /* Last, where they are not scrolled away. */
    g_autoptr(GPtrArray) warnings = report_warnings(profile);
    say_warnings(warnings);
    say_warnings(notices);
    return NULL;
}

const struct command report_command = {
    .name = "report",
    .summary = "print a recording, live or ended",
    .usage = "[PID|FILE] [OPTIONS]",
    .help =
        "Prints what was allocated where, and how much of it is still alive. With no argument,\n"
        "it prints your latest recording. It stops no thread.\n"
        "\n"
        "  --format F          text (default), yaml, json, or stats: `COUNT file:line:Class`\n"
        "                      for the retained objects\n"
        "  --by G              site (default), class, file, gem, stack, or app: the first\n"
        "                      frame outside gems and the standard library\n"
        "  --sort S            allocated (default), retained or bytes\n"
        "  --top N             show N rows (default: 30 as text, otherwise all)\n"
        "  -o, --output FILE   write to a file\n",
    .options = (const struct option[]){{"format", required_argument, NULL, 0},
                                       {"by", required_argument, NULL, 0},
                                       {"sort", required_argument, NULL, 0},
                                       {"top", required_argument, NULL, 0},
                                       {"output", required_argument, NULL, 'o'},
                                       {0}},
    .most_operands = 1,
    .run = report,
};
