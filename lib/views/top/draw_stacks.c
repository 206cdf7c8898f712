/* One stack at a time of the row that was opened. */
#include "analysis/counts.h"
#include "views/report/formats/text_parts.h"
#include "views/top/draw.h"
#include "views/top/screen.h"

static const char *why_none(const struct totals *totals)
{
    if (!totals->has_stacks)
        return "This recording takes no stacks, since it was started with --stacks off.";
    if (totals->stacks_sampled)
        return "None of these objects has had its stack taken yet. For rare ones, record with "
               "--stacks all.";
    return "These objects have no stack.";
}

static void draw_summary(const struct view *view, const struct group *chosen)
{
    const struct history *history = view->feed->history;
    bool estimated = rows_are_estimates(&history->totals, BY_STACK);
    const bool *known = history->totals.known;
    enum report_sort figure = history_figure_of(history, view->order);
    figure = known[figure] ? figure : SORT_ALLOCATED;
    uint64_t all = 0;
    for (guint i = 0; i < view->stacks->len; i++)
        all = count_sum(all, g_array_index(view->stacks, struct group, i).counts[figure]);
    screen_print(STYLE_HEADING, "Stack %s of %s", figure_count((uint64_t)view->stack + 1).text,
                 figure_count(view->stacks->len).text);
    screen_print(STYLE_PLAIN, ": %s (%s) of the %s",
                 figure_measure(figure, chosen->counts[figure], estimated).text,
                 figure_share(chosen->counts[figure], all).text, measure_kinds[figure].noun);
    if (!view->opened.class_name) {
        screen_put(STYLE_PLAIN, ", in ");
        screen_put_fitted(STYLE_NAME, chosen->class_name->shown, screen_width() - screen_column());
    }
}

static GPtrArray *frames_to_show(const struct view *view, const struct stack *stack)
{
    GPtrArray *frames = g_ptr_array_new();
    for (; stack; stack = stack->caller) {
        if (stack->frame->in_app || !view->only_app_frames)
            g_ptr_array_add(frames, (void *)stack->frame);
    }
    return frames;
}

static void draw_frames(struct view *view, const GPtrArray *frames, int row, int end)
{
    int total = (int)frames->len;
    view->rows_in_sight = MAX(end - row - 1, 1);
    int count = MIN(view->rows_in_sight, total);
    view->first_frame = MIN(view->first_frame, total - count);
    const struct frame *const *shown = (void *)(frames->pdata + view->first_frame);

    int method_width = 0;
    for (int i = 0; i < count; i++)
        method_width = MAX(method_width, text_width(shown[i]->method->shown));
    method_width = MIN(method_width, screen_width() * 2 / 5);
    for (int i = 0; i < count && row < end; i++, row++) {
        enum style style = shown[i]->in_app ? STYLE_PLAIN : STYLE_DIM;
        g_autofree char *place = text_of_place(shown[i]->file, shown[i]->line);
        screen_move(row, 2);
        screen_put_fitted(style, shown[i]->method->shown, method_width);
        screen_put(style, "  ");
        screen_put_fitted(style, place, screen_width() - screen_column());
    }
    screen_move(end - 1, 0);
    if (row < end)
        screen_print(STYLE_DIM, "%s %d to %d of %d, innermost first",
                     view->only_app_frames ? "The application's frames" : "Frames",
                     view->first_frame + 1, view->first_frame + count, total);
}

void draw_stacks(struct view *view, int row, int end)
{
    screen_move(row++, 0);
    screen_put(STYLE_HEADING, "Stacks of ");
    draw_group_names(&view->opened);
    if (view->stacks->len == 0) {
        draw_paragraph(row, end, STYLE_PLAIN, why_none(&view->feed->history->totals));
        return;
    }
    const struct group *chosen = &g_array_index(view->stacks, struct group, view->stack);
    screen_move(row++, 0);
    draw_summary(view, chosen);
    g_autoptr(GPtrArray) frames = frames_to_show(view, chosen->stack);
    if (frames->len > 0)
        draw_frames(view, frames, row, end);
    else
        draw_paragraph(row, end, STYLE_DIM, "No frame of this stack is in the application.");
}
