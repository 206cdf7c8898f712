#include "views/top/view.h"

#include "views/top/screen.h"

#define FAR (G_MAXINT / 2)

static int within(int index, guint count)
{
    return CLAMP(index, 0, MAX((int)count - 1, 0));
}

static const struct group *trend_group(const struct view *view, int index)
{
    return &g_array_index(view->trends, struct trend, index).group;
}

static void update_trends(struct view *view)
{
    g_clear_pointer(&view->trends, g_array_unref);
    view->trends = history_trends(view->feed->history, view->by, view->order);
    view->selected = 0;
    for (int i = 0; view->follows_row && i < (int)view->trends->len; i++) {
        if (group_compare_names(trend_group(view, i), &view->followed) == 0)
            view->selected = i;
    }
}

/* Identifies a stack across readings, in which its address differs. */
static guint fingerprint(const struct view *view, int index)
{
    const struct group *group = &g_array_index(view->stacks, struct group, index);
    guint hash = g_str_hash(group->class_name->bytes);
    for (const struct stack *stack = group->stack; stack; stack = stack->caller) {
        hash = hash * 31 + g_str_hash(stack->frame->method->bytes);
        hash = (hash * 31 + g_str_hash(stack->frame->file->bytes)) * 31 + (guint)stack->frame->line;
    }
    return hash;
}

static void choose_stack(struct view *view, int index)
{
    view->stack = within(index, view->stacks->len);
    view->followed_stack = view->stacks->len ? fingerprint(view, view->stack) : 0;
}

static void update_stacks(struct view *view)
{
    const struct history *history = view->feed->history;
    view->stacks =
        groups_collect_stacks_of(history->profile, history->catalog, view->by, &view->opened);
    groups_sort(view->stacks, history_figure_of(history, view->order));
    int index = 0;
    while (view->followed_stack && index < (int)view->stacks->len &&
           fingerprint(view, index) != view->followed_stack)
        index++;
    choose_stack(view, index < (int)view->stacks->len ? index : 0);
}

void view_update(struct view *view)
{
    update_trends(view);
    g_clear_pointer(&view->stacks, g_array_unref);
    if (view->page == PAGE_STACKS)
        update_stacks(view);
}

struct view *view_create(const struct feed *feed, enum report_grouping by, enum measure order)
{
    struct view *view = g_new(struct view, 1);
    *view = (struct view){.feed = feed, .by = by, .order = order};
    view_update(view);
    return view;
}

void view_destroy(struct view *view)
{
    g_clear_pointer(&view->stacks, g_array_unref);
    g_array_unref(view->trends);
    g_free(view);
}

static int rows_moved(const struct view *view, int key)
{
    switch (key) {
    case PRESS_UP:
    case 'k':
        return -1;
    case PRESS_DOWN:
    case 'j':
        return 1;
    case PRESS_PAGE_UP:
        return -view->rows_in_sight;
    case PRESS_PAGE_DOWN:
        return view->rows_in_sight;
    case PRESS_HOME:
        return -FAR;
    default:
        return key == PRESS_END ? FAR : 0;
    }
}

static void follow_selected(struct view *view)
{
    view->follows_row = true;
    view->followed = *trend_group(view, view->selected);
}

static void rearrange(struct view *view, enum report_grouping by, enum measure order)
{
    view->by = by;
    view->order = order;
    view->follows_row = false;
    view_update(view);
}

static enum report_grouping next_grouping(const struct view *view, int step)
{
    int count = view->feed->history->totals.has_stacks ? BY_APP + 1 : BY_APP;
    return ((int)view->by + count + step) % count;
}

static void press_in_table(struct view *view, int key)
{
    int moved = rows_moved(view, key);
    if (key == 's' || key == PRESS_RIGHT) {
        rearrange(view, view->by, (view->order + 1) % MEASURE_COUNT);
    } else if (key == 'S' || key == PRESS_LEFT) {
        rearrange(view, view->by, (view->order + MEASURE_COUNT - 1) % MEASURE_COUNT);
    } else if (key == 'g' || key == 'G') {
        rearrange(view, next_grouping(view, key == 'g' ? 1 : -1), view->order);
    } else if (moved && view->trends->len) {
        view->selected = within(view->selected + moved, view->trends->len);
        follow_selected(view);
        view->follows_row = view->selected > 0;
    } else if (key == PRESS_ENTER && view->trends->len) {
        follow_selected(view);
        view->opened = view->followed;
        view->page = PAGE_STACKS;
        view->followed_stack = view->first_frame = 0;
        view_update(view);
    }
}

static void press_in_stacks(struct view *view, int key)
{
    if (key == PRESS_ESCAPE || key == PRESS_ENTER) {
        view->page = PAGE_TABLE;
    } else if (key == PRESS_LEFT || key == PRESS_RIGHT || key == 'h' || key == 'l') {
        choose_stack(view, view->stack + (key == PRESS_LEFT || key == 'h' ? -1 : 1));
        view->first_frame = 0;
    } else if (key == 'a') {
        view->only_app_frames = !view->only_app_frames;
        view->first_frame = 0;
    } else {
        view->first_frame = CLAMP(view->first_frame + rows_moved(view, key), 0, FAR);
    }
}

bool view_press(struct view *view, int key)
{
    if (key == 'q' || key == PRESS_END_OF_INPUT)
        return false;
    if (view->page == PAGE_HELP)
        view->page = key == PRESS_OTHER ? PAGE_HELP : PAGE_TABLE;
    else if (key == 'p' || key == ' ')
        view->paused = !view->paused;
    else if (key == '?')
        view->page = PAGE_HELP;
    else if (view->page == PAGE_TABLE)
        press_in_table(view, key);
    else
        press_in_stacks(view, key);
    return true;
}
