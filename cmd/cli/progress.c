#include "cli/progress.h"

#include "base/clock.h"
#include "base/escape.h"
#include "render/terminal.h"

#define QUIET_AT_FIRST MILLISECONDS(300)
#define REDRAW_EVERY MILLISECONDS(100)

static uint64_t started_at, due_at;
static int drawn_width;

static void draw(const char *text)
{
    int width = text_width(text);
    fprintf(stderr, "\r%s%*s%s", text, MAX(drawn_width - width, 0), "", *text ? "" : "\r");
    drawn_width = width;
}

void progress_show(const char *what, uint64_t done, uint64_t total)
{
    uint64_t now = clock_monotonic();
    if (!started_at) {
        started_at = now;
        due_at = now + QUIET_AT_FIRST;
    }
    if (now < due_at)
        return;
    due_at = now + REDRAW_EVERY;
    struct terminal terminal = terminal_of(stderr);
    if (!terminal.width)
        return;

    g_autofree char *shown = text_for_terminal(what);
    g_autofree char *line =
        total ? g_strdup_printf("%s: %.0f%%", shown, 100 * (double)MIN(done, total) / (double)total)
              : g_strdup_printf("%s: %u s", shown, (unsigned)((now - started_at) / SECONDS(1)));
    g_autofree char *fitted = text_fit(line, terminal.width - 1);
    draw(fitted);
}

void progress_clear(void)
{
    if (drawn_width)
        draw("");
    started_at = 0;
}
