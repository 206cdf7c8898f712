/* What `memprof leaks` prints. */
#pragma once

#include "heap/leaks.h"
#include "render/document.h"
#include "render/figures.h"
#include "render/table.h"
#include "views/report/report.h"

struct leaks_view {
    const struct leaks *leaks;
    enum report_format format;
    size_t top;                /* 0: the format's default */
    bool all;                  /* also the holders that grew only slightly */
    const GPtrArray *warnings; /* char * */
};

/* The caller flushes `out` and checks it for write errors. */
MUST_CHECK struct error *leaks_write(const struct leaks_view *view, FILE *out);

static inline bool leaks_window_too_short(const struct leaks *leaks)
{
    return leaks->pid && leaks->duration < LEAKS_MIN_WINDOW;
}

/* For the formats. */

struct row_range {
    guint first, end;
};

struct leaks_shown {
    struct row_range growing, bounded, slight;
    guint left_out;          /* rows */
    struct heap_totals rest; /* their sum */
};

void leaks_write_text(const struct leaks_view *view, FILE *out);
MUST_CHECK struct error *leaks_write_structured(const struct leaks_view *view, FILE *out);
MUST_CHECK struct error *leaks_write_html(const struct leaks_view *view, FILE *out);
/* These write the parts that an incident has too: the whole map, and items of a page's lists. */
void leaks_emit(const struct leaks_view *view, const char *key, struct emitter *emitter);
void leaks_emit_cards(struct page *page, const struct leaks *leaks, guint holders);
void leaks_emit_sections(struct page *page, const struct leaks_view *view);
/* Takes the title and the lists of struct note. `more` may be NULL. */
void notes_emit_card(struct page *page, char *title, GArray *notes, GArray *more);
/* The rows to show, given how many the format shows by default; 0 for all. */
struct leaks_shown leaks_select(const struct leaks_view *view, size_t default_top);
/* As in "rack-3.1.8/lib/rack.rb:12", in any bytes. The caller frees it. */
char *leak_site_place(const struct leak_site *site);
void leak_add_site_rows(const struct leak *leak, guint max_rows, struct table *sites);
/* The source and the size of the heap. */
void leaks_add_facts(const struct leaks *leaks, const struct facts *facts);
/* For growth outside the heap that has no finding; else NULL. The caller frees it. */
char *leaks_sentence_of_outside(const struct leaks *leaks);
