/* `memprof leaks` as a page: the holders, and the lines that allocated what they hold. */
#include <inttypes.h>

#include "base/escape.h"
#include "render/figures.h"
#include "render/html/page.h"
#include "views/leaks/leaks.h"

#define SITES_A_HOLDER 10

static const struct leak *leak_at(const struct leaks *leaks, guint index)
{
    return &g_array_index(leaks->rows, struct leak, index);
}

static void append_line(GString *text, char *bytes)
{
    g_autofree char *shown = text_for_terminal(bytes);
    g_string_append_printf(text, "%s%s", text->len ? "\n" : "", shown);
    g_free(bytes);
}

static char *details_of(const struct leak *leak)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < MIN(leak->sites->len, SITES_A_HOLDER); i++) {
        const struct leak_site *site = &g_array_index(leak->sites, struct leak_site, i);
        g_autofree char *place = leak_site_place(site);
        append_line(text, g_strdup_printf("%9s  %s  %s", figure_count(site->retained).text,
                                          site->class_name, place));
    }
    if (leak->sites->len > SITES_A_HOLDER)
        append_line(text, g_strdup_printf("The table of sites has %s more.",
                                          figure_count(leak->sites->len - SITES_A_HOLDER).text));
    if (leak->shared_objects)
        append_line(text, g_strdup_printf("It shares %s new object%s (%s) with:",
                                          figure_count(leak->shared_objects).text,
                                          plural(leak->shared_objects),
                                          figure_bytes(leak->shared_bytes).text));
    for (guint i = 0; leak->shared_objects && i < leak->shared_with->len; i++)
        append_line(text, g_strconcat("  ", leak->shared_with->pdata[i], NULL));
    if (leak->holders > 1)
        append_line(text, g_strdup_printf("%s holders have this name. One is at 0x%" PRIx64 ".",
                                          figure_count(leak->holders).text, leak->address));
    else if (leak->address)
        append_line(text, g_strdup_printf("It is at 0x%" PRIx64 ".", leak->address));
    return g_string_free(text, FALSE);
}

static void emit_holder(struct page *page, const struct leak *leak)
{
    g_autofree char *details = details_of(leak);
    emit_list_begin(page->data, NULL);
    emit_int(page->data, NULL, leak->bytes);
    emit_uint(page->data, NULL, leak->objects);
    if (leak->is_string)
        emit_null(page->data, NULL);
    else
        emit_int(page->data, NULL, leak->entries_added);
    emit_uint(page->data, NULL, leak->shared_bytes);
    page_name(page, NULL, leak->holder);
    page_name(page, NULL, leak->class_name);
    emit_string(page->data, NULL, details);
    emit_list_end(page->data);
}

static void emit_holders(struct page *page, const struct leaks *leaks, const char *title,
                         guint first, guint end)
{
    static const struct quantity columns[] = {{"Growth", UNIT_BYTES, false},
                                              {"New objects", UNIT_COUNT, false},
                                              {"Entries added", UNIT_COUNT, false},
                                              {"Shared", UNIT_BYTES, false},
                                              {"Holder", UNIT_TEXT, false},
                                              {"Class", UNIT_TEXT, false},
                                              {0}};
    if (first == end)
        return;
    page_section_begin(page, title, -1);
    page_table_begin(page,
                     &(struct page_table){
                         .title = title,
                         .columns = columns,
                         .note = "Growth is what only this holder keeps alive; Shared is kept "
                                 "by others too. Click a row for the lines that allocated it.",
                     });
    for (guint i = first; i < end; i++)
        emit_holder(page, leak_at(leaks, i));
    page_table_end(page);
    page_section_end(page);
}

static void emit_sites(struct page *page, const struct leaks *leaks, guint count)
{
    static const struct quantity columns[] = {
        {"Bytes", UNIT_BYTES, false}, {"Objects", UNIT_COUNT, false}, {"Class", UNIT_TEXT, false},
        {"Site", UNIT_TEXT, false},   {"Holder", UNIT_TEXT, false},   {0}};
    if (count == 0)
        return;
    page_section_begin(page, "Sites", -1);
    page_table_begin(page, &(struct page_table){.title = "Sites", .columns = columns});
    for (guint i = 0; i < count; i++) {
        const struct leak *leak = leak_at(leaks, i);
        for (guint j = 0; j < leak->sites->len; j++) {
            const struct leak_site *site = &g_array_index(leak->sites, struct leak_site, j);
            g_autofree char *place = leak_site_place(site);
            emit_list_begin(page->data, NULL);
            emit_uint(page->data, NULL, site->bytes);
            emit_uint(page->data, NULL, site->retained);
            page_name(page, NULL, site->class_name);
            page_name(page, NULL, place);
            page_name(page, NULL, leak->holder);
            emit_list_end(page->data);
        }
    }
    page_table_end(page);
    page_section_end(page);
}

static void write_facts(struct page *page, const struct leaks *leaks, guint shown)
{
    g_autofree char *source = leaks_sentence_of_source(leaks);
    g_autofree char *heap = leaks_sentence_of_heap(leaks);
    guint left_out = leaks->rows->len - shown;
    page_fact(page, leaks->pid ? "Process" : "Source", "%s", source);
    page_fact(page, "Heap", "%s", heap);
    if (left_out)
        page_fact(page, "Left out", "%s holder%s that grew by %s in all; --all shows them",
                  figure_count(left_out).text, plural(left_out),
                  figure_bytes(leaks_rest(leaks, shown).bytes).text);
    if (leaks->in_flight.objects)
        page_fact(page, "Work in progress", "%s new object%s (%s), not counted",
                  figure_count(leaks->in_flight.objects).text, plural(leaks->in_flight.objects),
                  figure_bytes(leaks->in_flight.bytes).text);
    page_end_facts(page);
}

struct error *leaks_write_html(const struct leaks_view *view, FILE *out)
{
    const struct leaks *leaks = view->leaks;
    guint shown = leaks_shown(view, 0);
    guint growing = MIN(shown, leaks->significant);
    g_autofree char *verdict = leaks_sentence_of_verdict(leaks);
    g_autofree char *outside = leaks_sentence_of_outside(leaks);
    verdict[0] = g_ascii_toupper(verdict[0]);

    struct page page;
    TRY(page_begin(&page, verdict, view->warnings, out));
    write_facts(&page, leaks, shown);
    if (outside)
        emit_string(page.data, "remark", outside);
    emit_list_begin(page.data, "sections");
    emit_holders(&page, leaks, "Growing", 0, growing);
    emit_holders(&page, leaks, "Grew slightly", growing, shown);
    emit_sites(&page, leaks, shown);
    emit_list_end(page.data);
    return page_end(&page);
}
