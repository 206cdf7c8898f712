/* What the user has chosen to see, and what the keys do to it. */
#pragma once

#include "views/top/feed.h"

enum page {
    PAGE_TABLE,
    PAGE_STACKS,
    PAGE_HELP,
};

struct view {
    const struct feed *feed;
    enum page page;
    enum report_grouping by;
    enum measure order;
    bool paused;
    bool only_app_frames;
    int rows_in_sight; /* as last drawn */

    GArray *trends; /* struct trend, in order */
    int selected;
    int first_trend; /* the first that is in sight */

    /* On the page of stacks. */
    struct group opened;
    GArray *stacks; /* struct group, largest first */
    int stack;
    int first_frame;

    /* Private: what the user has moved to, which stays chosen as the order changes. */
    bool follows_row;
    struct group followed;
    guint followed_stack;
};

struct view *view_create(const struct feed *feed, enum report_grouping by, enum measure order);
void view_destroy(struct view *view);
DEFINE_SCOPED(view)

/* Call it after each reading. */
void view_update(struct view *view);
/* False if the key means to quit. */
bool view_press(struct view *view, int key);
