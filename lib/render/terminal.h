/*
 * Text for people. On a terminal it is coloured and made to fit; in a pipe or a file it is plain,
 * and no name is cut. All text given here must already be safe, as text_for_terminal() makes it.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdio.h>

enum style {
    STYLE_PLAIN,
    STYLE_HEADING,
    STYLE_DIM,  /* notes */
    STYLE_NAME, /* classes and holders */
    STYLE_BAD,  /* growth */
    STYLE_GOOD,
    STYLE_WARNING,
};

struct terminal {
    FILE *out;
    int width; /* in cells; 0 if `out` is no terminal */
    bool color;
};

/* COLUMNS overrides the terminal's width. NO_COLOR and TERM=dumb turn colour off. */
struct terminal terminal_of(FILE *out);

void terminal_put(const struct terminal *terminal, enum style style, const char *text);
G_GNUC_PRINTF(3, 4)
void terminal_print(const struct terminal *terminal, enum style style, const char *format, ...);
/*
 * One line, which a terminal gets broken between words. It starts with `lead` as a heading, if that
 * is not NULL, and its later parts are indented to match.
 */
G_GNUC_PRINTF(4, 5)
void terminal_line(const struct terminal *terminal, const char *lead, enum style style,
                   const char *format, ...);

/* The cells that the text takes. */
int text_width(const char *text);
/* The number of bytes at its start that fit in `width`. */
int text_fitting_bytes(const char *text, int width);
/* A copy, with "..." for part of its middle if it is wider than `width`. 0 is no limit. */
char *text_fit(const char *text, int width);
