/* What all documents have in common. render/table.h has their tables. */
#pragma once

#include "render/html/page.h"
#include "render/terminal.h"

/* Where the facts of a header go: to lines of text, or with `page` to a page's list of facts. */
struct facts {
    FILE *out;
    int name_width; /* the column at which the text of each fact starts */
    struct page *page;
};

/* The text may hold any bytes. */
G_GNUC_PRINTF(3, 4)
void facts_add(const struct facts *facts, const char *name, const char *format, ...);

/* Says how many of `all` rows of that noun were not shown, if any, and how to see them. */
void terminal_left_out(const struct terminal *terminal, const char *noun, guint shown, guint all);

/* The keys `memprof`, `estimated` and `warnings`, which are sentences (char *) or NULL. */
void emit_preamble(struct emitter *emitter, bool estimated, const GPtrArray *warnings);
/* 0 gives null. */
void emit_unless_zero(struct emitter *emitter, const char *key, uint64_t value);
/* A list of char *. */
void emit_strings(struct emitter *emitter, const char *key, const GPtrArray *strings);
/* In milliseconds if the key ends in "_ms", and otherwise in seconds. */
void emit_time(struct emitter *emitter, const char *key, uint64_t nanoseconds);
/* The keys `file` and `line`, both null if there is no file. */
void emit_place(struct emitter *emitter, const char *file, int64_t line);
