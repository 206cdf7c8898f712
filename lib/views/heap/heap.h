/* What `memprof heap` prints. */
#pragma once

#include "holdings/holdings.h"
#include "render/document.h"

struct heap_view {
    const struct holdings *holdings;
    const char *source; /* the process id or the dump, as a shell takes it */
    enum report_format format;
    size_t top;   /* rows of a list, and children of a holder; 0 is the format's default */
    size_t depth; /* levels of holders; likewise */
    const GPtrArray *warnings;
};

/* The caller checks `out` for write errors. */
MUST_CHECK struct error *heap_view_write(const struct heap_view *view, FILE *out);

/* Private to this folder. */

void heap_write_text(const struct heap_view *view, FILE *out);
MUST_CHECK struct error *heap_write_structured(const struct heap_view *view, FILE *out);
MUST_CHECK struct error *heap_write_html(const struct heap_view *view, FILE *out);

static inline size_t given_or(size_t option, size_t usual)
{
    return option ? option : usual;
}
