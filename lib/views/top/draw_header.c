/* The lines about the whole process, each with a small chart of its recent past. */
#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/escape.h"
#include "views/report/formats/text_parts.h"
#include "views/top/draw.h"
#include "views/top/screen.h"

#define CHART_COLUMN 60
#define MIN_CHART_WIDTH 8
#define MAX_WARNING_ROWS 4
#define RECENT_READINGS (GROWTH_READINGS - 1)
/* On a lower screen, the rows matter more than the lines about the process. */
#define MIN_HEIGHT_FOR_TOTALS 15

typedef double chart_value(const struct history *history, guint age);

static enum report_sort bytes_or(const struct history *history, enum report_sort bytes,
                                 enum report_sort objects)
{
    return history->ever_known[bytes] ? bytes : objects;
}

static double rate_at(const struct history *history, guint age)
{
    const struct history_point *point = history_point(history, age);
    return history->ever_known[SORT_ALLOCATED_BYTES] ? point->byte_rate : point->rate;
}

static double figure_at(const struct history *history, guint age, enum report_sort figure)
{
    return history->totals.known[figure] ? (double)history_point(history, age)->counts[figure]
                                         : NAN;
}

static double retained_at(const struct history *history, guint age)
{
    return figure_at(history, age, bytes_or(history, SORT_BYTES, SORT_RETAINED));
}

static double survivors_at(const struct history *history, guint age)
{
    return figure_at(history, age, bytes_or(history, SORT_SURVIVOR_BYTES, SORT_SURVIVORS));
}

static double rss_at(const struct history *history, guint age)
{
    uint64_t bytes = history_point(history, age)->rss_bytes;
    return bytes ? (double)bytes : NAN;
}

static double gc_share_at(const struct history *history, guint age)
{
    const struct history_point *now = history_point(history, age);
    const struct history_point *before = history_point(history, age + 1);
    if (!history->has_gc || now->at <= before->at || now->gc_time < before->gc_time)
        return NAN;
    return (double)(now->gc_time - before->gc_time) / (double)(now->at - before->at);
}

