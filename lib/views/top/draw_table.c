#include <string.h>

#include "views/report/formats/text_parts.h"
#include "views/top/draw.h"
#include "views/top/screen.h"

#define GAP 2
#define MIN_NAMES_WIDTH 32
#define EXTRA_NAMES_WIDTH 16
#define MAIN_COLUMNS 4
#define VITAL_COLUMNS 3
/* What long names may take from the vital columns, and from the others. */
#define NAMES_WIDTH_BESIDE_VITAL 44
#define MAX_NAMES_WIDTH 56
#define ROWS_MEASURED 50

static const char *const headings[] = {
    [MEASURE_RETAINED_BYTES] = "RETAINED",   [MEASURE_RETAINED] = "#RETAINED",
    [MEASURE_SURVIVOR_BYTES] = "SURVIVORS",  [MEASURE_SURVIVORS] = "#SURVIVORS",
    [MEASURE_GROWTH] = "GROWTH/S",           [MEASURE_PEAK] = "PEAK",
    [MEASURE_BYTE_RATE] = "ALLOC/S",         [MEASURE_RATE] = "#ALLOC/S",
    [MEASURE_ALLOCATED_BYTES] = "ALLOCATED", [MEASURE_ALLOCATED] = "#ALLOCATED",
};

struct layout {
    int widths[MEASURE_COUNT]; /* 0 for a column that has no room */
    int class_width;           /* 0 unless the class has a column beside the place */
};

static const struct trend *trend_at(const struct view *view, int index)
{
    return &g_array_index(view->trends, struct trend, index);
}

static struct figure figure_of(const struct view *view, const struct trend *trend,
                               enum measure measure)
{
    const struct history *history = view->feed->history;
    bool estimated = rows_are_estimates(&history->totals, view->by);
    enum report_sort figure = history_figure_of(history, measure);
    if (!history->totals.known[figure])
        return figure_unknown();
    if (!is_rate(measure))
        return figure_measure(figure, trend->group.counts[figure], estimated);
    return (measure == MEASURE_GROWTH ? figure_change
                                      : figure_rate)(figure, trend_rate(trend, measure), estimated);
}

static int column_width(const struct view *view, enum measure measure, int count)
{
    /* Sizes get a fixed width, so that columns do not come and go as the figures change. */
    bool is_bytes = measure_kinds[history_figure_of(view->feed->history, measure)].is_bytes;
    int width = MAX((int)strlen(headings[measure]), is_bytes ? (int)strlen("+999.9 MiB") : 0);
    for (int i = view->first_trend; i < view->first_trend + count; i++)
        width = MAX(width, (int)strlen(figure_of(view, trend_at(view, i), measure).text));
    return width;
}

/* It goes by the first rows, not those in sight, so that scrolling moves no column. */
static int names_width(const struct view *view)
{
    int width = MIN_NAMES_WIDTH;
    for (int i = 0; i < MIN((int)view->trends->len, ROWS_MEASURED); i++) {
        const struct group *group = &trend_at(view, i)->group;
        g_autofree char *place = place_of_group(group);
        width = MAX(width, (place ? text_width(place) + GAP : 0) +
                               (group->class_name ? text_width(group->class_name->shown) : 0));
    }
    return MIN(width, MAX_NAMES_WIDTH);
}

static struct layout lay_out(const struct view *view, int count)
{
    static const enum measure most_needed_first[MEASURE_COUNT] = {
        MEASURE_RETAINED_BYTES, MEASURE_GROWTH,         MEASURE_BYTE_RATE,       MEASURE_PEAK,
        MEASURE_RATE,           MEASURE_SURVIVOR_BYTES, MEASURE_ALLOCATED_BYTES, MEASURE_RETAINED,
        MEASURE_ALLOCATED,      MEASURE_SURVIVORS};
    const struct history *history = view->feed->history;
    struct layout layout = {0};
    layout.widths[view->order] = column_width(view, view->order, count);
    int room = screen_width() - layout.widths[view->order] - GAP;
    int names = names_width(view);
    for (size_t i = 0; i < MEASURE_COUNT; i++) {
        enum measure measure = most_needed_first[i];
        if (measure == view->order || !history->ever_known[history_figure_of(history, measure)])
            continue;
        int width = column_width(view, measure, count);
        /* The first few matter more than the end of a long path. */
        int kept = i < VITAL_COLUMNS  ? MIN(names, NAMES_WIDTH_BESIDE_VITAL)
                   : i < MAIN_COLUMNS ? names
                                      : MAX(names, MIN_NAMES_WIDTH + EXTRA_NAMES_WIDTH);
        if (room - width - GAP < kept)
            break;
        layout.widths[measure] = width;
        room -= width + GAP;
    }
    if (!grouping_kinds[view->by].has_lines)
        return layout;
    for (int i = view->first_trend; i < view->first_trend + count; i++)
        layout.class_width =
            MAX(layout.class_width, text_width(trend_at(view, i)->group.class_name->shown));
    layout.class_width = MAX(MIN(layout.class_width, room / 3), (int)strlen("CLASS"));
    return layout;
}

