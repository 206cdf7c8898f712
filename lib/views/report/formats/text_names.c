/* How text shows the names of a group: its class, its place and its stack. */
#include "views/report/formats/text_parts.h"

#define BRIEF_FRAMES 6

struct grid *grid_create_for_groups(const char *const *headings, enum report_grouping by)
{
    size_t figures = g_strv_length((char **)headings);
    bool class_apart = grouping_kinds[by].has_lines;
    struct grid *grid = grid_create(figures + class_apart);
    for (; *headings; headings++)
        grid_add_styled(grid, STYLE_HEADING, *headings);
    if (class_apart) {
        grid_align_left(grid, figures);
        grid_add_styled(grid, STYLE_HEADING, "CLASS");
    }
    grid_add_styled(grid, STYLE_HEADING, grouping_kinds[by].heading);
    return grid;
}

void grid_add_group(struct grid *grid, const struct group *group)
{
    if (group->class_name)
        grid_add_styled(grid, STYLE_NAME, group->class_name->shown);
    if (group->place && group->class_name) {
        g_autofree char *place = text_of_place(group->place, group->line);
        grid_add(grid, place);
    } else if (group->place) {
        grid_add(grid, group->place->shortened);
    } else if (!group->class_name) {
        grid_add(grid, "");
    }
}

static struct grid *grid_create_for_frames(void)
{
    struct grid *grid = grid_create(2);
    grid_align_left(grid, 1);
    return grid;
}

static void add_frame(struct grid *grid, const struct frame *frame)
{
    bool only_module = frame->module && !frame->file->bytes[0];
    g_autofree char *place = only_module ? g_path_get_basename(frame->module->shown)
                                         : text_of_place(frame->file, frame->line);
    grid_add(grid, "  ");
    grid_add(grid, frame->method->shown);
    grid_add_styled(grid, frame->in_app || frame->module ? STYLE_PLAIN : STYLE_DIM, place);
}

guint text_write_some_frames(const struct stack *innermost, guint max_frames, FILE *out)
{
    SCOPED(grid) grid = grid_create_for_frames();
    guint depth = 0;
    for (const struct stack *stack = innermost; stack; stack = stack->caller) {
        if (depth++ < max_frames)
            add_frame(grid, stack->frame);
    }
    grid_write(grid, out);
    return depth - MIN(depth, max_frames);
}

void text_write_brief_stack(const struct stack *innermost, FILE *out)
{
    SCOPED(grid) grid = grid_create_for_frames();
    const struct frame *awaited = innermost->app_frame;
    guint depth = 0;
    bool is_skipping = false;
    for (const struct stack *stack = innermost; stack; stack = stack->caller) {
        bool is_shown = depth++ < BRIEF_FRAMES || stack->frame == awaited;
        if (is_shown) {
            add_frame(grid, stack->frame);
        } else if (!is_skipping) {
            grid_add(grid, "  ");
            grid_add_styled(grid, STYLE_DIM, "...");
            grid_add(grid, "");
        }
        is_skipping = !is_shown;
        awaited = stack->frame == awaited ? NULL : awaited;
    }
    grid_write(grid, out);
}

void text_write_frames(const struct stack *innermost, FILE *out)
{
    text_write_some_frames(innermost, G_MAXUINT, out);
}

struct stacked_rows {
    const struct group *const *groups;
    const struct report *report; /* to tell of the progress, or NULL */
};

static void write_stack_of_row(const void *context, size_t row, bool is_last, FILE *out)
{
    const struct stacked_rows *rows = context;
    const struct stack *stack = row ? rows->groups[row - 1]->stack : NULL;
    if (stack)
        text_write_frames(stack, out);
    if (stack && !is_last)
        fputc('\n', out);
    if (rows->report)
        report_progress(rows->report, row, rows->report->shown);
}

void grid_write_groups(const struct grid *grid, const struct group *const *groups, FILE *out)
{
    grid_write_groups_of(NULL, grid, groups, out);
}

void grid_write_groups_of(const struct report *report, const struct grid *grid,
                          const struct group *const *groups, FILE *out)
{
    grid_write_with(grid, write_stack_of_row, &(struct stacked_rows){groups, report}, out);
}
