/* The terminal, taken over whole. There is one, and only screen.c knows ncurses. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "render/terminal.h"

/* A key is a character, or one of these. */
enum {
    PRESS_NOTHING = -1, /* the time is up */
    PRESS_ESCAPE = 27,
    PRESS_END_OF_INPUT = 256, /* the terminal is gone, or a signal asks to quit */
    PRESS_OTHER,              /* also a change of size */
    PRESS_ENTER,
    PRESS_UP,
    PRESS_DOWN,
    PRESS_LEFT,
    PRESS_RIGHT,
    PRESS_PAGE_UP,
    PRESS_PAGE_DOWN,
    PRESS_HOME,
    PRESS_END,
};

/* Fails unless the standard input and output are a terminal that can show a whole screen. */
MUST_CHECK struct error *screen_check(void);
MUST_CHECK struct error *screen_open(void);
void screen_close(void);
/* Waits until `deadline` on the monotonic clock. */
int screen_await_key(uint64_t deadline);

int screen_width(void);
int screen_height(void);
bool screen_has_unicode(void);

/* Drawing shows nothing until screen_show(). What falls outside the screen is left out. */
void screen_erase(void);
void screen_move(int row, int column);
int screen_column(void);
/* The text must be safe for a terminal. */
void screen_put(enum style style, const char *text);
G_GNUC_PRINTF(2, 3) void screen_print(enum style style, const char *format, ...);
/* Shortens the text to `width` cells, and moves past them all. */
void screen_put_fitted(enum style style, const char *text, int width);
void screen_highlight(int row, int column, int width);
void screen_show(void);
