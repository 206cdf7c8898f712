/* Which of a row's figures a table of text shows, and under which headings. */
#include "views/report/formats/text_parts.h"

#define MIN_COLUMNS 2
#define FIGURE_WIDTH 11
#define NAMES_WIDTH 36

/* In the order of the columns. A figure in bytes is followed by its count of objects. */
static const struct {
    const char *heading;
    enum report_sort bytes, objects;
} pairs[] = {
    {"ALLOCATED", SORT_ALLOCATED_BYTES, SORT_ALLOCATED},
    {"RETAINED", SORT_BYTES, SORT_RETAINED},
    {"SURVIVORS", SORT_SURVIVOR_BYTES, SORT_SURVIVORS},
    {"PEAK", SORT_PEAK, SORT_PEAK},
};

static enum report_sort bytes_if_known(const bool *known, size_t pair)
{
    return known[pairs[pair].bytes] ? pairs[pair].bytes : pairs[pair].objects;
}

struct count_columns count_columns_choose(const bool *known, bool after_gc, enum report_sort sort,
                                          size_t extra, const struct terminal *terminal)
{
    /* After --gc no garbage is retained, so the survivors would add nothing. */
    const enum report_sort most_telling_first[] = {
        sort,
        bytes_if_known(known, 0),
        bytes_if_known(known, 1),
        SORT_ALLOCATED,
        after_gc ? SORT_RETAINED : bytes_if_known(known, 2),
        SORT_PEAK,
    };
    int room = (terminal->width - NAMES_WIDTH) / FIGURE_WIDTH - (int)extra;
    int left = terminal->width ? MAX(room, MIN_COLUMNS) : SORT_COUNT;
    bool wanted[SORT_COUNT] = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(most_telling_first) && left > 0; i++) {
        enum report_sort measure = most_telling_first[i];
        left -= known[measure] && !wanted[measure];
        wanted[measure] = known[measure];
    }

    struct count_columns columns = {0};
    for (size_t i = 0; i < G_N_ELEMENTS(pairs); i++) {
        if (wanted[pairs[i].bytes])
            columns.measures[columns.count++] = pairs[i].bytes;
        if (wanted[pairs[i].objects] && pairs[i].objects != pairs[i].bytes)
            columns.measures[columns.count++] = pairs[i].objects;
    }
    return columns;
}

void count_columns_headings(const struct count_columns *columns, const char **headings)
{
    for (size_t i = 0; i < columns->count; i++) {
        enum report_sort measure = columns->measures[i];
        size_t pair = 0;
        while (pairs[pair].bytes != measure && pairs[pair].objects != measure)
            pair++;
        bool follows_bytes = i > 0 && columns->measures[i - 1] == pairs[pair].bytes;
        headings[i] = follows_bytes ? "OBJECTS" : pairs[pair].heading;
    }
}