static void draw_headings(const struct view *view, const struct layout *layout, int row)
{
    screen_move(row, 0);
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        int column = screen_column(), width = layout->widths[measure];
        if (width)
            screen_print(STYLE_HEADING, "%*s%-*s", width, headings[measure], GAP,
                         measure == view->order ? "*" : "");
        if (measure == view->order)
            screen_highlight(row, column, width + 1);
    }
    if (layout->class_width)
        screen_put_fitted(STYLE_HEADING, "CLASS", layout->class_width + GAP);
    screen_put(STYLE_HEADING, grouping_kinds[view->by].heading);
}

static void draw_trend(const struct view *view, const struct layout *layout,
                       const struct trend *trend)
{
    for (enum measure measure = 0; measure < MEASURE_COUNT; measure++) {
        bool grows = measure == MEASURE_GROWTH && trend->growth >= 0.05;
        if (layout->widths[measure])
            screen_print(grows ? STYLE_BAD : STYLE_PLAIN, "%*s%*s", layout->widths[measure],
                         figure_of(view, trend, measure).text, GAP, "");
    }
    if (!layout->class_width) {
        draw_group_names(&trend->group);
        return;
    }
    g_autofree char *place = place_of_group(&trend->group);
    draw_name(STYLE_NAME, trend->group.class_name->shown, "::", layout->class_width);
    screen_print(STYLE_PLAIN, "%*s", GAP, "");
    draw_name(STYLE_PLAIN, place, "/", screen_width() - screen_column());
}

static const char *why_empty(const struct view *view)
{
    const struct totals *totals = &view->feed->history->totals;
    if (totals->allocated > 0 && !totals->has_stacks)
        return "This recording has no stacks, which this grouping needs. Press g for another.";
    if (totals->allocated > 0)
        return "No allocation has had its stack taken yet. Press g for another grouping.";
    if (totals->seen > 0)
        return "No allocation has been sampled yet.";
    return view->feed->state == FEED_LIVE
               ? "The process has allocated no objects since recording began. Give it some work."
               : "The process allocated no objects while it was recorded.";
}

/* The table may have had to shorten the names, so the last row has those of the selected one. */
static void draw_selection(const struct view *view, int row)
{
    screen_move(row, 0);
    screen_print(STYLE_DIM, "%s of %s: ", figure_count((uint64_t)view->selected + 1).text,
                 figure_count(view->trends->len).text);
    draw_group_names(&trend_at(view, view->selected)->group);
}

void draw_table(struct view *view, int row, int end)
{
    int total = (int)view->trends->len;
    if (total == 0) {
        draw_paragraph(row, end, STYLE_PLAIN, why_empty(view));
        return;
    }
    view->rows_in_sight = MAX(end - row - 2, 1);
    int count = MIN(view->rows_in_sight, total);
    view->first_trend = CLAMP(view->first_trend, view->selected - count + 1, view->selected);
    view->first_trend = CLAMP(view->first_trend, 0, total - count);

    struct layout layout = lay_out(view, count);
    draw_headings(view, &layout, row++);
    for (int i = view->first_trend; i < view->first_trend + count && row < end; i++, row++) {
        screen_move(row, 0);
        draw_trend(view, &layout, trend_at(view, i));
        if (i == view->selected)
            screen_highlight(row, 0, screen_width());
    }
    if (row < end)
        draw_selection(view, end - 1);
}