/* The scale starts at zero, so that noise does not look like change. */
static void draw_chart(const struct history *history, int row, chart_value *value_at)
{
    static const char *const blocks[] = {"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    static const char *const signs[] = {"_", ".", ".", "-", "-", "=", "=", "#"};
    int width = screen_width() - MAX(CHART_COLUMN, screen_column() + 1);
    if (width < MIN_CHART_WIDTH)
        return;
    guint count = MIN((guint)width, history->points->len);
    double highest = 0;
    for (guint age = 0; age < count; age++)
        highest = MAX(value_at(history, age), highest);
    for (guint age = 0; age < count; age++) {
        double value = value_at(history, age);
        if (isnan(value))
            continue;
        int level = highest > 0 ? (int)(value / highest * (G_N_ELEMENTS(blocks) - 0.01)) : 0;
        screen_move(row, screen_width() - 1 - (int)age);
        screen_put(STYLE_DIM, (screen_has_unicode() ? blocks : signs)[level]);
    }
}

static void start_line(int row, const char *lead)
{
    screen_move(row, 0);
    screen_print(STYLE_HEADING, "%-11s", lead);
}

static void draw_process(const struct view *view)
{
    const struct feed *feed = view->feed;
    const GPtrArray *processes = feed->history->profile->processes;
    const struct process_profile *first = processes->pdata[0];
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_printf(line, "%" PRId32 " %s (Ruby %s)", first->pid, process_profile_title(first),
                    first->ruby_version ? first->ruby_version : "");
    if (processes->len > 1)
        g_string_append_printf(line, " and %u more", processes->len - 1);
    g_string_append_printf(line, ", recorded for %s", figure_duration(first->duration).text);
    if (feed->interval != SECONDS(1))
        g_string_append_printf(line, ", read every %s", figure_duration(feed->interval).text);

    static const char *const states[] = {
        [FEED_DETACHED] = " DETACHED ", [FEED_EXITED] = " EXITED "};
    const char *state = feed->state == FEED_LIVE && view->paused ? " PAUSED " : states[feed->state];
    int state_width = state ? text_width(state) : 0;
    g_autofree char *shown = text_for_terminal(line->str);
    start_line(0, "Process");
    screen_put_fitted(STYLE_PLAIN, shown, screen_width() - screen_column() - state_width);
    if (state) {
        screen_put(STYLE_PLAIN, state);
        screen_highlight(0, screen_width() - state_width, state_width);
    }
}

/* Returns false if the latest reading lacks it. */
static bool draw_total(const struct history *history, enum report_sort figure)
{
    const struct totals *totals = &history->totals;
    if (totals->known[figure])
        screen_print(STYLE_PLAIN, "%s%s",
                     figure_measure(figure, totals->counts[figure], totals->sampled).text,
                     measure_kinds[figure].is_bytes ? "" : " objects");
    else
        screen_put(STYLE_DIM, "not counted");
    return totals->known[figure];
}

static void draw_allocated(const struct history *history)
{
    bool estimated = history->totals.sampled;
    const struct history_point *latest = history_point(history, 0);
    enum report_sort figure = bytes_or(history, SORT_ALLOCATED_BYTES, SORT_ALLOCATED);
    if (!draw_total(history, figure) || isnan(latest->rate))
        return;
    if (figure == SORT_ALLOCATED_BYTES)
        screen_print(STYLE_PLAIN, ", %s/s", figure_rate(figure, latest->byte_rate, estimated).text);
    screen_print(STYLE_PLAIN, ", %s objects/s",
                 figure_rate(SORT_ALLOCATED, latest->rate, estimated).text);
}

static void draw_growth(const struct history *history)
{
    if (isnan(history->growth))
        return;
    screen_print(STYLE_PLAIN, ", %s/s over %s",
                 figure_change(history->grown, history->growth, history->totals.sampled).text,
                 figure_duration(history->growth_span).text);
    if (history->growth_has_garbage)
        screen_put(STYLE_WARNING, ", with garbage");
}

static void draw_retained(const struct history *history)
{
    const struct totals *totals = &history->totals;
    if (!draw_total(history, bytes_or(history, SORT_BYTES, SORT_RETAINED)))
        return;
    if (history->grown == SORT_RETAINED)
        draw_growth(history);
    else if (totals->known[SORT_PEAK])
        screen_print(STYLE_PLAIN, ", %s at the peak",
                     figure_size(totals->peak_bytes, totals->sampled).text);
}

static void draw_survivors(const struct history *history)
{
    if (draw_total(history, bytes_or(history, SORT_SURVIVOR_BYTES, SORT_SURVIVORS)))
        draw_growth(history);
}

static void draw_rss(const struct history *history)
{
    const struct history_point *now = history_point(history, 0);
    const struct history_point *before = history_point(history, RECENT_READINGS);
    if (!now->rss_bytes) {
        screen_put(STYLE_DIM, "not measured");
        return;
    }
    screen_print(STYLE_PLAIN, "%s%s", figure_bytes(now->rss_bytes).text,
                 history->profile->processes->len > 1 ? " summed" : "");
    bool fell = now->rss_bytes < before->rss_bytes;
    uint64_t change =
        fell ? before->rss_bytes - now->rss_bytes : now->rss_bytes - before->rss_bytes;
    if (before->rss_bytes && now->at > before->at)
        screen_print(STYLE_PLAIN, ", %c%s in %s", fell ? '-' : '+', figure_bytes(change).text,
                     figure_duration(now->at - before->at).text);
}

static void draw_gc(const struct history *history)
{
    const struct history_point *now = history_point(history, 0);
    const struct history_point *before = history_point(history, RECENT_READINGS);
    if (!history->has_gc) {
        screen_put(STYLE_DIM, "not traced");
        return;
    }
    screen_print(STYLE_PLAIN, "%s run%s, %s major", figure_count(now->gc_runs).text,
                 plural(now->gc_runs), figure_count(now->gc_major_runs).text);
    if (now->at > before->at && now->gc_time >= before->gc_time)
        screen_print(STYLE_PLAIN, ", %s of the last %s",
                     figure_share(now->gc_time - before->gc_time, now->at - before->at).text,
                     figure_duration(now->at - before->at).text);
}

static int draw_warnings(const GPtrArray *warnings, int row)
{
    int end = row + CLAMP(screen_height() / 6, 1, MAX_WARNING_ROWS);
    guint drawn = 0;
    for (; drawn < warnings->len && row < end; drawn++) {
        g_autofree char *sentence = g_strconcat("Warning: ", warnings->pdata[drawn], NULL);
        g_autofree char *shown = text_for_terminal(sentence);
        row = draw_paragraph(row, end, STYLE_WARNING, shown);
    }
    if (drawn < warnings->len) {
        screen_move(row++, 0);
        screen_print(STYLE_WARNING, "%u more, shown when you quit", warnings->len - drawn);
    }
    return row;
}

int draw_header(const struct view *view)
{
    static const struct {
        const char *lead;
        void (*draw)(const struct history *history);
        chart_value *chart;
    } totals[] = {
        {"Allocated", draw_allocated, rate_at},
        {"Retained", draw_retained, retained_at},
        {"Survivors", draw_survivors, survivors_at},
        {"RSS", draw_rss, rss_at},
        {"GC", draw_gc, gc_share_at},
    };
    draw_process(view);
    int row = 1;
    if (screen_height() < MIN_HEIGHT_FOR_TOTALS)
        return draw_warnings(view->feed->warnings, row);
    for (size_t i = 0; i < G_N_ELEMENTS(totals); i++, row++) {
        start_line(row, totals[i].lead);
        totals[i].draw(view->feed->history);
        draw_chart(view->feed->history, row, totals[i].chart);
    }
    return draw_warnings(view->feed->warnings, row) + 1;
}
