/* The answer of `memprof leaks` in words, for the text and the page. All of it is safe to show. */
#pragma once

#include "heap/leaks.h"

/* A line under a heading, such as "added to at" with a place and its source text. */
struct note {
    const char *label; /* "" if it goes on from the line before */
    char *text;
    char *source; /* or NULL */
    bool is_aside;
};

GArray *notes_create(void);
/* Takes `text`, which may hold any bytes. The result is valid until the next note is added. */
struct note *notes_add(GArray *notes, const char *label, char *text);

/* The caller frees each result. Lists are of struct note. */

char *leaks_verdict(const struct leaks *leaks);
/* The most important growth and its line, in a sentence or two; or NULL. */
char *leaks_summary(const struct leaks *leaks);
/* These two are NULL if there is nothing to say. */
char *leaks_sentence_of_limit(const struct leaks *leaks);
char *leaks_sentence_of_window(const struct leaks *leaks);
/* As in "4243, 4244". */
char *pids_text(const GArray *pids);

/* The holder, how fast it grows and its trend. */
char *leak_headline(const struct leaks *leaks, const struct leak *leak);
/* The code that adds to it, and the processes that have it. */
GArray *leak_notes(const struct leaks *leaks, const struct leak *leak);
/* Where most is added to it, in one line; or NULL. */
char *leak_first_store(const struct leak *leak);
/* What it gained, and its address. */
GArray *leak_gain_notes(const struct leak *leak);

char *finding_headline(const struct leaks *leaks, const struct leak_finding *finding);
GArray *finding_notes(const struct leak_finding *finding);
