#include "watch/watch.h"

#include <limits.h>

#include "base/escape.h"
#include "cli/attach_options.h"
#include "cli/heap_options.h"
#include "cli/options.h"
#include "process/room.h"
#include "render/figures.h"

#define DEFAULT_KEEP MEBIBYTES(500)

static void print_event(const char *sentence)
{
    g_autofree char *line = text_for_terminal(sentence);
    printf("%s %s\n", figure_date(clock_unix()).text, line);
    /* The incidents matter more than a reader that has gone, or a full log. */
    if (fflush(stdout) != 0)
        clearerr(stdout);
}

static struct error *parse_threshold(const char *text, struct watch_options *options)
{
    if (!text)
        return NULL;
    g_autofree char *number = g_strndup(text, strlen(text) - g_str_has_suffix(text, "%"));
    guint64 percent = 0;
    /* A bare 70 was meant as a share, and no Ruby is smaller than a mebibyte. */
    bool is_valid = g_str_has_suffix(text, "%")
                        ? g_ascii_string_to_unsigned(number, 10, 1, 100, &percent, NULL)
                        : parse_size(text, &options->threshold_bytes) &&
                              options->threshold_bytes >= MEBIBYTES(1);
    options->threshold_percent = (unsigned)percent;
    if (is_valid)
        return NULL;
    return error_of_kind(ERROR_USAGE,
                         "--snapshot-at takes a share of the memory limit such as 70%%, or an RSS "
                         "such as 800M, not '%s'",
                         text);
}

static struct error *parse_pids(const struct invocation *invocation, GArray *pids)
{
    if (!invocation->operand_count == !option_text(invocation, "all"))
        return error_of_kind(ERROR_USAGE, "watch needs either process ids or --all");
    for (int i = 0; i < invocation->operand_count; i++) {
        pid_t pid;
        TRY(parse_pid(invocation->operands[i], &pid));
        pid = process_of_thread(pid);
        g_array_append_val(pids, pid);
    }
    return NULL;
}

static struct error *watch(struct invocation *invocation)
{
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    struct attach_request request;
    TRY(parse_pids(invocation, pids));
    TRY(attach_options_parse(invocation, &request));
    const char *given = option_text(invocation, "dir");
    g_autofree char *state = store_folder();
    g_autofree char *folder =
        given ? g_canonicalize_filename(given, NULL) : g_build_filename(state, "incidents", NULL);
    struct watch_options options = {.pids = pids,
                                    .folder = folder,
                                    .keep_bytes = DEFAULT_KEEP,
                                    .max_memory = request.options.max_memory,
                                    .listen = option_text(invocation, "listen"),
                                    .snapshot = snapshot_options_of(invocation),
                                    .event = print_event};
    options.snapshot.progress = NULL;
    TRY(option_size(invocation, "keep", &options.keep_bytes));
    TRY(parse_threshold(option_text(invocation, "snapshot-at"), &options));
    return watch_run(&options);
}

static const struct command_option watch_options[] = {
    {.name = "all",
     .help = "watch every Ruby on the machine, in containers too, present and future"},
    {.name = "dir",
     .value = "DIR",
     .help = "where incidents go (default: `incidents` in the state folder)",
     .completion = COMPLETE_FILE},
    {.name = "keep",
     .value = "SIZE",
     .help = "remove the oldest incidents beyond this size (default 500M)"},
    {.name = "snapshot-at",
     .value = "N%|SIZE",
     .help = "analyse a process at this share of its memory limit, or at this RSS (default: 70%, "
             "or less if a snapshot would not fit then)"},
    {.name = "listen",
     .value = "ADDRESS:PORT",
     .help = "serve Prometheus metrics and pprof profiles; a port alone means loopback"},
    {.name = "max-memory",
     .value = "SIZE",
     .help = "the most that memprof adds to a process (default 256M)"},
    {.group = snapshot_command_options},
    {0},
};

const struct command watch_command = {
    .name = "watch",
    .summary = "stay on, and write up each leak, spike and OOM kill",
    .usage = "PID...|--all [OPTIONS]",
    .description =
        "Records the processes and their workers by cheap sampling, for as long as it runs. When "
        "one keeps growing or nears its memory limit, it runs the analysis of `memprof leaks`. "
        "Each leak, spike and death becomes a folder with a page that says what happened, the "
        "holder, the line and the job or endpoint. It prints one line an event. Ctrl-C or SIGTERM "
        "detaches everything.",
    .options = watch_options,
    .max_operands = INT_MAX,
    .operands = {COMPLETE_PID},
    .run = watch,
};
