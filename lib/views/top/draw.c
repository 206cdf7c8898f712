#include "views/top/draw.h"

#include <math.h>
#include <string.h>

#include "analysis/places.h"
#include "views/top/screen.h"

#define MAX_RATE 1e18

static struct figure signed_figure(enum report_sort of, const char *sign, double size,
                                   bool estimated)
{
    struct figure figure;
    const char *mark = estimated ? "~" : "";
    if (isnan(size))
        return figure_unknown();
    if (size < 0.05)
        g_snprintf(figure.text, sizeof(figure.text), "%s0", mark);
    else if (measure_kinds[of].is_bytes)
        g_snprintf(figure.text, sizeof(figure.text), "%s%s%s", mark, sign,
                   figure_bytes((uint64_t)MIN(size + 0.95, MAX_RATE)).text);
    else if (size < 9.95)
        g_snprintf(figure.text, sizeof(figure.text), "%s%s%.1f", mark, sign, size);
    else
        g_snprintf(figure.text, sizeof(figure.text), "%s%s%s", mark, sign,
                   figure_count((uint64_t)MIN(size + 0.5, MAX_RATE)).text);
    return figure;
}

struct figure figure_rate(enum report_sort of, double rate, bool estimated)
{
    return signed_figure(of, "", rate, estimated);
}

struct figure figure_change(enum report_sort of, double change, bool estimated)
{
    return signed_figure(of, change < 0 ? "-" : "+", ABS(change), estimated);
}

char *place_of_group(const struct group *group)
{
    if (!group->place)
        return NULL;
    return group->class_name ? text_of_place(group->place, group->line)
                             : g_strdup(group->place->shortened);
}

void draw_name(enum style style, const char *name, const char *separator, int width)
{
    static const char gap[] = "...";
    const char *last = text_width(name) > width ? g_strrstr(name, separator) : NULL;
    if (!last) {
        screen_put_fitted(style, name, width);
        return;
    }
    int head = width - text_width(last) - (int)strlen(gap);
    g_autofree char *start = g_strndup(name, (size_t)text_fitting_bytes(name, head));
    g_autofree char *shown =
        head < 0 ? g_strdup(last + strlen(separator)) : g_strconcat(start, gap, last, NULL);
    screen_put_fitted(style, shown, width);
}

void draw_group_names(const struct group *group)
{
    g_autofree char *place = place_of_group(group);
    if (group->class_name) {
        int room = screen_width() - screen_column();
        int most = place ? MAX(room / 3, room - text_width(place) - (int)strlen(" at ")) : room;
        const char *name = group->class_name->shown;
        draw_name(STYLE_NAME, name, "::", MIN(text_width(name), most));
        screen_put(STYLE_PLAIN, place ? " at " : "");
    }
    if (place)
        draw_name(STYLE_PLAIN, place, "/", screen_width() - screen_column());
}

int draw_paragraph(int row, int end, enum style style, const char *text)
{
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    screen_move(row, 0);
    for (char **word = words; *word; word++) {
        if (screen_column() > 0 && screen_column() + text_width(*word) > screen_width())
            screen_move(++row, 0);
        if (row >= end)
            return end;
        screen_print(style, "%s ", *word);
    }
    return row + 1;
}

static void draw_help(int end)
{
    static const char *const entries[][2] = {
        {"RETAINED", "allocated in this recording and not yet freed, garbage included"},
        {"SURVIVORS", "of that, what has outlived collections"},
        {"GROWTH/S", "how fast the survivors rise; a leak stays high"},
        {"PEAK", "what was retained when the total was highest"},
        {"ALLOC/S", "allocated a second, since the reading before"},
        {"ALLOCATED", "allocated since the recording began"},
        {"#", "the same in objects, not bytes"},
        {"~", "an estimate, scaled up from samples"},
        {"", ""},
        {"s, Left, Right", "sort by another column, also one that had no room"},
        {"g", "group by site, class, file, gem or your own code's line"},
        {"Up, Down", "select a row, or scroll; also j, k, PgUp, PgDn, Home, End"},
        {"Enter", "open the row's stacks, and close them again"},
        {"Left, Right", "in the stacks: the one before, or the next"},
        {"a", "in the stacks: only the application's frames"},
        {"p, Space", "pause the view; the recording goes on"},
        {"q, Ctrl-C", "quit, and detach if top attached"},
    };
    for (int row = 0; row < MIN(end, (int)G_N_ELEMENTS(entries)); row++) {
        screen_move(row, 0);
        screen_print(STYLE_HEADING, "%-16s", entries[row][0]);
        screen_put(STYLE_PLAIN, entries[row][1]);
    }
}

static void draw_key(const char *key, const char *meaning)
{
    if (screen_column() + (int)(strlen(key) + 1 + strlen(meaning)) > screen_width())
        return;
    screen_put(STYLE_HEADING, key);
    screen_print(STYLE_PLAIN, " %s  ", meaning);
}

static void draw_keys(const struct view *view)
{
    screen_move(screen_height() - 1, 0);
    draw_key("q", "quit");
    if (view->page == PAGE_HELP) {
        draw_key("Any other key", "back");
        return;
    }
    draw_key("?", "help");
    if (view->page == PAGE_TABLE) {
        draw_key("s", "sort");
        draw_key("g", "group");
        draw_key("Enter", "stacks");
    } else {
        draw_key("Esc", "back");
        draw_key("Left/Right", "other stacks");
        draw_key("a", view->only_app_frames ? "all frames" : "app frames");
    }
    if (view->feed->state == FEED_LIVE)
        draw_key("p", view->paused ? "resume" : "pause");
}

void draw(struct view *view)
{
    int end = screen_height() - 1;
    screen_erase();
    if (view->page == PAGE_HELP)
        draw_help(end);
    else if (view->page == PAGE_TABLE)
        draw_table(view, draw_header(view), end);
    else
        draw_stacks(view, draw_header(view), end);
    draw_keys(view);
    screen_show();
}
