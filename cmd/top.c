#include <termios.h>

#include "base/clock.h"
#include "base/log.h"
#include "cli/attach_options.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "cli/own_room.h"
#include "cli/report_options.h"
#include "process/room_guard.h"
#include "views/top/draw.h"
#include "views/top/screen.h"

#define MIN_INTERVAL MILLISECONDS(100)
/* The least time between readings, so that keys work even if a reading outlasts the interval. */
#define MIN_REST MILLISECONDS(20)

struct settings {
    uint64_t interval;
    int by;
    int order;
    struct attach_request request;
};

static const char *const groupings[] = {
    [BY_SITE] = "site", [BY_CLASS] = "class", [BY_FILE] = "file",
    [BY_GEM] = "gem",   [BY_APP] = "app",     NULL};
static const char *const orders[] = {
    [MEASURE_RETAINED_BYTES] = "bytes",
    [MEASURE_RETAINED] = "retained",
    [MEASURE_SURVIVOR_BYTES] = "survivor-bytes",
    [MEASURE_SURVIVORS] = "survivors",
    [MEASURE_GROWTH] = "growth",
    [MEASURE_PEAK] = "peak",
    [MEASURE_BYTE_RATE] = "byte-rate",
    [MEASURE_RATE] = "rate",
    [MEASURE_ALLOCATED_BYTES] = "allocated-bytes",
    [MEASURE_ALLOCATED] = "allocated",
    NULL,
};

/* These apply only if top starts the recording. */
static const struct command_option own_recording_options[] = {
    {.group = recording_option_group},
    OPTION_OUTPUT("save the profile here (default: not saved)"),
    {.group = override_options},
    {0},
};

static struct error *parse_settings(const struct invocation *invocation, struct settings *settings)
{
    *settings = (struct settings){.by = BY_SITE, .order = MEASURE_RETAINED_BYTES};
    TRY(option_choice(invocation, "by", &settings->by));
    TRY(option_choice(invocation, "sort", &settings->order));
    TRY(option_duration(invocation, "interval", &settings->interval));
    if (settings->interval && settings->interval < MIN_INTERVAL)
        return error_of_kind(ERROR_USAGE, "--interval takes 100ms or more, not '%s'",
                             option_text(invocation, "interval"));
    return attach_options_parse(invocation, &settings->request);
}

static struct error *refuse_recording_options(const struct invocation *invocation, pid_t pid)
{
    g_autoptr(GPtrArray) options = options_in(own_recording_options);
    for (guint i = 0; i < options->len; i++) {
        const struct command_option *option = options->pdata[i];
        /* --untested-ruby is harmless here, and a script may pass it to every command. */
        if (option_text(invocation, option->name) && !g_str_equal(option->name, "untested-ruby"))
            return error_create("process %d is being recorded already, so --%s would have no "
                                "effect; leave it out, or first run `memprof detach %d`",
                                pid, option->name, pid);
    }
    return NULL;
}

static struct termios terminal_before;

/* In a signal handler, where curses cannot be called. */
static void restore_terminal(void)
{
    /* Plain text, the usual keypad, a visible cursor, and the main screen. */
    static const char reset[] = "\033[m\033[?1l\033>\033[?25h\033[?1049l";
    (void)!write(STDOUT_FILENO, reset, sizeof(reset) - 1);
    tcsetattr(STDIN_FILENO, TCSANOW, &terminal_before);
}

static void interact(struct feed *feed, struct view *view)
{
    for (;;) {
        draw(view);
        bool reading = feed->state == FEED_LIVE && !view->paused;
        int key = screen_await_key(reading ? feed->due : UINT64_MAX);
        room_guard_look_soon();
        if (key != PRESS_NOTHING && !view_press(view, key))
            return;
        /* A key that is held down must not stop the readings. */
        if (reading && !view->paused && clock_monotonic() >= feed->due) {
            feed_read(feed);
            feed->due = MAX(feed->due, clock_monotonic() + MIN_REST);
            view_update(view);
        }
    }
}

static struct error *show(struct feed *feed, struct view *view)
{
    tcgetattr(STDIN_FILENO, &terminal_before);
    TRY(screen_open());
    own_room_on_give_up(restore_terminal);
    interact(feed, view);
    screen_close();
    own_room_on_give_up(NULL);
    return NULL;
}

static void say_outcome(const struct borrowed *borrowed, enum feed_state state)
{
    pid_t pid = borrowed->process->pid;
    if (state == FEED_EXITED)
        say("Process %d has exited, or become another program.", pid);
    else if (state == FEED_DETACHED)
        say("The recording of process %d was ended elsewhere.", pid);
    else if (borrowed->started_here)
        say("Detached from process %d.", pid);
    else
        say("Process %d is still being recorded; `memprof detach %d` stops that.", pid, pid);

    if (borrowed->saved) {
        g_autofree char *file = shell_file(borrowed->saved);
        say("The profile is saved in %s", borrowed->saved);
        say("Next: `memprof report %s`.", file);
    } else if (state != FEED_EXITED) {
        say("Next: `memprof leaks %d` says what grows, and who holds it.", pid);
    }
}

static struct error *top(struct invocation *invocation)
{
    pid_t pid;
    struct settings settings;
    TRY(parse_pid(invocation->operands[0], &pid));
    TRY(parse_settings(invocation, &settings));
    TRY(screen_check());

    SCOPED(borrowed) borrowed = NULL;
    TRY(recording_borrow(pid, &settings.request, &borrowed));
    if (!borrowed->started_here)
        TRY(refuse_recording_options(invocation, borrowed->process->pid));
    SCOPED(feed) feed = NULL;
    TRY(feed_create(borrowed, settings.interval, &feed));
    SCOPED(view) view = view_create(feed, settings.by, settings.order);
    /* Log lines would garble the screen, so on a terminal they come afterwards. */
    bool defers_log = isatty(STDERR_FILENO);
    if (defers_log)
        log_defer();
    struct error *error = show(feed, view);
    if (defers_log)
        log_resume();
    TRY(error);

    /* Detaching comes first, since printing can block. */
    enum feed_state state = feed_current_state(feed);
    error = borrowed_end(borrowed, feed->warnings);
    say_warnings(feed->warnings);
    if (!error)
        say_outcome(borrowed, state);
    return error;
}

static const struct command_option top_options[] = {
    {.name = "by", .value = "G", .help = GROUPING_HELP, .choices = groupings},
    {.name = "sort",
     .value = "S",
     .help = "{choices}; bytes are those retained",
     .choices = orders},
    {.name = "interval",
     .value = "T",
     .help = "the time between readings (default 1s; more for a large heap)"},
    {.group = own_recording_options},
    {0},
};

const struct command top_command = {
    .name = "top",
    .summary = "watch allocation, growth, RSS and GC live in the terminal",
    .usage = "PID [OPTIONS]",
    .description =
        "Shows what the process is allocating and keeping right now. Keys sort, group, pause and "
        "open a row's stacks; `?` lists them. If the process is not being recorded, top attaches, "
        "and detaches however it ends. The options from --sample on apply only then.",
    .options = top_options,
    .min_operands = 1,
    .max_operands = 1,
    .operands = {COMPLETE_PID},
    .run = top,
};
