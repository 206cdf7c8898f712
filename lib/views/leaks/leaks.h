/* What `memprof leaks` prints. */
#pragma once

#include "heap/leaks.h"
#include "render/document.h"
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

/* For the formats. */

void leaks_write_text(const struct leaks_view *view, FILE *out);
MUST_CHECK struct error *leaks_write_structured(const struct leaks_view *view, FILE *out);
MUST_CHECK struct error *leaks_write_html(const struct leaks_view *view, FILE *out);
/* How many rows to show, given the format's default; 0 for all. */
guint leaks_shown(const struct leaks_view *view, size_t default_top);
/* The sum of the rows from `first` on. */
struct heap_totals leaks_rest(const struct leaks *leaks, guint first);
/* As in "rack-3.1.8/lib/rack.rb:12", in any bytes. The caller frees it. */
char *leak_site_place(const struct leak_site *site);
void leak_add_row(const struct leak *leak, struct table *holders);
void leak_add_site_rows(const struct leak *leak, guint max_rows, struct table *sites);
/* The source and the size of the heap. */
void leaks_add_facts(const struct leaks *leaks, const struct facts *facts);
/* Sentences that are safe to show. The caller frees them. The last may be NULL. */
char *leaks_sentence_of_verdict(const struct leaks *leaks);
char *leaks_sentence_of_outside(const struct leaks *leaks);
